"""Requests on the command socket. Each is one MessagePack map whose `command` names it."""

from typing import Annotated

from msgspec import Meta, Struct

from airwatch.core.messages.leader import GimbalMode


class Command(Struct, tag_field="command", frozen=True, forbid_unknown_fields=True):
    pass


class Ping(Command, tag="ping", frozen=True):
    """Check that the daemon answers."""


class Reopen(Command, tag="reopen", frozen=True):
    """Close a sensor's device and open it again."""

    sensor: str


class Stop(Command, tag="stop", frozen=True):
    """Stop the daemon, as SIGTERM does."""


class Record(Command, tag="record", frozen=True):
    """Start or stop recording every sample of these sensors, or of all. The rest is always recorded."""

    on: bool
    sensors: tuple[str, ...] = ()
    duration_s: Annotated[float, Meta(gt=0, le=1e6)] | None = None


class Select(Command, tag="leader", frozen=True):
    """Lock on a leader: this track, or else the drone nearest the middle of the picture. Following goes off."""

    track: int | None = None


class Release(Command, tag="release", frozen=True):
    """Let the leader go."""


class Follow(Command, tag="follow", frozen=True):
    """Turn following on or off."""

    on: bool


class Point(Command, tag="point", frozen=True):
    """Point a gimbal. `track` and `confirm` take a track or an aircraft, and `stabilise` the angles."""

    mode: GimbalMode
    gimbal: str | None = None
    track: int | None = None
    aircraft: str | None = None  # an ICAO address or a callsign
    pan_deg: Annotated[float, Meta(ge=-180, le=180)] | None = None  # from own heading
    azimuth_deg: Annotated[float, Meta(ge=-360, le=360)] | None = None  # from north
    tilt_deg: Annotated[float, Meta(ge=-90, le=90)] | None = None  # from the horizon

    def __post_init__(self) -> None:
        if (self.track is not None or self.aircraft is not None) != (self.mode in ("track", "confirm")):
            raise ValueError("`track` and `confirm`, and only they, take a track or an aircraft")
        if self.mode != "stabilise" and (self.pan_deg, self.azimuth_deg, self.tilt_deg) != (None, None, None):
            raise ValueError("only `stabilise` takes angles")
        if self.pan_deg is not None and self.azimuth_deg is not None:
            raise ValueError("give a pan or an azimuth, not both")


Order = Select | Release | Follow | Point  # those that fusion obeys
AnyCommand = Ping | Reopen | Stop | Record | Order


class Reply(Struct, frozen=True):
    ok: bool
    text: str
