from typing import ClassVar, Literal

from msgspec import Struct

from airwatch.core.messages.base import Alerting, Message


class Alert(Struct, kw_only=True, frozen=True):
    """One track that is, or soon may be, too close."""

    track_id: int
    """The `id` of the track. A `stale` alert can outlive its track."""
    level: int
    """1 preventive, 2 corrective, 3 warning."""
    basis: Literal["position", "bearing", "growth"] = "position"
    """What it rests on: a position, a steady bearing with a growing image, or, without attitude, growth alone."""
    volume: Literal["aircraft", "drone", "bird"] = "aircraft"
    """Whose volume applies. Whatever is not settled as a bird or a small drone counts as a crewed aircraft."""
    stale: bool = False
    """Nothing can judge it now. The alert is kept on dead reckoning until the object must have passed."""
    icao: str | None = None
    """As in its track."""
    callsign: str | None = None
    """As in its track. This is outside text."""
    frame: Literal["ned", "body"] = "ned"
    """What the angles refer to, as in a track."""
    azimuth_rad: float | None = None
    """Where to look: clockwise, from -pi to pi."""
    elevation_rad: float | None = None
    """Up is positive."""
    range_m: float | None = None
    """Straight-line distance. Null, like every distance here, unless `basis` is `position`."""
    time_to_loss_s: float | None = None
    """Until the widened well-clear volume is entered, and 0 inside it. Null if the present course stays outside."""
    time_to_closest_s: float | None = None
    """Until the horizontal closest approach, and 0 once it has passed. Null if only its size alerts."""
    horizontal_miss_m: float | None = None
    """Horizontal distance at the closest approach."""
    vertical_miss_m: float | None = None
    """Its height above own-ship at the closest approach. Null unless `altitudes_alike`."""
    horizontal_margin_m: float | None = None
    """What uncertainty added to the volume's radius."""
    vertical_margin_m: float | None = None
    """What uncertainty added to the volume's half-height. Null if it has no altitude, and so counts at any height."""
    altitudes_alike: bool = True
    """False if its height could not be compared with ours like with like, and the volume is taller for it."""


class Advice(Struct, kw_only=True, frozen=True):
    """How to stay clear of every track."""

    action: Literal["maintain", "manoeuvre", "no_clear_option", "unavailable"]
    """With `no_clear_option`, the course is the least dangerous and no band is given. `unavailable` has neither."""
    heading_rad: float | None = None
    """The direction to fly over the ground, clockwise from true north, from -pi to pi. Null to stay in a hover."""
    turn_rad: float | None = None
    """What is left of the turn to that heading. Right is positive. Null in a hover."""
    speed_mps: float | None = None
    """The ground speed to fly at."""
    climb_mps: float | None = None
    """The climb rate to fly at. Up is positive."""
    searched: bool | None = None
    """Whether that course led into sky that a camera had searched, when it was chosen."""
    clear_headings_rad: list[tuple[float, float]] = []
    """Headings that stay clear at `climb_mps`. Each band runs clockwise from its first angle to its second."""
    clear_climbs_mps: list[tuple[float, float]] = []
    """Climb rates that stay clear on `heading_rad`, as bands from lowest to highest."""


class Alerts(Message, kw_only=True):
    """Sent when the alerts, the advice, or the ability to give them, change."""

    topic: ClassVar[str] = "alerts"

    alerting: Alerting
    """As in `tracks`."""
    alerting_reasons: list[str]
    """As in `tracks`."""
    alerts: list[Alert] = []
    """As in `tracks`."""
    advice: Advice | None = None
    """As in `tracks`."""
