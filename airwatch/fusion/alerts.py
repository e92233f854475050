"""Alerts and advice for one picture: the memory that sits on top of the stateless geometry."""

import math
from collections.abc import Container, Sequence

from airwatch.core.clock import SECOND
from airwatch.core.geometry import angles_from_direction, direction_from_angles
from airwatch.core.messages import Advice, Alert, Alerts, Coverage, OwnshipState, SensorHealth, Track
from airwatch.core.messages.base import Vector
from airwatch.core.settings.alerts import AlertSettings
from airwatch.fusion.advice import Adviser
from airwatch.fusion.readiness import Unplaced, judge_readiness
from airwatch.fusion.threats import (
    SPANS_M,
    STALE_S,
    Threat,
    contact_s_of,
    is_grounded,
    is_harmless,
    threat_of,
    within_reach,
)
from airwatch.fusion.wellclear import STANDARDS, closest_approach, conflict_s

MAX_ORPHANS = 64  # alerts that have outlived their tracks

_HOLD_NS = 4 * SECOND  # a level outlasts its cause by this much
_MAX_KEPT_NS = 90 * SECOND  # for which an alert may stand on dead reckoning, or for the course that was left
_MARGINAL_NS = 3 * SECOND  # a distant conflict that only uncertainty makes must last this long
_SAME_OBJECT_COSINE = math.cos(math.radians(5))


class _Watch:
    """One standing alert."""

    def __init__(self, track: Track, threat: Threat, own_mps: Vector) -> None:
        self.track, self.threat = track, threat
        self.stale = self.orphan = False
        self._first_mps = own_mps  # the course that own-ship will want to go back to
        self._until_ns = [0, 0, 0]
        self._confirmed_ns: int | None = None

    def level(self, t_ns: int) -> int:
        return sum(t_ns < until_ns for until_ns in self._until_ns)

    def update(self, t_ns: int, own_mps: Vector) -> None:
        threat, level = self.threat, self.threat.level(own_mps)
        if self._confirmed_ns is None or (level and not self.stale):
            self._confirmed_ns = t_ns
        if t_ns - self._confirmed_ns < _MAX_KEPT_NS:
            # To clear while a manoeuvre is all that keeps us apart would invite a turn back into the conflict.
            level = level or min(threat.level(self._first_mps), 1)
            if self.stale and (level or threat.closing(own_mps)):
                level = max(level, self.level(t_ns))
        elif self.stale:
            level = 0
        self._until_ns[:level] = [t_ns + _HOLD_NS] * level

    def inherit(self, earlier: "_Watch") -> None:
        self._first_mps = earlier._first_mps
        self._until_ns = list(map(max, self._until_ns, earlier._until_ns))

    def is_same_object(self, track: Track) -> bool:
        if self.track.icao or self.track.address:
            same = (track.icao, track.address) == (self.track.icao, self.track.address)
            return same and not (track.address_shared or self.track.address_shared)
        if track.azimuth_rad is None or track.elevation_rad is None or track.sources == ["adsb"]:
            return False
        cosine = direction_from_angles(track.azimuth_rad, track.elevation_rad) @ self.threat.offset_m
        near = cosine > _SAME_OBJECT_COSINE * math.hypot(*self.threat.offset_m)
        return (
            bool(near)
            and track.frame == self.track.frame
            and track.label != "bird"
            and not is_harmless(track)
        )

    def alert(self, t_ns: int, own_mps: Vector) -> Alert:
        track, threat = self.track, self.threat
        relative_mps, placed = threat.relative_mps(own_mps), threat.basis == "position"
        approach = closest_approach(threat.offset_m, relative_mps)
        conflict = conflict_s(threat.standard.well_clear, threat.offset_m, relative_mps)
        azimuth_rad, elevation_rad = angles_from_direction(threat.offset_m)
        pointed = not (self.stale and threat.basis == "growth")  # own-ship may have turned since
        return Alert(
            track_id=track.id,
            level=self.level(t_ns),
            basis=threat.basis,
            volume=threat.size,
            stale=self.stale,
            icao=track.icao,
            callsign=track.callsign,
            frame="body" if threat.basis == "growth" else "ned",
            azimuth_rad=azimuth_rad if pointed else None,
            elevation_rad=elevation_rad if pointed and threat.has_height else None,
            range_m=math.hypot(*threat.offset_m) if placed else None,
            time_to_loss_s=conflict[0] if conflict else None,
            time_to_closest_s=approach.time_s if threat.timed else None,
            horizontal_miss_m=approach.horizontal_m if placed else None,
            vertical_miss_m=-approach.vertical_m if placed and threat.altitudes_alike else None,
            horizontal_margin_m=threat.horizontal_margin_m if placed else None,
            vertical_margin_m=threat.vertical_margin_m if placed and threat.has_height else None,
            altitudes_alike=threat.altitudes_alike,
        )


class Alerter:
    def __init__(self, settings: AlertSettings) -> None:
        self._standard = STANDARDS[settings.well_clear]
        self._adviser = Adviser(settings)
        self._unplaced = Unplaced(self._standard.preventive.volume.half_height_m)
        self._watches: dict[int, _Watch] = {}
        self._own_mps: Vector = (0.0, 0.0, 0.0)  # the last that was known
        self._marginal_ns: dict[int, int] = {}
        self._t_ns = 0
        self._lag_s = 0.0
        self._advised_on: object = None
        self._announced: object = None
        self.counters: dict[str, float] = {"alerts_raised": 0, "alerts_orphaned": 0, "alerts_dropped": 0}

    def judge(
        self,
        t_ns: int,
        own: OwnshipState | None,
        tracks: Sequence[Track],
        coverage: Sequence[Coverage],
        sensors: Sequence[SensorHealth],
        escort: int | None = None,
    ) -> tuple[Alerts, bool]:
        """The current alerts, and whether they are news. `escort` is a track that is meant to be near."""
        if escort is not None:
            self._watches.pop(escort, None)
        if own is not None and own.velocity_ned_mps is not None:
            self._own_mps = own.velocity_ned_mps
        elapsed_s, self._t_ns = max(t_ns - self._t_ns, 0) / SECOND, t_ns
        lags_ns = [t_ns - view.t_ns for view in coverage if view.corners_rad and view.t_ns is not None]
        self._lag_s = min(max([0, *lags_ns]) / SECOND, STALE_S)
        if self._watches:
            self._follow(tracks, elapsed_s)
        self._raise(t_ns, tracks if escort is None else [track for track in tracks if track.id != escort])
        for watch in self._watches.values():
            watch.update(t_ns, self._own_mps)
        self._watches = {number: watch for number, watch in self._watches.items() if watch.level(t_ns)}
        alerts = sorted((watch.alert(t_ns, self._own_mps) for watch in self._watches.values()), key=_urgency)
        states = {(a.track_id, a.level, a.basis, a.volume, a.stale, a.altitudes_alike) for a in alerts}
        advice = self._advise(t_ns, own, tracks, coverage, states)
        alerting, reasons = judge_readiness(own, sensors, alerts, self._unplaced.any_near(t_ns, own, tracks))
        course = advice and (advice.action, advice.heading_rad, advice.speed_mps, advice.climb_mps)
        previous, self._announced = self._announced, (alerting, reasons, states, course)
        message = Alerts(t_ns=t_ns, alerting=alerting, alerting_reasons=reasons, alerts=alerts, advice=advice)
        return message, previous != self._announced

    def withdraw(self, addresses: Container[str]) -> None:
        """These proved to be no traffic, such as own-ship's transponder, so their alerts must not outlive them."""
        self._watches = {
            n: watch for n, watch in self._watches.items() if watch.track.address not in addresses
        }

    def _threat_of(self, track: Track, span: int = 0) -> Threat | None:
        return threat_of(track, self._own_mps, self._standard, span, self._lag_s)

    def _follow(self, tracks: Sequence[Track], elapsed_s: float) -> None:
        """Bring each standing alert up to date: from its track where that can be judged, else by dead reckoning."""
        watches = self._watches
        watched = {track.id: track for track in tracks if track.id in watches}
        for number, watch in list(watches.items()):
            watch.threat.coast(self._own_mps, elapsed_s)
            if (track := watched.get(number)) is None:
                # One that goes while in sight was merged. Else only another alert can take this one's place.
                merged = not (watch.orphan or watch.stale)
                self._bereave(number, tracks if merged else list(watched.values()))
            elif is_grounded(track) or (watch.threat.basis != "position" and _seen_harmless(track)):
                del watches[number]
            else:
                threat = self._threat_of(track)
                watch.track, watch.threat, watch.orphan = track, threat or watch.threat, False
                watch.stale = threat is None or track.age_s > STALE_S
        orphans = [number for number, watch in watches.items() if watch.orphan]
        for number in sorted(orphans, key=lambda number: -watches[number].level(self._t_ns))[MAX_ORPHANS:]:
            del watches[number]
            self.counters["alerts_dropped"] += 1

    def _bereave(self, number: int, tracks: Sequence[Track]) -> None:
        watch = self._watches[number]
        heir = next((t for t in tracks if t.age_s <= STALE_S and watch.is_same_object(t)), None)
        if heir is None:
            self.counters["alerts_orphaned"] += not watch.orphan
            watch.stale = watch.orphan = True
        elif heir.id in self._watches:
            self._watches[heir.id].inherit(self._watches.pop(number))
        else:
            watch.track, watch.orphan = heir, False
            self._watches[heir.id] = self._watches.pop(number)

    def _raise(self, t_ns: int, tracks: Sequence[Track]) -> None:
        (volume, within_s), own_mps = self._standard.preventive, self._own_mps
        since_ns, self._marginal_ns = self._marginal_ns, {}
        for track in within_reach(tracks, own_mps, within_s + volume.tau_s, volume):
            if track.id in self._watches or is_grounded(track):
                continue
            threat = self._threat_of(track)
            if threat is None or not (level := threat.level(own_mps)):
                continue
            stale = track.age_s > STALE_S
            if (level == 1 or stale) and threat.is_marginal(own_mps):
                self._marginal_ns[track.id] = t_ns if stale else since_ns.get(track.id, t_ns)
                if t_ns - self._marginal_ns[track.id] < _MARGINAL_NS:
                    continue
            watch = self._watches[track.id] = _Watch(track, threat, own_mps)
            watch.stale = stale
            self.counters["alerts_raised"] += 1

    def _advise(
        self,
        t_ns: int,
        own: OwnshipState | None,
        tracks: Sequence[Track],
        coverage: Sequence[Coverage],
        states: object,
    ) -> Advice | None:
        previous, self._advised_on = self._advised_on, states
        alerted = [watch.threat for watch in self._watches.values()]
        if (
            not alerted
            or own is None
            or own.velocity_ned_mps is None
            or any(t.basis == "growth" for t in alerted)
        ):
            self._adviser.forget()
            return Advice(action="unavailable") if alerted else None
        if previous == states and (standing := self._adviser.standing(t_ns)):
            return standing
        others = []
        for track in self._adviser.reachable(tracks, self._own_mps):
            spans = 1 if track.position_ned_m else len(SPANS_M["aircraft"])
            for span in range(track.id in self._watches, 0 if is_grounded(track) else spans):
                threat = self._threat_of(track, span)
                if threat and threat.basis != "growth":
                    others.append(threat)
        strangers = [
            direction_from_angles(track.azimuth_rad, track.elevation_rad or 0.0)
            for track in tracks
            if track.azimuth_rad is not None and _is_stranger(track) and track.id not in self._watches
        ]
        return self._adviser.advise(t_ns, self._own_mps, own.alt_msl_m, alerted, others, coverage, strangers)


def _is_stranger(track: Track) -> bool:
    """In sight, but with neither range nor growth, so no course can be flown against it."""
    unjudged = track.position_ned_m is None and contact_s_of(track) is None
    return unjudged and track.frame == "ned" and track.age_s <= STALE_S and track.label != "bird"


def _seen_harmless(track: Track) -> bool:
    return track.position_ned_m is None and track.age_s <= STALE_S and is_harmless(track)


def _urgency(alert: Alert) -> tuple[int, float, float, int]:
    loss_s = math.inf if alert.time_to_loss_s is None else alert.time_to_loss_s
    return -alert.level, loss_s, alert.time_to_closest_s or math.inf, alert.track_id
