"""Addresses heard lately in clean frames. Only they can vouch for a reply, whose parity is mixed with its address."""

from collections import OrderedDict

from airwatch.engines.adsb.signal.search import Found

MOST_ADDRESSES = 1024
_LIFE_S = 60
# Chance repairs flip many bits, have a random address, and are DF18 as often as DF17.
_MOST_STRANGER_FLIPS, _MOST_RARE_FLIPS = 7, 3
_ALL_CALL, _SQUITTER, _NON_TRANSPONDER = 11, 17, 18
_INTERROGATOR_CODES = 80
_CODE_MARGIN, _CLEAR_MARGIN = 6.0, 12.0


class KnownAddresses:
    def __init__(self) -> None:
        self._heard_s: OrderedDict[int, float] = OrderedDict()
        self.evicted = 0  # while still fresh

    def admits(self, frame: Found, t_s: float) -> bool:
        """Whether to believe the frame. Call it in order of time."""
        kind = frame.data[0] >> 3
        if kind == _NON_TRANSPONDER:  # it never replies, and its address may be of another kind
            return frame.corrected_bits <= _MOST_RARE_FLIPS
        if kind in (_ALL_CALL, _SQUITTER):
            address = int.from_bytes(frame.data[1:4])
            if frame.remainder:
                # A wrong parity bit would pass for part of an interrogator's code.
                coded = frame.remainder < _INTERROGATOR_CODES and frame.margin > _CODE_MARGIN
                return coded and self._knows(address, t_s)
            if not frame.corrected_bits:
                self._learn(address, t_s)
            return frame.corrected_bits <= _MOST_STRANGER_FLIPS or self._knows(address, t_s)
        # One wrong parity bit turns an address into its neighbour's, and fleets have neighbouring addresses.
        return self._knows(frame.remainder, t_s) and (
            frame.margin > _CLEAR_MARGIN
            or not any(self._knows(frame.remainder ^ 1 << bit, t_s) for bit in range(24))
        )

    def _knows(self, address: int, t_s: float) -> bool:
        return address in self._heard_s and t_s - self._heard_s[address] < _LIFE_S

    def _learn(self, address: int, t_s: float) -> None:
        self._heard_s[address] = t_s
        self._heard_s.move_to_end(address)
        if len(self._heard_s) > MOST_ADDRESSES:
            self.evicted += t_s - self._heard_s.popitem(last=False)[1] < _LIFE_S
