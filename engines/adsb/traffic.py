"""The table of all addresses heard lately: who may enter it, who is reported, and who must leave."""

import heapq
import math
from collections import Counter

from airwatch.core.clock import SECOND
from airwatch.core.messages import OwnshipState
from airwatch.core.mode_s import Decoded
from airwatch.core.observations.adsb import AdsbReport
from airwatch.engines.adsb.aircraft import Aircraft, Emitter
from airwatch.engines.adsb.cpr import Sighting, range_m
from airwatch.engines.adsb.decoding import names_address_type
from airwatch.engines.adsb.locator import MAX_RANGE_M, Surroundings
from airwatch.engines.adsb.shadows import Shadows

MAX_AIRCRAFT = 2000
LIFE_NS = 60 * SECOND
MAX_REPORTS_PS = 500  # each costs fusion a few filter updates

_OWNSHIP_LIFE_NS = 60 * SECOND  # as a reference for zones, it may be kilometres out
_POSITION_WAIT_NS = 2 * SECOND
_UNPLACED_RANGE_M = 30_000.0


class Traffic:
    def __init__(self, own_address: str, counters: Counter[str]) -> None:
        self._counters, self._shadows = counters, Shadows(own_address)
        self._aircraft: dict[str, Aircraft] = {}
        self._heard: dict[str, tuple[Aircraft, int]] = {}  # and since when they have gone unreported
        self._allowance, self._allowed_t_ns = float(MAX_REPORTS_PS), 0
        self._own: OwnshipState | None = None
        self._around = Surroundings()
        self._receiver_t_ns = self._swept_t_ns = 0

    def __len__(self) -> int:
        return len(self._aircraft)

    def set_ownship(self, t_ns: int, own: OwnshipState | None) -> None:
        self._own = own
        if own and own.lat_deg is not None and own.lon_deg is not None:
            place, alt_m = (own.lat_deg, own.lon_deg), own.alt_ellipsoid_m or Surroundings().receiver_alt_m
            self._around, self._receiver_t_ns = Surroundings(place, alt_m, place), t_ns
        elif self._around.receiver and t_ns - self._receiver_t_ns > _OWNSHIP_LIFE_NS:
            self._around = Surroundings(region=self._around.region)

    def knows(self, address: str) -> bool:
        return address in self._aircraft

    def any_in_range(self) -> bool:
        return any(e.reported and e.position for a in self._aircraft.values() for e in a.emitters.values())

    def hear(self, t_ns: int, message: Decoded, *, clean: bool, timed: bool) -> Sighting | None:
        """Take in a message. Returns what was made of its position, if it has one."""
        if abs(t_ns - self._swept_t_ns) > SECOND:
            self.expire(t_ns)
        if message.link is None:
            self._counters["frames_unsupported"] += 1
            return None
        if (aircraft := self._find(t_ns, message, clean)) is None:
            return None
        self._heard[aircraft.address] = aircraft, self._heard.get(aircraft.address, (aircraft, t_ns))[1]
        aircraft.hear(t_ns, message, message.link, clean, self._counters)
        if message.cpr_odd is None and message.lat_deg is None:
            return None
        sighting = Sighting(t_ns / SECOND, message, clean, timed)
        if (emitter := aircraft.locate(t_ns, sighting, self._around, self._counters)) is None:
            return sighting
        self._shadows.compare(aircraft, emitter, self._own)
        if self._around.receiver is None and sighting.proven:
            self._around = Surroundings(region=sighting.place)
        return sighting

    def reports(self, t_ns: int) -> tuple[list[AdsbReport], list[tuple[str, int]]]:
        """Those heard since the last call, and those that should never have been reported."""
        reports, withdrawn = [], []
        for aircraft in self._due(t_ns):
            for number, emitter in aircraft.emitters.items():
                if self._is_not_traffic(aircraft, emitter):
                    if emitter.reported:
                        withdrawn.append((aircraft.address, number))
                    emitter.reported = False
                elif emitter.position or emitter.reported or self._stands_without_position(aircraft):
                    emitter.reported = True
                    reports.append(aircraft.report(emitter))
        return reports, withdrawn

    def expire(self, t_ns: int) -> None:
        self._swept_t_ns = t_ns
        self._aircraft = {key: a for key, a in self._aircraft.items() if t_ns - a.t_ns <= LIFE_NS}
        for aircraft in self._aircraft.values():
            aircraft.expire(t_ns)

    def _due(self, t_ns: int) -> list[Aircraft]:
        """All that were heard. In a crowd, each waits in proportion to its range, and its news accumulates."""
        earned = MAX_REPORTS_PS * abs(t_ns - self._allowed_t_ns) / SECOND
        self._allowance, self._allowed_t_ns = min(self._allowance + earned, MAX_REPORTS_PS), t_ns
        due = list(self._heard.values())

        def patience(heard: tuple[Aircraft, int]) -> float:
            return self._range_m(heard[0], _UNPLACED_RANGE_M) / (abs(t_ns - heard[1]) + SECOND / 4)

        if len(due) > self._allowance:
            due = heapq.nsmallest(int(self._allowance), due, key=patience)
            self._counters["reports_put_off"] += len(self._heard) - len(due)
        self._allowance -= len(due)
        return [self._heard.pop(aircraft.address)[0] for aircraft, _ in due]

    def _range_m(self, aircraft: Aircraft, otherwise_m: float) -> float:
        receiver, place = self._around.receiver, aircraft.rough_place
        return range_m(receiver, place) if receiver and place else otherwise_m

    def _find(self, t_ns: int, message: Decoded, clean: bool) -> Aircraft | None:
        address = message.address
        if aircraft := self._aircraft.get(address):
            return aircraft
        rebroadcast = message.df == 18 and message.link != "adsb"
        untyped = rebroadcast and not names_address_type(message.typecode or 0)
        if untyped and (aircraft := self._aircraft.get("~" + address)):
            return aircraft
        if not clean or message.df not in (11, 17, 18, None):
            self._counters["messages_unconfirmed"] += 1
            return None
        if len(self._aircraft) >= MAX_AIRCRAFT:
            self._make_room()
        aircraft = self._aircraft[address] = Aircraft(address, t_ns, t_ns)
        return aircraft

    def _make_room(self) -> None:
        """Drop a tenth: the farthest, or without own position, those heard least."""

        def remoteness(aircraft: Aircraft) -> tuple[float, int, int]:
            return self._range_m(aircraft, math.inf), -aircraft.messages, aircraft.t_ns

        for aircraft in heapq.nlargest(MAX_AIRCRAFT // 10, self._aircraft.values(), key=remoteness):
            del self._aircraft[aircraft.address]
            self._heard.pop(aircraft.address, None)
            self._counters["aircraft_dropped"] += 1

    def _is_not_traffic(self, aircraft: Aircraft, emitter: Emitter) -> bool:
        receiver, position = self._around.receiver, emitter.position
        if self._shadows.hides(aircraft, emitter):
            self._counters["own_reports_hidden"] += 1
            return True
        if receiver and position and range_m(receiver, (position.lat_deg, position.lon_deg)) > MAX_RANGE_M:
            self._counters["reports_out_of_range"] += 1
            return True
        return False

    def _stands_without_position(self, aircraft: Aircraft) -> bool:
        """One frame may be noise with lucky parity, and a rebroadcast with no position may well be us."""
        may_be_us = self._shadows.guessing and self._around.receiver is not None
        waiting = may_be_us and aircraft.t_ns - aircraft.first_t_ns < _POSITION_WAIT_NS
        return aircraft.messages > 1 and aircraft.link in ("adsb", "modes") and not waiting
