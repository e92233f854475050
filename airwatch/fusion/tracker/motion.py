"""How an aircraft moves: it hovers, cruises or turns. The state is position, velocity and turn rate."""

import math

import numpy as np

from airwatch.core.arrays import Floats, kernel
from airwatch.fusion.tracker.imm import MODES, Imm

SIZE = 7
HOVER, CRUISE, TURN = range(MODES)

_DWELL_S = np.array([20.0, 40.0, 6.0])
_FIRST_GUESS = np.array([0.02, 0.93, 0.05])
_HOVER_SPEED_MPS = 2.0
_HOVER_SETTLES_S = 1.0
# White acceleration, in m2/s3. The turn's share is for what a steady turn leaves out: a multirotor's dashes.
_HOVER_NOISE, _CRUISE_NOISE, _TURN_NOISE = 0.3, 1.0, 8.0
_TURN_MPS2 = 4.0  # a bank of 22 degrees
_FASTEST_TURN_RADPS = 0.3
_TURN_LASTS_S = 15.0


def start(position_m: Floats, covariance_m2: Floats, speed_sigma_mps: float, climb_sigma_mps: float) -> Imm:
    mean, covariance = np.zeros((len(position_m), SIZE)), np.zeros((len(position_m), SIZE, SIZE))
    mean[:, :3], covariance[:, :3, :3] = position_m, covariance_m2
    covariance[:, 3, 3] = covariance[:, 4, 4] = speed_sigma_mps**2
    covariance[:, 5, 5] = climb_sigma_mps**2
    return Imm.start(mean, covariance, _FIRST_GUESS)


def predicted(imm: Imm, dt_s: Floats, jostle: Floats | None = None, vertical_share: float = 1.0) -> Imm:
    """`jostle` is white acceleration beyond the aircraft's own, for each track. `vertical_share` scales its own."""
    velocity = imm.centre()[:, 3:6]
    share = np.empty((len(imm), MODES))
    # Only what is slow can begin to hover.
    share[:, HOVER] = 0.5 * np.exp((velocity * velocity).sum(1) / (-2 * _HOVER_SPEED_MPS**2))
    share[:, CRUISE] = 0.75 * (1 - share[:, HOVER])
    share[:, TURN] = share[:, CRUISE] / 3
    imm = imm.mixed(dt_s, _DWELL_S, share)
    matrix, shift, noise = np.zeros(imm.covariance.shape), np.zeros(imm.mean.shape), np.zeros(imm.mean.shape)
    _linearise(imm.mean, dt_s, matrix, shift, noise)
    noise[:, :, 5] *= vertical_share
    if jostle is not None:
        noise[:, TURN, 3:6] += jostle[:, None]
    imm.propagate(matrix, shift, noise, dt_s)
    return imm


@kernel
def _linearise(x: Floats, dt_s: Floats, f: Floats, shift: Floats, noise: Floats) -> None:
    for t in range(len(x)):
        dt = dt_s[t] + 1e-9
        slowed = math.exp(-dt / _HOVER_SETTLES_S)
        for m in range(x.shape[1]):
            for i in range(3):
                f[t, m, i, i] = 1.0
                f[t, m, i, i + 3] = _HOVER_SETTLES_S * (1 - slowed) if m == HOVER else dt
                f[t, m, i + 3, i + 3] = slowed if m == HOVER else 1.0
                noise[t, m, i + 3] = (
                    _HOVER_NOISE if m == HOVER else _CRUISE_NOISE if m == CRUISE else _TURN_NOISE
                )
            # Outside a turn, the turn rate is that of a turn which might begin.
            kept = math.exp(-dt / _TURN_LASTS_S) if m == TURN else 0.0
            speed2 = x[t, m, 3] * x[t, m, 3] + x[t, m, 4] * x[t, m, 4]
            f[t, m, 6, 6] = kept
            noise[t, m, 6] = (1 - kept * kept) / dt / (speed2 / _TURN_MPS2**2 + 1 / _FASTEST_TURN_RADPS**2)
        north, east, rate = x[t, TURN, 3], x[t, TURN, 4], x[t, TURN, 6]
        # Along the chord, which points halfway round the turn.
        half = rate * dt / 2
        sine, cosine = math.sin(half), math.cos(half)
        chord = dt * sine / half if abs(half) > 1e-6 else dt
        along, across = chord * cosine, chord * sine
        for row in range(0, 6, 3):
            lever = dt if row else dt / 2
            f[t, TURN, row, 3] = f[t, TURN, row + 1, 4] = along
            f[t, TURN, row, 4], f[t, TURN, row + 1, 3] = -across, across
            by_north, by_east = (
                -lever * (across * north + along * east),
                lever * (along * north - across * east),
            )
            f[t, TURN, row, 6], f[t, TURN, row + 1, 6] = by_north, by_east
            shift[t, TURN, row], shift[t, TURN, row + 1] = -by_north * rate, -by_east * rate
            along, across = cosine * cosine - sine * sine, 2 * sine * cosine
