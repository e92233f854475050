"""A trail's log odds, from its verdicts, how far it stands out, and whether it moves on its own.

The weights are rounded from a logistic regression on recordings that the verifier had not seen, as filmed and
shaken. Moving only ever adds, since an aircraft on a collision course holds still.
"""

import math
from collections.abc import Sequence

from airwatch.core.arrays import Floats
from airwatch.core.camera import Camera
from airwatch.engines.imaging.evidence import Trail

_VIDEO_PRIOR, _RAW_PRIOR = -1.9, -0.8  # compression holds a grain of noise over many frames
_VERDICT_WEIGHT = 0.5
# The network is too sure of what it has not met, and salience does not depend on what it has met.
_SALIENCE_WEIGHT, _USUAL_SALIENCE, _SALIENCE_RANGE = 2.6, 8.0, (1.8, 20.0)
_COMPACT_PX, _SIZE_POWER = 18.0, 1.5
_MOVING_WEIGHT = 4.4
_MOVING_JITTERS = (3.0, 13.0)  # its travel over its jitter, from no weight to all of it
_TRAVEL_S, _LEAST_JITTER_PX, _MOVING_HITS = 1.5, 0.3, 4
_CLUTTER_SALIENCE, _CLUTTER_HITS, _NEARBY_PX = 6.0, 8, 100.0
_NOISE_DOUBT, _RECURRING_WEIGHT, _RECURRING_HITS = -1.8, 2.8, 4


def standing_logit(trail: Trail, raw: bool) -> float:
    """What the trail is worth if it holds still."""
    seen, (least, most) = trail.candidate, _SALIENCE_RANGE
    salience = seen.salience
    if trail.evidence > 0:  # a large aircraft's own wings and rotors are the clutter around its hot point
        salience *= max(seen.w / _COMPACT_PX, seen.h / _COMPACT_PX, 1) ** _SIZE_POWER
    striking = _SALIENCE_WEIGHT * math.log(min(max(salience, least), most) / _USUAL_SALIENCE)
    if seen.in_noise:  # then it is doubted as noise, and noise does not come back
        striking = max(
            striking, _NOISE_DOUBT + _RECURRING_WEIGHT * min((trail.hits - 1) / _RECURRING_HITS, 1)
        )
    return (_RAW_PRIOR if raw else _VIDEO_PRIOR) + _VERDICT_WEIGHT * trail.evidence + striking


def moving_logit(trail: Trail, trails: Sequence[Trail], camera: Camera, course_body: Floats | None) -> float:
    """For motion that neither its jitter, nor the drift of clutter nearby, nor own flight explains."""
    if trail.hits < _MOVING_HITS or not trail.strayed or not _moving_share(trail, trail.travel):
        return 0.0
    travels = [trail.travel if course_body is None else _less_parallax(trail, camera, course_body)] + [
        trail.travel - other.travel
        for other in trails
        if other.hits >= _CLUTTER_HITS
        and other.candidate.salience < _CLUTTER_SALIENCE
        and 0 < math.hypot(other.x - trail.x, other.y - trail.y) < _NEARBY_PX
    ]
    return _MOVING_WEIGHT * _moving_share(trail, min(travels, key=abs))


def _moving_share(trail: Trail, travel: complex) -> float:
    least, most = _MOVING_JITTERS
    jitters = abs(travel) * min(trail.age_s, _TRAVEL_S) / (trail.jitter_px + _LEAST_JITTER_PX)
    return min(math.log(max(jitters / least, 1)) / math.log(most / least), 1)


def _less_parallax(trail: Trail, camera: Camera, course_body: Floats) -> complex:
    """Whatever stands still streams away from where we fly, at a rate that depends on its unknown range."""
    here = camera.directions_body((trail.x + 0.5, trail.y + 0.5))[0]
    outward = complex(*camera.pixels(here - 0.01 * course_body)[0]) - complex(trail.x + 0.5, trail.y + 0.5)
    if not abs(outward) > 0:
        return trail.travel
    along = trail.travel * abs(outward) / outward
    return along.imag if along.real > 0 else along
