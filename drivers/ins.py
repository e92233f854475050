"""Own pose: which source a configuration names."""

import itertools
import math
from collections.abc import Iterator

from airwatch.core.clock import MS
from airwatch.core.errors import InputError
from airwatch.core.messages import OwnshipState
from airwatch.core.samples import Sample, pack
from airwatch.core.settings.ins import InsSettings
from airwatch.drivers.base import FileSource, Source, is_device
from airwatch.drivers.ring_source import RingSource
from airwatch.drivers.sbg import POSE_BYTES, SbgFile, SbgPort

# What a phone's GNSS, a spirit level and a compass achieve.
_SURVEY_SIGMA_M = (5.0, 5.0, 10.0)
_SURVEY_TILT_SIGMA_RAD = math.radians(0.5)
_SURVEY_YAW_SIGMA_DEG = 1.5


def open_ins(settings: InsSettings) -> Source:
    if settings.source == "fixed":
        return FixedPose(settings)
    if settings.source.startswith("ring:"):
        return RingSource(settings.source, POSE_BYTES, 100 * MS)
    if settings.is_mavlink:
        from airwatch.drivers.mavlink.ownship import open_autopilot  # pymavlink is slow to import

        return open_autopilot(settings)
    if settings.path is None:
        raise InputError(
            f"An INS cannot read {settings.source}; give a serial port, udpin://HOST:PORT, a file, ring:NAME or fixed."
        )
    return SbgPort(settings) if is_device(settings.path) else SbgFile(settings.path)


class FixedPose(FileSource):
    """A ground station."""

    slot_bytes, period_ns, endless = POSE_BYTES, 100 * MS, True

    def __init__(self, settings: InsSettings) -> None:
        angles_deg = (settings.roll_deg, settings.pitch_deg, settings.yaw_deg)
        roll, pitch, yaw = (None if angle is None else math.radians(angle) for angle in angles_deg)
        yaw_sigma_rad = math.radians(settings.yaw_sigma_deg or _SURVEY_YAW_SIGMA_DEG)
        self._pose = OwnshipState(
            roll_rad=roll,
            pitch_rad=pitch,
            yaw_rad=yaw,
            tilt_sigma_rad=None if roll is None else _SURVEY_TILT_SIGMA_RAD,
            yaw_sigma_rad=None if yaw is None else yaw_sigma_rad,
            rate_body_radps=(0.0, 0.0, 0.0),
            lat_deg=settings.lat_deg,
            lon_deg=settings.lon_deg,
            alt_ellipsoid_m=settings.alt_ellipsoid_m,
            alt_msl_m=settings.alt_msl_m,
            position_sigma_m=None if settings.lat_deg is None else _SURVEY_SIGMA_M,
            velocity_ned_mps=(0.0, 0.0, 0.0),
            velocity_sigma_mps=0.0,
        )

    def samples(self) -> Iterator[Sample]:
        return (Sample(seq * self.period_ns, pack(self._pose), seq) for seq in itertools.count())
