"""What a replay gave, and whether its flight gave the same."""

import math

from msgspec import Struct

from airwatch.core.clock import SECOND
from airwatch.core.messages import Alerts, Message, Tracks
from airwatch.core.recording.entries import checksum


class Verdict(Struct, kw_only=True):
    snapshots: int = 0
    identical: int = 0  # to the bit, with all that was published beside them
    first_difference_s: float | None = None
    # Another processor or release rounds otherwise, so the snapshots that are stored whole are compared too.
    stored: int = 0
    same_tracks: int = 0  # by id
    same_alerts: int = 0  # by track and level, with the same `alerting` and kind of advice
    largest_shift_m: float = 0.0
    largest_turn_deg: float = 0.0

    @property
    def exact(self) -> bool:
        return 0 < self.snapshots == self.identical


class Comparison:
    def __init__(self, start_ns: int) -> None:
        self.verdict, self._start_ns = Verdict(), start_ns
        self.replayed: list[Message] = []  # by the last step

    def check(self, now_ns: int, flown_checksum: int) -> None:
        verdict = self.verdict
        verdict.snapshots += 1
        if checksum(self.replayed) == flown_checksum:
            verdict.identical += 1
        elif verdict.first_difference_s is None:
            verdict.first_difference_s = (now_ns - self._start_ns) / SECOND

    def compare(self, flown: Tracks) -> None:
        verdict, ours = self.verdict, next(iter(self.replayed), None)
        if not isinstance(ours, Tracks) or ours.t_ns != flown.t_ns:  # its step was lost
            return
        tracks = {track.id: track for track in ours.tracks}
        verdict.stored += 1
        verdict.same_tracks += tracks.keys() == {track.id for track in flown.tracks}
        verdict.same_alerts += _gist(ours) == _gist(flown)
        for then, now in ((track, tracks[track.id]) for track in flown.tracks if track.id in tracks):
            if then.position_ned_m and now.position_ned_m:
                shift_m = math.dist(then.position_ned_m, now.position_ned_m)
                verdict.largest_shift_m = max(verdict.largest_shift_m, shift_m)
            for pair in ((then.azimuth_rad, now.azimuth_rad), (then.elevation_rad, now.elevation_rad)):
                if pair[0] is not None and pair[1] is not None:
                    turn_deg = abs((math.degrees(pair[0] - pair[1]) + 180) % 360 - 180)
                    verdict.largest_turn_deg = max(verdict.largest_turn_deg, turn_deg)


def _gist(snapshot: Tracks) -> object:
    alerts = {(alert.track_id, alert.level) for alert in snapshot.alerts}
    return snapshot.alerting, alerts, snapshot.advice and snapshot.advice.action


def describe_alerts(message: Alerts) -> str:
    """One line, which changes only when there is something to tell."""
    alerts = [
        f"level {a.level} on track {a.track_id}" + (f" ({name})" if (name := a.callsign or a.icao) else "")
        for a in message.alerts
    ]
    reasons = f" ({'; '.join(message.alerting_reasons)})" if message.alerting_reasons else ""
    advice = f"; advice: {message.advice.action}" if message.advice else ""
    return f"{', '.join(alerts) or 'no alert'}{advice}; alerting {message.alerting}{reasons}"
