"""What is known of one address, and of each aircraft that uses it."""

import cmath
import math
from collections import Counter
from dataclasses import dataclass, field

from airwatch.core.clock import SECOND
from airwatch.core.mode_s import Decoded
from airwatch.core.observations.adsb import AdsbReport, Position, Velocity
from airwatch.engines.adsb import quality
from airwatch.engines.adsb.cpr import Place, Sighting
from airwatch.engines.adsb.locator import FIX_LIFE_S, Course, Locator, Surroundings, can_climb

_STATE_LIFE_NS = 30 * SECOND  # of velocity, altitude and accuracy
_PREFERENCE_NS = 5 * SECOND  # how long a better source keeps a worse one out
_ECHO_NS = SECOND // 10  # one squitter, heard by two receivers of a feed
_NEVER_NS = -(1 << 62)

_LABELS = {"A7": "helicopter", "B6": "drone"}
_LABELS |= dict.fromkeys(("A1", "A2", "A3", "A4", "A5", "A6", "B1", "B4"), "airplane")
_LABELS |= dict.fromkeys(("C1", "C2", "C3", "C4", "C5"), "ground")
_SQUAWKED = {"7500": "hijack", "7600": "radio", "7700": "general"}


@dataclass(slots=True, eq=False)
class Emitter:
    """One aircraft. There is more than one to an address only where a transponder is set up wrongly."""

    course: Course
    position: Position | None = None
    velocity: Velocity | None = None
    on_ground: bool | None = None
    alt_pressure_m: float | None = None
    alt_ellipsoid_m: float | None = None
    alt_t_ns: int = _NEVER_NS
    squitter_alt_t_ns: int = _NEVER_NS
    ellipsoid_less_pressure_m: float = 0.0
    difference_t_ns: int = _NEVER_NS
    reported: bool = False
    # How like own-ship it is; see `shadows`.
    unlikeness: float = math.inf
    compared_t_ns: int = _NEVER_NS
    times_apart: int = 0


@dataclass(slots=True, eq=False)
class Aircraft:
    address: str
    first_t_ns: int
    t_ns: int
    link: str = "modes"
    messages: int = 0
    rough_place: Place | None = None  # good enough to rank it by, though perhaps in the wrong zone
    emitters: dict[int, Emitter] = field(default_factory=dict)
    _locator: Locator = field(default_factory=Locator)
    _facts: dict[str, str] = field(default_factory=dict)
    _doubted: dict[str, object] = field(default_factory=dict)
    _link_t_ns: int = _NEVER_NS
    _nac_p: int | None = None
    _nac_p_t_ns: int = _NEVER_NS
    _nic_a: int | None = None
    _typecode: int = 0

    def __post_init__(self) -> None:
        self.emitters[0] = Emitter(self._locator.courses[0])

    def hear(self, t_ns: int, message: Decoded, link: str, clean: bool, counters: Counter[str]) -> None:
        """Take in all but a message's position."""
        self.t_ns, self.messages = max(self.t_ns, t_ns), self.messages + 1
        if link != "modes" and clean and not self._is_echo(t_ns, link):
            self.link, self._link_t_ns = link, t_ns
        # A reply's address is its parity, so one wrong bit can credit it to a neighbour.
        sure = clean and link != "modes"
        if message.callsign or message.category or message.squawk or message.emergency:
            for name in ("callsign", "category", "squawk", "emergency"):
                if (value := getattr(message, name)) and (sure or self._seconded(name, value)):
                    self._facts[name] = value
        if message.nac_p is not None and (sure or self._seconded("nac_p", message.nac_p)):
            self._nac_p, self._nac_p_t_ns = message.nac_p, t_ns
            self._nic_a = self._nic_a if message.nic_a is None else message.nic_a
        if self._is_echo(t_ns, link):
            return
        if message.speed_mps is not None or message.ellipsoid_less_pressure_m is not None:
            self._hear_velocity(t_ns, message, clean, counters)
        if message.cpr_odd is None and message.lat_deg is None:
            self._hear_altitude(t_ns, message, sure, counters)

    def locate(
        self, t_ns: int, sighting: Sighting, around: Surroundings, counters: Counter[str]
    ) -> Emitter | None:
        """Take in a message's position. Returns the emitter that it has moved."""
        message = sighting.message
        if self._is_echo(t_ns, message.link):
            return None
        course = self._locator.locate(sighting, around)
        if sighting.repeat:
            counters["positions_repeated"] += 1
            return None
        if course is None or sighting.place is None:
            located = any(course.alive(sighting.t_s) for course in self._locator.courses)
            counters["positions_rejected" if located else "positions_unresolved"] += 1
            if not located:
                self.rough_place = around.receiver and sighting.near(around.receiver)
                self._hear_altitude(t_ns, message, sighting.clean, counters)
            return None
        if (emitter := self.emitters.get(course.number)) is None:
            counters["shared_addresses"] += 1
            self._drop_ended_courses()
            for other in self.emitters.values():
                other.velocity, other.difference_t_ns = None, _NEVER_NS  # they may have been the newcomer's
            emitter = self.emitters[course.number] = Emitter(course)
        counters["positions"] += 1
        self.rough_place, last = sighting.place, emitter.position
        if last and last.jumps != course.jumps:
            counters["position_jumps"] += 1
        elif last and t_ns - last.t_ns < _ECHO_NS and (t_ns <= last.t_ns or sighting.place == _place(last)):
            return emitter
        emitter.position = self._position(t_ns, message, sighting.place, course)
        emitter.on_ground = message.on_ground
        if message.alt_pressure_m is not None or message.alt_ellipsoid_m is not None:
            _set_altitude(emitter, t_ns, message, squitter=True)
        elif message.on_ground:
            emitter.alt_t_ns = _NEVER_NS
        return emitter

    def expire(self, t_ns: int) -> None:
        if len(self.emitters) > 1:
            self._locator.expire(t_ns / SECOND)
            self._drop_ended_courses()

    def report(self, emitter: Emitter) -> AdsbReport:
        t_ns, position, velocity = self.t_ns, emitter.position, emitter.velocity
        # Nothing shows which of several aircraft on an address a callsign belongs to.
        alone = len(self.emitters) == 1
        facts, has_altitude = self._facts if alone else {}, t_ns - emitter.alt_t_ns <= _STATE_LIFE_NS
        declared = self._facts.get("emergency", "none")
        return AdsbReport(
            t_ns=t_ns if alone or position is None else position.t_ns,
            address=self.address,
            emitter=emitter.course.number,
            link=self.link,
            callsign=facts.get("callsign"),
            label=_LABELS.get(facts.get("category", ""), "unknown"),
            squawk=facts.get("squawk"),
            emergency=_SQUAWKED.get(self._facts.get("squawk", "")) if declared == "none" else declared,
            on_ground=emitter.on_ground,
            position=position if position and t_ns - position.t_ns <= FIX_LIFE_S * SECOND else None,
            velocity=velocity if velocity and t_ns - velocity.t_ns <= _STATE_LIFE_NS else None,
            alt_pressure_m=emitter.alt_pressure_m if has_altitude else None,
            alt_ellipsoid_m=emitter.alt_ellipsoid_m if has_altitude else None,
            alt_t_ns=emitter.alt_t_ns if has_altitude else None,
        )

    def _is_echo(self, t_ns: int, link: str | None) -> bool:
        """A ground station's late, coarse copy of an aircraft whose own positions are coming in."""
        if link not in ("tisb", "adsr") or self.link != "adsb":
            return False
        return t_ns - self._link_t_ns < _PREFERENCE_NS and any(
            e.position and t_ns - e.position.t_ns < _PREFERENCE_NS for e in self.emitters.values()
        )

    def _seconded(self, name: str, value: object) -> bool:
        """A value from a doubtful message counts once it has come twice running."""
        previous, self._doubted[name] = self._doubted.get(name), value
        return previous == value

    def _drop_ended_courses(self) -> None:
        self.emitters = {n: e for n, e in self.emitters.items() if e.course in self._locator.courses}

    def _position(self, t_ns: int, message: Decoded, place: Place, course: Course) -> Position:
        typecode = message.typecode or 0
        if 9 <= self._typecode < typecode <= 18 or t_ns - self._nac_p_t_ns > _STATE_LIFE_NS:
            self._nac_p = None  # its integrity has fallen since it stated its accuracy, or that was long ago
        self._typecode, bound_m = typecode, quality.containment_m(message, self._nic_a)
        return Position(
            t_ns=t_ns,
            lat_deg=place[0],
            lon_deg=place[1],
            sigma_m=quality.position_sigma_m(message, self._nac_p, bound_m),
            containment_m=bound_m,
            jumps=course.jumps,
        )

    def _hear_velocity(self, t_ns: int, message: Decoded, clean: bool, counters: Counter[str]) -> None:
        velocity_mps, t_s = None, t_ns / SECOND
        if message.speed_mps is not None and (message.track_deg is not None or message.speed_mps == 0):
            velocity_mps = cmath.rect(message.speed_mps, math.radians(message.track_deg or 0))
        emitter = self._flying_at(velocity_mps)
        if emitter is None or not (clean or self._continues(emitter, t_ns, message, velocity_mps)):
            counters["velocities_rejected"] += 1
            return
        difference_m = message.ellipsoid_less_pressure_m
        if difference_m is not None and (clean or abs(difference_m - emitter.ellipsoid_less_pressure_m) < 20):
            emitter.ellipsoid_less_pressure_m, emitter.difference_t_ns = difference_m, t_ns
            if emitter.alt_ellipsoid_m is None and emitter.alt_pressure_m is not None:
                emitter.alt_ellipsoid_m = emitter.alt_pressure_m + difference_m
        if velocity_mps is not None and t_s > emitter.course.velocity_t_s:
            emitter.course.velocity_mps, emitter.course.velocity_t_s = velocity_mps, t_s
            emitter.velocity = Velocity(
                t_ns=t_ns,
                north_mps=velocity_mps.real,
                east_mps=velocity_mps.imag,
                down_mps=0.0 if message.on_ground else message.down_mps,
                sigma_mps=quality.velocity_sigma_mps(message.nac_v),
            )

    def _flying_at(self, velocity_mps: complex | None) -> Emitter | None:
        """The emitter that a velocity belongs to: the only one, or the one whose positions show it."""
        if len(self.emitters) == 1:
            return next(iter(self.emitters.values()))
        best, least_mps = None, 15 + abs(velocity_mps or 0) / 4
        for emitter in self.emitters.values():
            drift_mps = emitter.course.drift_mps()
            if (
                velocity_mps is not None
                and drift_mps is not None
                and abs(drift_mps - velocity_mps) < least_mps
            ):
                best, least_mps = emitter, abs(drift_mps - velocity_mps)
        return best

    def _continues(self, emitter: Emitter, t_ns: int, message: Decoded, velocity_mps: complex | None) -> bool:
        """Whether a corrected frame's velocity is close to the last one, or to what its positions show."""
        last = emitter.velocity
        if velocity_mps is None:
            return False
        if last and t_ns - last.t_ns < _PREFERENCE_NS:
            change_mps = abs(velocity_mps - complex(last.north_mps, last.east_mps))
            change_mps = math.hypot(change_mps, (message.down_mps or 0) - (last.down_mps or 0))
            return change_mps <= 3 + 5 * abs(t_ns - last.t_ns) / SECOND
        drift_mps = emitter.course.drift_mps()
        return (
            drift_mps is not None and abs(velocity_mps - drift_mps) < 15 and abs(message.down_mps or 0) < 20
        )

    def _hear_altitude(self, t_ns: int, message: Decoded, sure: bool, counters: Counter[str]) -> None:
        """An altitude that comes with no position to vouch for it."""
        alt_m = message.alt_ellipsoid_m if message.alt_pressure_m is None else message.alt_pressure_m
        if alt_m is None or len(self.emitters) > 1:
            return
        (emitter,) = self.emitters.values()
        if not sure and t_ns - emitter.squitter_alt_t_ns < _PREFERENCE_NS:
            return
        last_m = emitter.alt_ellipsoid_m if message.alt_pressure_m is None else emitter.alt_pressure_m
        if last_m is not None and t_ns - emitter.alt_t_ns <= _STATE_LIFE_NS:
            believed = can_climb(alt_m - last_m, (t_ns - emitter.alt_t_ns) / SECOND)
        else:
            believed = sure
        doubted_m = self._doubted.pop("altitude", None)
        if believed or (isinstance(doubted_m, float) and can_climb(alt_m - doubted_m, 0)):
            _set_altitude(emitter, t_ns, message, squitter=sure)
            if sure or t_ns - emitter.squitter_alt_t_ns > _STATE_LIFE_NS:
                emitter.on_ground = message.on_ground
        else:
            self._doubted["altitude"] = alt_m
            counters["altitudes_doubted"] += 1


def _set_altitude(emitter: Emitter, t_ns: int, message: Decoded, *, squitter: bool) -> None:
    """One kind of altitude gives the other only through the difference that the aircraft itself sends."""
    pressure_m, ellipsoid_m = message.alt_pressure_m, message.alt_ellipsoid_m
    if t_ns - emitter.difference_t_ns <= _STATE_LIFE_NS:
        if pressure_m is not None:
            ellipsoid_m = pressure_m + emitter.ellipsoid_less_pressure_m
        elif ellipsoid_m is not None:
            pressure_m = ellipsoid_m - emitter.ellipsoid_less_pressure_m
    emitter.alt_pressure_m, emitter.alt_ellipsoid_m, emitter.alt_t_ns = pressure_m, ellipsoid_m, t_ns
    if squitter:
        emitter.squitter_alt_t_ns = t_ns


def _place(position: Position) -> Place:
    return position.lat_deg, position.lon_deg
