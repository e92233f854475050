"""The wind on the ground, from how a plume looked over the approach.

From a shallow angle, a plume that rises looks like one that blows away. So every direction in space is
weighed by the slant and the foreshortening that it would have shown in each picture.
"""

import math
from typing import NamedTuple

import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.messages.landing import WindStrength
from airwatch.fusion.landing.sightings import Sighting, across

# Signal smoke rises at about 0.8 m/s, so in a wind of 3 m/s it climbs at 15 degrees.
_STRONG_CLIMB_RAD = math.radians(15)
_SURE_STRONG, _SURE_CALM = 0.65, 0.85  # a false calm is the one that does harm
_VAGUEST_RAD = math.radians(35)
_RECENT = 20
_MEANDER_RAD, _MEANDER_LIFT_RAD = 0.08, 0.045
_AXIS_SHARE = 0.3  # of the sigma that the detector states; the rest is along the plume, or is its meander
_INDEPENDENT_S, _MOST_INDEPENDENT = 3.0, 8.0  # a bend takes this long to travel down the plume

# Steps of the logarithm of the climb's tangent, which is that of the rise over the wind.
_STEEPNESS, _TOWARDS_RAD = (
    grid.ravel() for grid in np.meshgrid(np.linspace(-3.1, 2.3, 16), np.radians(np.arange(0, 360, 5)))
)
_CLIMB_RAD = np.arctan(np.exp(_STEEPNESS))
_PRIOR = -(((_STEEPNESS - math.log(0.25)) / 1.1) ** 2) / 2
_AXES = np.array(
    [
        np.cos(_CLIMB_RAD) * np.cos(_TOWARDS_RAD),
        np.cos(_CLIMB_RAD) * np.sin(_TOWARDS_RAD),
        -np.sin(_CLIMB_RAD),
    ]
)
# Length over width, as the detector outlines rendered plumes from the side. Still air lets one billow.
_SLENDERNESS, _SLENDERNESS_SIGMA = 4.25 - 1.4 * np.sin(_CLIMB_RAD), 0.16
_END_ON = 1.17
_SHAPE_SIGMA = 0.14  # of that ratio, from picture to picture


class Wind(NamedTuple):
    strength: WindStrength | None = None
    from_rad: float | None = None
    sigma_rad: float | None = None


def estimate_wind(seen: Sighting, origin_m: Floats) -> Wind:
    seen = Sighting(*(field[-_RECENT:] for field in seen))
    planes = across(seen.origin)
    right, down = (planes @ (seen.tip - seen.origin)[..., None]).transpose(1, 0, 2)
    length_rad = np.hypot(right, down) + 1e-9
    right, down = right / length_rad, down / length_rad
    model_right, model_down = (planes @ _AXES).transpose(1, 0, 2)
    shown = np.hypot(model_right, model_down) + 1e-6  # the share of its length that faces the camera
    slant_rad = np.arctan2(right * model_down - down * model_right, right * model_right + down * model_down)
    # It meanders more over the ground than in height.
    lift = (planes[:, 0, 2:] * model_down - planes[:, 1, 2:] * model_right) / shown
    wander_rad2 = _MEANDER_RAD**2 + (_MEANDER_LIFT_RAD**2 - _MEANDER_RAD**2) * lift**2
    slant_rad2 = np.minimum((_AXIS_SHARE * seen.axis_sigma_rad[:, None]) ** 2 + wander_rad2 / shown**2, 3.0)
    slants = _heavy_tailed(slant_rad**2 / slant_rad2) - np.log(slant_rad2) / 2

    weights = 1 / np.linalg.norm(seen.position_m - origin_m, axis=1)  # nearer pictures show more
    weights /= weights.sum()
    stubbiness = np.log(np.hypot(_END_ON, _SLENDERNESS * shown) * seen.width_rad[:, None] / length_rad)
    usual = weights @ stubbiness
    # As the view steepens, a plume that lies along it grows longer, and one that rises does not.
    changes = _heavy_tailed(((stubbiness - usual) / _SHAPE_SIGMA) ** 2)
    independent = min(1 + float(np.ptp(seen.t_s)) / _INDEPENDENT_S, _MOST_INDEPENDENT)
    scores = _PRIOR + independent * (weights @ (slants + changes))
    scores += _heavy_tailed((usual / _SLENDERNESS_SIGMA) ** 2)
    chances = np.exp(scores - scores.max())
    chances /= chances.sum()

    strong = chances[_CLIMB_RAD < _STRONG_CLIMB_RAD].sum()
    strength: WindStrength | None = (
        "strong" if strong > _SURE_STRONG else "calm" if 1 - strong > _SURE_CALM else None
    )
    mean = complex(chances @ np.exp(1j * _TOWARDS_RAD))
    sigma_rad = math.hypot(math.sqrt(-2 * math.log(min(abs(mean) + 1e-9, 1))), seen.attitude_sigma_rad[-1, 2])
    if sigma_rad > _VAGUEST_RAD:
        return Wind(strength)
    return Wind(strength, math.atan2(-mean.imag, -mean.real), sigma_rad)


def _heavy_tailed(squared_sigmas: Floats) -> Floats:
    """The logarithm of Student's density with six degrees of freedom."""
    return np.asarray(-3.5 * np.log1p(squared_sigmas / 6))
