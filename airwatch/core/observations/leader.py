"""What fusion and the leader's camera tell each other. On a gimbal, "body" is the gimbal's platform."""

from typing import Literal

from msgspec import Struct

from airwatch.core.messages.base import Box, Vector

Lock = Literal["search", "confirm", "detect", "track", "coast", "lost"]


class LeaderCue(Struct, kw_only=True, frozen=True):
    """An order to lock on. A camera whose cue has none holds no lock."""

    selection: int  # changes when a leader is chosen anew, or the lock is on something else: drop any lock, and search
    width_m: float  # across the rotors' tips, corner to corner
    # Where it is expected. Lock on nothing outside three sigmas. None: take the drone nearest the centre.
    direction_ned: Vector | None = None
    sigma_rad: float = 0.0
    t_ns: int = 0  # when the direction held
    direction_rate_ps: Vector = (0.0, 0.0, 0.0)  # its derivative, own motion included
    range_m: float | None = None


class LeaderSighting(Struct, kw_only=True, frozen=True):
    """The lock in one frame. Only `detect` and `track` measure, and so fill in the rest."""

    selection: int  # of the cue that was obeyed
    lock: Lock
    box: Box | None = None
    direction_body: Vector | None = None  # to its centre
    sigma_rad: float = 0.0  # without attitude and mounting errors
    range_m: float | None = None  # along the ray, not the optical axis; None without a usable contour
    range_sigma_m: float | None = None  # the whole error, the part that lasts from frame to frame included
