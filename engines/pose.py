"""Own pose: checks each record from an INS, and says what it lacks."""

import math

import msgspec
from msgspec.structs import astuple, replace

from airwatch.core.messages import OwnshipState
from airwatch.core.observations.base import Cue, PoseObservation
from airwatch.core.samples import Sample, unpack
from airwatch.core.settings.ins import InsSettings
from airwatch.engines.base import Engine


class PoseEngine(Engine):
    def __init__(self, settings: InsSettings) -> None:
        self._fixed = settings.source == "fixed"

    def observe(self, sample: Sample, cue: Cue) -> PoseObservation:
        t_ns = sample.t_ns
        try:
            pose = replace(unpack(sample.data, OwnshipState), t_ns=t_ns)
            _check(pose)
        except (msgspec.DecodeError, ValueError) as error:
            return PoseObservation(
                t_ns=t_ns, pose=OwnshipState(t_ns=t_ns), state="blind", reason=f"bad pose: {error}"
            )
        parts = {"attitude": pose.roll_rad, "heading": pose.yaw_rad, "position": pose.lat_deg}
        missing = [name for name, value in parts.items() if value is None]
        if not missing or self._fixed:  # a fixed pose is all that its owner meant it to be
            return PoseObservation(t_ns=t_ns, pose=pose)
        reason = "no valid " + " or ".join(missing)
        return PoseObservation(
            t_ns=t_ns, pose=pose, state="blind" if len(missing) == 3 else "degraded", reason=reason
        )


def _check(pose: OwnshipState) -> None:
    numbers = [x for value in astuple(pose) for x in (value if isinstance(value, tuple) else (value,)) if x]
    if not all(map(math.isfinite, numbers)):
        raise ValueError("a value is not finite")
    if (pose.roll_rad is None) != (pose.pitch_rad is None) or (pose.lat_deg is None) != (
        pose.lon_deg is None
    ):
        raise ValueError("roll comes with pitch, and latitude with longitude")
    if abs(pose.lat_deg or 0) > 90 or abs(pose.lon_deg or 0) > 180:
        raise ValueError("the position is not on the Earth")
