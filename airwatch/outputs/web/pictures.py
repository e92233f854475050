"""The traffic picture, as a browser gets it."""

import time
from typing import Any

import msgspec

from airwatch.core.encoding import to_json
from airwatch.core.messages import Track, Tracks
from airwatch.core.messages.base import Vector
from airwatch.outputs.web.feed import Feed, Heard

HEARTBEAT_S = 0.3  # an ask is answered by then, so that a silent daemon differs from a lost server
_PERIOD_S = 0.08  # just under the daemon's longest gap between snapshots


class _Shown(msgspec.Struct, omit_defaults=True, gc=False):
    """What the page uses of a track, rounded: a third of the bytes, for a radio link."""

    id: int
    sources: list[str]
    age_s: float
    label: str
    address: str | None = None
    callsign: str | None = None
    emergency: str | None = None
    visual: str | None = None
    on_ground: bool | None = None
    frame: str | None = None
    azimuth_rad: float | None = None
    elevation_rad: float | None = None
    range_m: float | None = None
    position_ned_m: Vector | None = None
    velocity_ned_mps: Vector | None = None
    altitude_datum: str | None = None
    bearing_sigma_rad: float | None = None
    range_sigma_m: float | None = None
    range_at_least_m: float | None = None


class Pictures:
    """Encodes each snapshot once, however many look."""

    def __init__(self, feed: Feed) -> None:
        self.feed = feed
        self._encoded: tuple[Tracks | None, bytes] = (None, b"null")

    def encode(self, snapshot: Tracks | None) -> msgspec.Raw:
        if snapshot is not self._encoded[0]:
            shown = snapshot and {
                **msgspec.structs.asdict(snapshot),
                "tracks": [*map(_show, snapshot.tracks)],
            }
            self._encoded = snapshot, to_json(shown)
        return msgspec.Raw(self._encoded[1])


class PictureView:
    """One browser's place in the stream of snapshots."""

    def __init__(self, pictures: Pictures) -> None:
        self._pictures, self._feed = pictures, pictures.feed
        self._sent: Tracks | None = None
        self._sent_s = 0.0

    async def answer(self) -> tuple[dict[str, object], bytes]:
        feed = self._feed
        await feed.until(self._is_due, HEARTBEAT_S)
        snapshot = feed.snapshot
        fresh = snapshot is not None and snapshot.message is not self._sent
        self._sent, self._sent_s = snapshot and snapshot.message, time.monotonic()
        others: list[Heard[Any]] = [*feed.others.values(), feed.health] if feed.health else []
        return {
            "snapshot": self._pictures.encode(self._sent) if fresh else None,
            "others": [{"topic": h.message.topic, "age_s": h.age_s, "message": h.message} for h in others],
            "problem": feed.problem,
            "age_s": snapshot and snapshot.age_s,
        }, b""

    def _is_due(self) -> bool:
        newest = self._feed.snapshot and self._feed.snapshot.message
        if newest is None or newest is self._sent:
            return False
        paced = time.monotonic() - self._sent_s >= _PERIOD_S
        return paced or self._sent is None or _urgency(newest) != _urgency(self._sent)


def _urgency(snapshot: Tracks) -> object:
    """A change in this does not wait its turn."""
    return snapshot.alerting, [(alert.track_id, alert.level) for alert in snapshot.alerts[:1]]


def _show(track: Track) -> _Shown:
    return _Shown(
        track.id,
        track.sources,
        _round(track.age_s, 10) or 0.0,
        track.label,
        track.address or track.icao,
        track.callsign,
        track.emergency,
        track.visual,
        track.on_ground or None,
        track.frame,
        _round(track.azimuth_rad, 1e4),
        _round(track.elevation_rad, 1e4),
        _round(track.range_m, 10),
        _vector(track.position_ned_m),
        _vector(track.velocity_ned_mps),
        "mixed" if track.altitude_datum == "mixed" else None,
        _round(track.bearing_sigma_rad, 1e4) if track.position_ned_m is None else None,
        _round(track.range_sigma_m, 10),
        _round(track.range_at_least_m, 1),
    )


def _round(value: float | None, steps: float) -> float | None:
    """Several times faster than `round`, which goes through decimal digits."""
    return None if value is None else (value * steps + 0.5) // 1 / steps


def _vector(vector: Vector | None) -> Vector | None:
    if vector is None:
        return None
    x, y, z = vector
    return (x * 100 + 0.5) // 1 / 100, (y * 100 + 0.5) // 1 / 100, (z * 100 + 0.5) // 1 / 100
