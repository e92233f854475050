"""The integrated simulation: a leader, a follower that flies what it is told, its gimbal, camera and INS."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from msgspec.structs import replace

from airwatch.core.arrays import Array, Floats
from airwatch.core.camera import Camera
from airwatch.core.geometry import as_vector, rotation_from_euler, vector_from_rotation
from airwatch.core.messages import Leader, OwnshipState
from airwatch.sim.colour import ColourRenderer
from airwatch.sim.flyers import HELD_OUT_MULTIROTORS, Flyer, make_model
from airwatch.sim.maestro import Board, gimbal_keys
from airwatch.sim.quadrotor import Quadrotor, Target, flight_on
from airwatch.sim.world import Flight, World

STEP_HZ, FRAME_HZ, INS_HZ = 150, 30, 50
WIDTH_M = 0.7
HFOV_DEG = 50.0
CAMERA = Camera.from_hfov(640, 360, HFOV_DEG)

Path = Callable[[float], Target]  # by the time since following was turned on

_STALE_S = 0.5
_BRAKING_MPS2 = 3.0
# The INS's errors in roll, pitch, yaw and velocity, and the gusts: how large they are, and how long they last.
_WANDER = np.array([*np.radians([0.1, 0.1, 0.3]), 0.05, 0.05, 0.05, 1.0, 1.0, 0.3])
_WANDER_LASTS_S = np.array([10.0, 10.0, 30.0, 2.0, 2.0, 2.0, 3.0, 3.0, 3.0])
_GYRO_NOISE_RADPS = 0.005


def tables(camera: str, ins: str, gimbal: str, leader_keys: str = "") -> str:
    """The follower's configuration, for these three sources."""
    return (
        f'[sensors.eye]\nkind = "visible"\nsource = "{camera}"\nhfov_deg = {HFOV_DEG}\ngimbal = "head"\n'
        f'[sensors.ins]\nkind = "ins"\nsource = "{ins}"\nbaud = 460800\n'
        f"[sensors.head]\n{gimbal_keys(gimbal)}max_rate_dps = 300\n[leader]\nwidth_m = {WIDTH_M}\n{leader_keys}\n"
    )


def circuit(t_s: float, speed_mps: float = 2.0, leg_m: float = 40.0, radius_m: float = 12.0) -> Target:
    """From a hover, round a race track 20 m up, starting north."""
    ramp_s = min(t_s, speed_mps)  # at 1 m/s2
    along_mps2, run_m = float(0 < t_s < speed_mps), ramp_s**2 / 2 + speed_mps * (t_s - ramp_s)
    halves, run_m = divmod(run_m, leg_m + math.pi * radius_m)
    turn_rad, side = max(run_m - leg_m, 0) / radius_m, -1 if halves % 2 else 1
    ahead = side * np.array([math.cos(turn_rad), math.sin(turn_rad), 0])
    inward = np.array([-ahead[1], ahead[0], 0])
    centre_m = np.array([leg_m / 2 + side * (min(run_m, leg_m) - leg_m / 2), radius_m, -20.0])
    acceleration = along_mps2 * ahead + inward * (turn_rad > 0) * ramp_s**2 / radius_m
    return Target(centre_m - radius_m * inward, ramp_s * ahead, acceleration, math.atan2(ahead[1], ahead[0]))


@dataclass(frozen=True)
class Plan:
    leader: Path = circuit
    exact: bool = False  # the leader is on its path, as in a recorded flight, instead of flying after it
    start_m: tuple[float, float, float] = (-8.0, 1.0, 1.0)  # the follower, from the leader
    carried: Callable[[float], Flight] | None = None  # the follower's flight, if it takes no orders
    hidden_s: Sequence[tuple[float, float]] = ()
    others: Sequence[tuple[str, Path]] = ()  # a shape, or `twin` for the leader's double
    seed: int = 0


class Formation:
    """Nothing moves off until `go`."""

    def __init__(self, plan: Plan) -> None:
        self._plan, self._rng = plan, np.random.default_rng(plan.seed)
        self._renderer = ColourRenderer(CAMERA, plan.seed)
        self._model = make_model(HELD_OUT_MULTIROTORS[plan.seed % len(HELD_OUT_MULTIROTORS)], self._rng)
        self._others = [
            (self._model if shape == "twin" else make_model(shape, self._rng), path)
            for shape, path in plan.others
        ]
        start = plan.leader(0.0)
        self._target = Target(start.position_ned_m + plan.start_m, yaw_rad=start.yaw_rad)
        self._leader, self._follower = Quadrotor(start), Quadrotor(self._target)
        self.leader, self.follower = (
            self._leader.flight,
            plan.carried(0.0) if plan.carried else self._follower.flight,
        )
        self._before = self.follower
        self._wander = _WANDER * self._rng.normal(size=len(_WANDER))
        self._ordered_s: float | None = None
        self._go_s = math.inf
        self._steps = 0
        self.board = Board()

    @property
    def t_s(self) -> float:
        return self._steps / STEP_HZ

    @property
    def flown_s(self) -> float:
        return max(self.t_s - self._go_s, 0.0)

    @property
    def hidden(self) -> bool:
        return any(start_s <= self.flown_s < end_s for start_s, end_s in self._plan.hidden_s)

    @property
    def ned_from_camera(self) -> Floats:
        tilt_rad, pan_rad = math.radians(self.board.tilt.angle_deg), math.radians(self.board.pan.angle_deg)
        return self.follower.ned_from_body @ rotation_from_euler(0.0, tilt_rad, pan_rad)

    def go(self) -> None:
        self._go_s = min(self._go_s, self.t_s)

    def order(self, message: Leader, age_s: float = 0.0) -> None:
        """What a flight controller does with the `leader` topic."""
        if (point := message.set_point) is None:
            return self._hold()
        velocity = np.array(point.velocity_ned_mps)
        position = self.follower.position_ned_m + point.position_ned_m
        position += age_s * (velocity - self.follower.velocity_ned_mps)
        self._target = Target(position, velocity, np.array(point.acceleration_ned_mps2), point.yaw_rad)
        self._ordered_s = self.t_s
        return None

    def advance(self, t_s: float) -> None:
        dt_s, plan = 1 / STEP_HZ, self._plan
        kept = np.exp(-dt_s / _WANDER_LASTS_S)
        fresh = _WANDER * np.sqrt(1 - kept**2)
        while self.t_s + dt_s / 2 < t_s:
            self._steps, self._before = self._steps + 1, self.follower
            self._wander = kept * self._wander + fresh * self._rng.normal(size=len(fresh))
            wind, wanted = self._wander[6:], plan.leader(self.flown_s)
            self.leader = flight_on(wanted) if plan.exact else self._leader.step(dt_s, wanted, wind)
            self._carry_target(dt_s)
            self.follower = (
                plan.carried(self.flown_s) if plan.carried else self._follower.step(dt_s, self._target, wind)
            )
            self.board.advance(self.t_s)

    def ownship(self) -> OwnshipState:
        """As the INS has it."""
        true = self.follower
        flight = Flight(
            true.position_ned_m,
            true.velocity_ned_mps + self._wander[3:6],
            as_vector(true.euler_rad + self._wander[:3]),
        )
        rate_radps = vector_from_rotation(self._before.ned_from_body.T @ true.ned_from_body) * STEP_HZ
        rate_radps += self._rng.normal(0, _GYRO_NOISE_RADPS, 3)
        state = World(lambda _: flight, lambda _: []).ownship(self.t_s)
        return replace(state, rate_body_radps=as_vector(rate_radps))

    def exposure(self) -> Callable[[], Array]:
        """The camera's picture of this instant, to be rendered while the flight goes on."""
        flights = [(model, flight_on(path(self.flown_s))) for model, path in self._others]
        flights += [] if self.hidden else [(self._model, self.leader)]
        flyers = [
            Flyer(model, WIDTH_M, flight.position_ned_m, flight.ned_from_body) for model, flight in flights
        ]
        view = self.follower.position_ned_m, self.ned_from_camera, flyers, self.t_s
        return lambda: self._renderer.frame(*view)

    def _hold(self) -> None:
        if self._ordered_s is not None:
            flight, self._ordered_s = self.follower, None
            self._target = Target(flight.position_ned_m, flight.velocity_ned_mps, yaw_rad=flight.euler_rad[2])

    def _carry_target(self, dt_s: float) -> None:
        if self._ordered_s is not None and self.t_s - self._ordered_s > _STALE_S:
            self._hold()
        position, velocity, acceleration, yaw_rad = self._target
        if self._ordered_s is None:
            acceleration = velocity * -min(_BRAKING_MPS2 / max(math.hypot(*velocity), 1e-9), 3.0)
        self._target = Target(
            position + velocity * dt_s, velocity + acceleration * dt_s, acceleration, yaw_rad
        )
