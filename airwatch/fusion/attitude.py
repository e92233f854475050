"""Roll and pitch from one camera's horizon: smoothed, aligned with the INS, and checked against it."""

import math
from collections import Counter, deque
from statistics import median

import numpy as np

from airwatch.core.camera import Camera
from airwatch.core.clock import MS, SECOND
from airwatch.core.geometry import rotation_from_euler, wrap_rad
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.camera import Horizon
from airwatch.fusion.poses import ATTITUDE_LIFE_NS, PoseHistory

Tilt = tuple[float, float]  # roll and pitch

_SMOOTHING_S = 0.03
_FRAMES_TO_TRUST = 3  # as many in a row start the filter, or move it to a line that it did not expect

_COMPARE_PERIOD_NS = 90 * MS
MAX_OFFSETS = 300  # the alignment is the median of the last half minute of agreement
_OFFSETS_TO_ALIGN = 10
_ALIGNMENT_LIFE_S = 60.0  # by then the aircraft may face other land
_UNKNOWN_LAND_SIGMA_RAD = math.radians(2)  # how far an unchecked skyline is from level
_HIGHEST_LAND_RAD = math.radians(10)
_SAME_VIEW_RAD = math.radians(10)
_LEAST_DISAGREEMENT_RAD = math.radians(2)
_TIMING_S = 0.05
_DISPUTE_S = 2.0  # a disagreement must last this long to be reported, and as long to be withdrawn
_WARNING_LIFE_NS = 10 * SECOND  # without a horizon to compare


class VisionAttitude:
    def __init__(self, counters: Counter[str]) -> None:
        self._counters = counters
        self._smoother = _Smoother()
        self._history = PoseHistory(Counter())
        self._offsets: deque[Tilt] = deque(maxlen=MAX_OFFSETS)
        self._offset: Tilt = (0.0, 0.0)  # from the horizon to the INS
        self._agreed: OwnshipState | None = None  # the INS when the two last agreed
        self._compared_ns = -(2**62)
        self._gap_rad = 0.0  # what the alignment has lately left unexplained
        self._dispute_s = 0.0
        self._disputed_rad = 0.0
        self.agrees = False
        self.sigma_rad = math.inf

    def add(self, t_ns: int, horizon: Horizon, camera: Camera, ins: OwnshipState | None) -> None:
        if not self._smoother.update(t_ns, (horizon.roll_rad, horizon.pitch_rad)):
            self._counters["horizons_unconfirmed"] += 1
            return
        if ins and ins.roll_rad is not None and t_ns - self._compared_ns >= _COMPARE_PERIOD_NS:
            self._compare(ins, horizon, camera)
        unchecked_rad = math.hypot(_UNKNOWN_LAND_SIGMA_RAD, camera.mount_sigma_rad)
        if self._aligned and self._agreed:
            staleness = min((t_ns - self._agreed.t_ns) / SECOND / _ALIGNMENT_LIFE_S, 1)
            unchecked_rad = math.hypot(staleness * unchecked_rad, self._agreed.tilt_sigma_rad or 0)
        self.sigma_rad = math.hypot(horizon.sigma_rad, unchecked_rad, self._gap_rad)
        roll_rad, pitch_rad = self._tilt()
        self._history.add(
            OwnshipState(t_ns=t_ns, roll_rad=roll_rad, pitch_rad=pitch_rad, tilt_sigma_rad=self.sigma_rad)
        )

    def at(self, t_ns: int) -> OwnshipState | None:
        """Roll and pitch only: a horizon says nothing of heading."""
        state = self._history.at(t_ns)
        return state if state and state.roll_rad is not None else None

    def disagreement_deg(self, t_ns: int) -> float:
        """Zero unless the two are in lasting dispute."""
        return math.degrees(self._disputed_rad) if t_ns - self._compared_ns < _WARNING_LIFE_NS else 0.0

    @property
    def _aligned(self) -> bool:
        return len(self._offsets) >= _OFFSETS_TO_ALIGN

    def _tilt(self) -> Tilt:
        roll_rad, pitch_rad = self._smoother.tilt
        return wrap_rad(roll_rad + self._offset[0]), pitch_rad + self._offset[1]

    def _compare(self, ins: OwnshipState, horizon: Horizon, camera: Camera) -> None:
        assert ins.roll_rad is not None and ins.pitch_rad is not None
        inertial = ins.roll_rad, ins.pitch_rad
        step_s = min(ins.t_ns - self._compared_ns, ATTITUDE_LIFE_NS) / SECOND
        if ins.t_ns - self._compared_ns >= _WARNING_LIFE_NS:
            self._dispute_s = self._disputed_rad = 0.0
        self._compared_ns = ins.t_ns
        noise_rad = _TIMING_S * math.hypot(*self._smoother.rates) + 3 * math.hypot(
            horizon.sigma_rad, ins.tilt_sigma_rad or 0
        )
        offset = _difference(inertial, self._smoother.tilt)
        gap_rad = math.hypot(*_difference(inertial, self._tilt()))
        if math.hypot(*offset) < _LEAST_DISAGREEMENT_RAD < gap_rad and not self._faces_same_land(ins):
            # Only the alignment parts the two. It was made with other land, and would blame the INS for ever.
            self._offsets.clear()
            self._offset, gap_rad = (0.0, 0.0), math.hypot(*offset)
        # No alignment may grow past what mounting and land explain, or it would follow a drifting INS.
        plausible = math.hypot(*offset) < _LEAST_DISAGREEMENT_RAD + 3 * camera.mount_sigma_rad + noise_rad
        self.agrees = plausible and (not self._aligned or gap_rad < _LEAST_DISAGREEMENT_RAD + noise_rad)
        authority = (horizon.sigma_rad / max(ins.tilt_sigma_rad or 0, horizon.sigma_rad)) ** 2
        self._gap_rad += 0.2 * authority * (gap_rad - self._gap_rad)
        if self.agrees:
            self._learn(offset, ins)
        elif not self._faces_same_land(ins) and _is_high_land(self._tilt(), inertial, camera):
            return  # neither blames the INS nor clears it
        self._dispute_s = min(max(self._dispute_s + (-step_s if self.agrees else step_s), 0), _DISPUTE_S)
        if self._dispute_s == _DISPUTE_S:
            self._counters["horizon_disputes"] += not self._disputed_rad
            self._disputed_rad = max(gap_rad, math.hypot(*offset))
        elif self._dispute_s == 0:
            self._disputed_rad = 0.0

    def _learn(self, offset: Tilt, ins: OwnshipState) -> None:
        if self._aligned and (ins.tilt_sigma_rad or 0) > self.sigma_rad:
            return  # an INS that has become the worse of the two has nothing to teach
        self._offsets.append(offset)
        self._agreed = ins
        if self._aligned:
            rolls, pitches = zip(*self._offsets, strict=True)
            self._offset = median(rolls), median(pitches)

    def _faces_same_land(self, ins: OwnshipState) -> bool:
        then = self._agreed
        if not self._aligned or then is None or then.yaw_rad is None or ins.yaw_rad is None:
            return False
        recent = ins.t_ns - then.t_ns < _ALIGNMENT_LIFE_S * SECOND
        return recent and abs(wrap_rad(ins.yaw_rad - then.yaw_rad)) < _SAME_VIEW_RAD


class _Smoother:
    """An alpha-beta filter, which follows a steady roll without lag and ignores a line that leaps."""

    def __init__(self) -> None:
        self.tilt: Tilt = (0.0, 0.0)
        self.rates: Tilt = (0.0, 0.0)
        self._t_ns = self._hits = self._misses = 0

    def update(self, t_ns: int, seen: Tilt) -> bool:
        """Whether `tilt` now holds a trusted value for `t_ns`."""
        step_s = (t_ns - self._t_ns) / SECOND
        if self._hits and step_s <= 0:
            return False
        expected = self.tilt[0] + self.rates[0] * step_s, self.tilt[1] + self.rates[1] * step_s
        errors = _difference(seen, expected)
        followed = self._hits > 0 and step_s < 1.5
        if followed and math.hypot(*errors) < 0.02 + step_s * (3.0 if self._hits == 1 else 0.5):
            gain = 1 - math.exp(-step_s / _SMOOTHING_S) if self._hits > 1 else 1.0
            rate_gain = gain * gain / (2 - gain) / step_s
            self.tilt = wrap_rad(expected[0] + gain * errors[0]), expected[1] + gain * errors[1]
            self.rates = self.rates[0] + rate_gain * errors[0], self.rates[1] + rate_gain * errors[1]
            self._t_ns, self._hits, self._misses = t_ns, self._hits + 1, 0
            return self._hits >= _FRAMES_TO_TRUST
        self._misses += 1
        if not followed or self._hits < _FRAMES_TO_TRUST or self._misses >= _FRAMES_TO_TRUST:
            self.tilt, self.rates, self._t_ns, self._hits, self._misses = seen, (0.0, 0.0), t_ns, 1, 0
        return False


def _difference(a: Tilt, b: Tilt) -> Tilt:
    return wrap_rad(a[0] - b[0]), a[1] - b[1]


def _is_high_land(seen: Tilt, inertial: Tilt, camera: Camera) -> bool:
    """A ridge, a roof or a cloud bank can raise either end of a skyline, but cannot lower it."""
    seen_down, true_down = (rotation_from_euler(*tilt, 0)[2] for tilt in (seen, inertial))
    axis = camera.body_from_camera[:, 0]
    middle = axis - (axis @ seen_down) * seen_down
    rise = -float(middle @ true_down)
    lean = abs(float(np.cross(seen_down, middle) @ true_down)) * camera.width / 2 / camera.fx
    return rise - lean > -_LEAST_DISAGREEMENT_RAD / 4 and rise < _HIGHEST_LAND_RAD
