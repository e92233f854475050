from msgspec import Struct

from airwatch.core.camera import Camera
from airwatch.core.messages.detections import Detection
from airwatch.core.observations.base import Observation
from airwatch.core.observations.leader import LeaderSighting


class View(Struct, kw_only=True, frozen=True):
    """What was looked at."""

    camera: Camera
    searched: list[str]  # the image as rows of equal cells: "1" where sky was searched, else "0"
    range_m: float  # how far a light aircraft is expected to be seen


class Horizon(Struct, kw_only=True, frozen=True):
    """The line y = slope x + intercept in the image, and the attitude of the body that it implies."""

    slope: float
    intercept: float
    confidence: float  # from 0.25 to 1: lower for a faint, short or crooked skyline
    roll_rad: float
    pitch_rad: float
    sigma_rad: float  # of either angle, from the skyline's shape; fusion adds how high the land may stand


class CameraObservation(Observation, kw_only=True, frozen=True):
    frame: int
    leader: LeaderSighting | None = None  # whenever the cue asked for a lock
    view: View | None = None  # None when blind
    detections: list[Detection] = []
    horizon: Horizon | None = None
