"""Which aircraft an ADS-B report belongs to, and what in it is new. An address is usually one aircraft."""

import math
from collections import Counter, deque
from collections.abc import Iterator

from airwatch.core.clock import MS, SECOND
from airwatch.core.observations.adsb import AdsbReport, Position
from airwatch.fusion.tracker.emitter import STALE_NS, Emitter

MAX_EMITTERS = 4  # on one address
_JUMP_PROVEN_NS = 3 * SECOND
_SAME_SQUITTER_NS = 200 * MS  # as two receivers stamp it
_MOVING_MPS = 15.0  # a fresh position then never encodes to the same numbers

Route = tuple[str, int]  # a receiver, and its number for an aircraft on this address


class Address:
    def __init__(self, keys: Iterator[int], counters: Counter[str]) -> None:
        self._keys, self._counters = keys, counters
        self.emitters: list[Emitter] = []
        self._routes: dict[Route, Emitter] = {}
        self._jumps: dict[Route, int] = {}
        self._used: deque[Position] = deque(maxlen=16)
        self._velocity_ns: dict[int, int] = {}  # the newest offered, by the receiver's number
        self._height_ns: dict[int, int] = {}

    def add(self, sensor: str, report: AdsbReport) -> None:
        route = sensor, report.emitter
        emitter = self._routes.get(route) or self._introduce(route, report)
        position, velocity = report.position, report.velocity
        if position and self._is_new(position, report):
            emitter = self._place(route, emitter, position, report)
        if report.t_ns >= emitter.report.t_ns:
            emitter.report = report
        if velocity and _is_later(self._velocity_ns, report.emitter, velocity.t_ns):
            self._counters["velocities_refused"] += not emitter.add_velocity(velocity)
        if report.alt_pressure_m is not None or report.alt_ellipsoid_m is not None:
            t_ns = report.alt_t_ns if report.alt_t_ns is not None else (position or report).t_ns
            if _is_later(self._height_ns, report.emitter, t_ns):
                accepted = emitter.add_height(t_ns, report.alt_pressure_m, report.alt_ellipsoid_m)
                self._counters["altitudes_refused"] += not accepted

    def withdraw(self, route: Route) -> None:
        if emitter := self._routes.get(route):
            self.remove(emitter)

    def remove(self, emitter: Emitter) -> None:
        self.emitters.remove(emitter)
        self._routes = {route: other for route, other in self._routes.items() if other is not emitter}

    def _introduce(self, route: Route, report: AdsbReport) -> Emitter:
        """Each receiver numbers the aircraft on an address in its own way."""
        taken = [emitter for (sensor, _), emitter in self._routes.items() if sensor == route[0]]
        others = [emitter for emitter in self.emitters if emitter.confirmed and emitter not in taken]
        if position := report.position:
            others = [emitter for emitter in others if emitter.misfit(position) < 1]
        self._routes[route] = emitter = others[0] if others else self._new(report)
        return emitter

    def _new(self, report: AdsbReport) -> Emitter:
        if len(self.emitters) == MAX_EMITTERS:
            self.remove(min(self.emitters, key=lambda emitter: (emitter.confirmed, emitter.report.t_ns)))
            self._counters["filters_dropped"] += 1
        self.emitters.append(Emitter(next(self._keys), report))
        return self.emitters[-1]

    def _is_new(self, position: Position, report: AdsbReport) -> bool:
        """Feeds repeat an old position, under its own time or a newer one."""
        velocity = report.velocity
        moving = velocity is not None and math.hypot(velocity.north_mps, velocity.east_mps) > _MOVING_MPS
        for used in reversed(self._used):
            if (used.lat_deg, used.lon_deg) == (position.lat_deg, position.lon_deg) and (
                moving or position.t_ns - used.t_ns < _SAME_SQUITTER_NS
            ):
                return False
        oldest_ns = self._used[0].t_ns if len(self._used) == self._used.maxlen else report.t_ns - STALE_NS
        if position.t_ns <= oldest_ns:
            return False
        self._used.append(position)
        return True

    def _place(self, route: Route, routed: Emitter, position: Position, report: AdsbReport) -> Emitter:
        """Give the position to the aircraft that it fits. One that fits none may be the first of another."""
        jumped = self._jumps.get(route, position.jumps) != position.jumps
        self._jumps[route] = position.jumps
        if routed.add_position(position, restart=jumped):
            for stray in [
                e for e in self.emitters if not e.confirmed and position.t_ns - e.report.t_ns > 10 * SECOND
            ]:
                self.remove(stray)
            return routed
        others = [emitter for emitter in self.emitters if emitter is not routed and emitter.position]
        emitter = next((other for other in others if other.add_position(position)), None)
        if emitter is None:
            self._counters["positions_refused"] += 1
            emitter = self._new(report)
            emitter.confirmed, emitter.born_ns = False, position.t_ns
            emitter.add_position(position)
        elif not emitter.confirmed and routed.position:
            if routed.position.t_ns > emitter.born_ns:  # both places are still being reported
                emitter.confirmed = emitter.positions >= 3
            elif position.t_ns - emitter.born_ns >= _JUMP_PROVEN_NS:
                emitter.key, emitter.born_ns, emitter.confirmed = routed.key, routed.born_ns, True
                self.remove(routed)
        if emitter.confirmed:
            self._routes[route] = emitter
        elif report.t_ns > routed.report.t_ns:
            routed.report = report  # the address is still heard
        return emitter


def _is_later(newest_ns: dict[int, int], number: int, t_ns: int) -> bool:
    if number in newest_ns and t_ns < newest_ns[number] + _SAME_SQUITTER_NS:
        return False
    newest_ns[number] = t_ns
    return True
