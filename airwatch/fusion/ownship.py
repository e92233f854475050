"""Own pose at any recent time, from every INS and every camera that sees the horizon."""

from collections import Counter

from msgspec.structs import replace

from airwatch.core.geometry import wrap_rad
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.camera import CameraObservation
from airwatch.fusion.attitude import VisionAttitude
from airwatch.fusion.poses import ATTITUDE_FIELDS, ATTITUDE_LIFE_NS, PoseHistory


class OwnshipHistory:
    """Attitude and position each come from the most complete source, and of those the first configured."""

    def __init__(self, sources: list[str]) -> None:
        self.counters = Counter[str]()
        self._histories = {name: PoseHistory(self.counters) for name in sources}
        self._cameras: dict[str, VisionAttitude] = {}
        self._last_answer: tuple[int, OwnshipState | None] | None = None

    def add(self, sensor: str, state: OwnshipState) -> None:
        self._histories[sensor].add(state)
        self._last_answer = None

    def add_camera(self, sensor: str, seen: CameraObservation) -> None:
        if seen.horizon is None or seen.view is None:
            return
        if sensor not in self._cameras:
            self._cameras[sensor] = VisionAttitude(self.counters)
        self._cameras[sensor].add(seen.t_ns, seen.horizon, seen.view.camera, self.inertial_at(seen.t_ns))
        self._last_answer = None

    def at(self, t_ns: int) -> OwnshipState | None:
        if self._last_answer is None or self._last_answer[0] != t_ns:
            self._last_answer = t_ns, self._with_horizon(t_ns, self.inertial_at(t_ns))
        return self._last_answer[1]

    def newest(self, t_ns: int) -> OwnshipState | None:
        """An INS's last measurement itself, if it is still fresh at `t_ns`."""
        states = [history.newest() for history in self._histories.values()]
        fresh = [state for state in states if state and t_ns - state.t_ns <= ATTITUDE_LIFE_NS]
        return _combined(fresh)

    def warnings(self, t_ns: int) -> list[str]:
        warnings = [
            f"the horizon in {name} disagrees with the INS by {angle_deg:.0f} degrees"
            for name, camera in self._cameras.items()
            if (angle_deg := camera.disagreement_deg(t_ns))
        ]
        own = self.at(t_ns)
        if self._histories and own and own.tilt_from_horizon and own.yaw_rad is None:
            warnings.append("roll and pitch come from the horizon, and heading is unknown")
        return warnings

    def inertial_at(self, t_ns: int) -> OwnshipState | None:
        """From the INS alone."""
        return _combined([state for history in self._histories.values() if (state := history.at(t_ns))])

    def _with_horizon(self, t_ns: int, own: OwnshipState | None) -> OwnshipState | None:
        for camera in self._cameras.values():
            if own is None or own.roll_rad is None:
                if seen := camera.at(t_ns):
                    own = replace(own or seen, **_attitude_of(seen), tilt_from_horizon=True)
            elif (own.tilt_sigma_rad or 0) > camera.sigma_rad and (own.tilt_from_horizon or camera.agrees):
                own = _blended(own, camera.at(t_ns))
        return own


def _combined(states: list[OwnshipState]) -> OwnshipState | None:
    """With the time of the attitude, which changes faster."""
    states = [s for s in states if s.roll_rad is not None or s.lat_deg is not None or s.yaw_rad is not None]
    if len(states) < 2:
        return states[0] if states else None
    placed = max(states, key=lambda s: (s.lat_deg is not None, s.velocity_ned_mps is not None))
    turned = max(states, key=lambda s: (s.roll_rad is not None, s.yaw_rad is not None))
    if placed is turned or placed.lat_deg is None:
        return turned
    return replace(placed, t_ns=turned.t_ns, **_attitude_of(turned))


def _attitude_of(state: OwnshipState) -> dict[str, object]:
    return {name: getattr(state, name) for name in ATTITUDE_FIELDS}


def _blended(own: OwnshipState, seen: OwnshipState | None) -> OwnshipState:
    """The horizon was aligned with the INS, so the two are not independent: no blend beats the better one."""
    if seen is None or seen.roll_rad is None or seen.pitch_rad is None or seen.tilt_sigma_rad is None:
        return own
    assert own.roll_rad is not None and own.pitch_rad is not None and own.tilt_sigma_rad
    weight = 1 - (seen.tilt_sigma_rad / own.tilt_sigma_rad) ** 2
    if weight <= 0:
        return own
    return replace(
        own,
        roll_rad=wrap_rad(own.roll_rad + weight * wrap_rad(seen.roll_rad - own.roll_rad)),
        pitch_rad=own.pitch_rad + weight * (seen.pitch_rad - own.pitch_rad),
        tilt_sigma_rad=own.tilt_sigma_rad + weight * (seen.tilt_sigma_rad - own.tilt_sigma_rad),
        tilt_from_horizon=True,
    )
