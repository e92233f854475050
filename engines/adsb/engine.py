"""The ADS-B engine: IQ or a feed's records in, frames and per-aircraft reports out."""

from collections import Counter
from functools import cached_property
from typing import TYPE_CHECKING, Literal

import msgspec

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.mode_s import Batch, Decoded
from airwatch.core.observations.adsb import AdsbObservation, ModeSFrame
from airwatch.core.observations.base import Cue
from airwatch.core.samples import Sample, unpack
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.engines.adsb.decoding import decode
from airwatch.engines.adsb.traffic import Traffic
from airwatch.engines.base import Engine

if TYPE_CHECKING:
    from airwatch.engines.adsb.demodulator import Demodulator

_Verdict = tuple[Literal["ok", "degraded", "blind"], str | None]

_WINDOW_NS = 2 * SECOND
_COUNTERS = (
    "messages messages_corrected frames_bad replies_unmatched frames_unsupported records_unreadable positions "
    "positions_rejected positions_repeated positions_unresolved position_jumps velocities_rejected altitudes_doubted "
    "messages_unconfirmed shared_addresses own_reports_hidden reports_out_of_range reports_put_off aircraft_dropped"
)


class AdsbEngine(Engine):
    def __init__(self, settings: AdsbSettings, *, expect_iq: bool = True) -> None:
        self._rate_hz = settings.rate_hz
        self._counters = Counter(dict.fromkeys(_COUNTERS.split(), 0))
        self._traffic = Traffic(settings.own_address, self._counters)
        self._next_seq, self._block_end_ns = 0, 0
        self._window: tuple[int, Counter[str]] | None = None  # its start, and the counters then
        self._readings: dict[str, float] = {}
        self._verdict: _Verdict = ("ok", None)
        self._fingerprint = b""
        self._bad_since_good = 0  # up to the last window's end
        if expect_iq and not settings.feed:
            _ = self._demodulator  # compiles

    @cached_property
    def _demodulator(self) -> "Demodulator":
        from airwatch.engines.adsb.demodulator import Demodulator  # a feed has no use for numba

        return Demodulator(self._rate_hz)

    def observe(self, sample: Sample, cue: Cue) -> AdsbObservation:
        self._traffic.set_ownship(sample.t_ns, cue.ownship)
        self._window = self._window or (sample.t_ns, self._counters.copy())
        is_iq = sample.data.ndim == 2
        if is_iq and self._repeats(sample.data):  # or its frames would be heard again and again
            stuck = "The same samples keep coming; restart the receiver."
            return AdsbObservation(
                t_ns=sample.t_ns, state="blind", reason=stuck, counters=dict(self._counters)
            )
        frames = self._hear_iq(sample) if is_iq else self._hear_feed(sample)
        reports, withdrawn = self._traffic.reports(sample.t_ns)
        if sample.t_ns - self._window[0] >= _WINDOW_NS:
            self._close_window(sample.t_ns, *self._window)
        counters: dict[str, float] = {
            **dict(self._counters),
            **self._readings,
            "aircraft": len(self._traffic),
        }
        state, reason = self._verdict
        if is_iq:
            status = self._demodulator.status
            counters |= status.readings
            if status.state != "ok":
                state, reason = status.state, status.reason
        return AdsbObservation(
            t_ns=sample.t_ns,
            state=state,
            reason=reason,
            counters=counters,
            frames=frames,
            reports=reports,
            withdrawn=withdrawn,
        )

    def _repeats(self, iq: Array) -> bool:
        """Noise never does. A constant is left for the demodulator to name."""
        previous, self._fingerprint = self._fingerprint, iq[:: len(iq) // 256 + 1].tobytes()
        return self._fingerprint == previous and len(set(previous)) > iq.itemsize + 1

    def _hear_iq(self, sample: Sample) -> list[ModeSFrame]:
        blocks, frames = [(sample.t_ns, sample.data)], []
        if sample.seq != self._next_seq and self._block_end_ns:  # what it holds does not join up with this
            blocks.insert(0, (self._block_end_ns, sample.data[:0]))
        self._next_seq = sample.seq + 1
        self._block_end_ns = sample.t_ns + round(len(sample.data) * SECOND / self._rate_hz)
        for start_ns, iq in blocks:
            for raw in self._demodulator.feed(iq):
                text, t_ns = raw.data.hex().upper(), start_ns + round(raw.sample * SECOND / self._rate_hz)
                if message := self._decode(text):
                    frames.append(self._hear(t_ns, text, message, raw.corrected_bits, timed=True))
        return frames

    def _hear_feed(self, sample: Sample) -> list[ModeSFrame]:
        try:
            batch = unpack(sample.data, Batch)
        except msgspec.DecodeError:
            raise InputError(
                "A radio's sample must be rows of I and Q, or a packed Batch; see docs/adsb.md."
            ) from None
        self._counters["records_unreadable"] += batch.unreadable
        frames = []
        for record in batch.records:
            t_ns, content = sample.t_ns + record.offset_ns, record.content
            if isinstance(content, Decoded):
                frames.append(self._hear(t_ns, None, content, 0, record.timed))
            elif message := self._decode(text := content.hex().upper()):
                if _proves_address(message) or self._traffic.knows(message.address):
                    frames.append(self._hear(t_ns, text, message, 0, record.timed))
                else:
                    self._counters["replies_unmatched"] += 1
        if frames and self._verdict[0] == "blind":
            self._verdict = ("ok", None)
        return frames

    def _decode(self, text: str) -> Decoded | None:
        if (message := decode(text) if len(text) in (14, 28) else None) is None:
            self._counters["frames_bad"] += 1
        return message

    def _hear(
        self, t_ns: int, text: str | None, message: Decoded, corrected_bits: int, timed: bool
    ) -> ModeSFrame:
        self._counters["messages"] += 1
        if corrected_bits:
            self._counters["messages_corrected"] += 1
        clean = not corrected_bits and not message.radar_code
        sighting = self._traffic.hear(t_ns, message, clean=clean, timed=timed)
        fields = msgspec.to_builtins(message)
        del fields["address"]
        if sighting and sighting.repeat:
            fields["repeat"] = True
        if sighting and sighting.place:
            fields["lat_deg"], fields["lon_deg"], fields["proven"] = *sighting.place, sighting.proven
        elif message.lat_deg is not None:  # an SBS position that failed the checks
            for key in ("lat_deg", "lon_deg"):
                fields[f"rejected_{key}"] = fields.pop(key)
        if not timed:
            fields["timed"] = False
        return ModeSFrame(
            t_ns=t_ns, hex=text, icao=message.address, corrected_bits=corrected_bits, fields=fields
        )

    def _close_window(self, t_ns: int, start_ns: int, before: Counter[str]) -> None:
        recent, self._window = self._counters - before, (t_ns, self._counters.copy())
        self._traffic.expire(t_ns)
        self._readings = {"message_rate_hz": round(recent["messages"] * SECOND / (t_ns - start_ns), 1)}
        bad, good = recent["records_unreadable"] + recent["frames_bad"], recent["messages"]
        self._bad_since_good = 0 if good else self._bad_since_good + bad
        if self._bad_since_good > 3:
            self._verdict = ("blind", "nothing that it sends can be read; check the protocol and the port")
        elif bad > 3 + good:
            self._verdict = ("degraded", "most of what it sends is corrupt")
        elif recent["aircraft_dropped"]:
            self._verdict = ("degraded", "there are more aircraft than it can hold; the farthest are dropped")
        elif recent["reports_out_of_range"] and not self._traffic.any_in_range():
            self._verdict = ("degraded", "all traffic is beyond radio range; check own position")
        else:
            self._verdict = ("ok", None)


def _proves_address(message: Decoded) -> bool:
    """Only a frame whose parity is all check, and no address or radar code, shows that its sender exists."""
    return message.df in (17, 18) or (message.df == 11 and not message.radar_code)
