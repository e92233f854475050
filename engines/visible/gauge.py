"""The close look at a leader: a network that reads its contour at twice the detector's resolution."""

import math

import cv2
import numpy as np

from airwatch.core.arrays import Floats32
from airwatch.engines.backends import Model
from airwatch.engines.imaging.candidates import CLASSES, Candidate
from airwatch.engines.visible.appearance import cut
from airwatch.engines.visible.contrast import ColourPyramid

VIEW_PX = 64
VIEW_SHAPE = (4, VIEW_PX, VIEW_PX)
SPAN_PX = 44.0  # how wide the object is expected to be in the view
SHIFT_UNIT_PX = 8.0
LOG_SIGMA_OFFSET = -3.0

_FLAT_GREYS, _FAINT_GREYS = 4.0, 2.0
_MIRRORED = np.array([1, -1, 1, 1, 1, 1, 1])
_MOST_GAUGED = 6  # of the detector's candidates, which come best first
_LEAST_WIDTH_PX = 14.0
_SETTLED_SHIFT, _SETTLED_ZOOM = 0.08, 0.12  # a view that was further out than this is cut again
_WHOLE_OVER_PART = 1.9  # against the ground, the detector often has only the body, or one rotor
_SAME_WIDTHS, _PART_WIDTHS = 0.25, 0.6
_BIRD = CLASSES.index("bird")

# In log odds, on the detector's scale. In clutter this network may see a drone, but not where it ends.
_EAGERNESS, _USUAL_SIGMA, _VAGUENESS = 2.5, 0.08, 40.0
_ABSENT, _WORTH_A_LOOK, _USUAL_DETECTION = -1.5, 0.5, 4.0


def examine(
    pyramid: ColourPyramid, candidates: list[Candidate], expected: list[Candidate], model: Model
) -> list[Candidate]:
    """What the lock goes by: whatever is `expected` and still there, and the candidates, read closely.

    Birds and specks stay as the detector saw them, since this network has met none.
    """
    found: list[Candidate] = []
    for guess in filter(_can_gauge, expected):
        _add(found, _settled(pyramid, guess, model))
    for n, seen in enumerate(candidates):
        same = [k for k, other in enumerate(found) if _is_same(seen, other)]
        if same:
            agreed = found[same[0]].logit + max(seen.logit - _USUAL_DETECTION, 0)
            found[same[0]] = found[same[0]]._replace(logit=agreed, class_shares=seen.class_shares)
        elif not _can_gauge(seen):
            found.append(seen)
        elif n < _MOST_GAUGED and seen.logit > _WORTH_A_LOOK:
            guesses = seen, seen._replace(width_px=_WHOLE_OVER_PART * seen.width_px)
            best = max((_settled(pyramid, guess, model) for guess in guesses), key=lambda c: c.logit)
            _add(found, best._replace(logit=best.logit + seen.logit - _USUAL_DETECTION))
    return [seen for seen in found if not any(_is_part(seen, other) for other in found)]


def _can_gauge(seen: Candidate) -> bool:
    return bool(seen.width_px >= _LEAST_WIDTH_PX and seen.class_shares[_BIRD] < 0.5)


def _add(found: list[Candidate], seen: Candidate) -> None:
    if seen.logit > _ABSENT and not any(_is_same(seen, other) for other in found):
        found.append(seen)


def _is_same(one: Candidate, other: Candidate) -> bool:
    narrow_px, wide_px = sorted((one.width_px, other.width_px))
    return math.dist(one[:2], other[:2]) < _SAME_WIDTHS * wide_px and narrow_px > _PART_WIDTHS * wide_px


def _is_part(seen: Candidate, whole: Candidate) -> bool:
    smaller = seen.width_px <= _PART_WIDTHS * whole.width_px
    return smaller and whole.logit > min(seen.logit, _USUAL_DETECTION) and covers(whole, seen)


def covers(whole: Candidate, seen: Candidate) -> bool:
    return abs(seen.x - whole.x) < whole.w / 2 and abs(seen.y - whole.y) < whole.h / 2


def _settled(pyramid: ColourPyramid, guess: Candidate, model: Model) -> Candidate:
    seen = _gauge(pyramid, guess, model)
    shift, zoom = math.dist(seen[:2], guess[:2]) / guess.width_px, math.log(seen.width_px / guess.width_px)
    again = (shift > _SETTLED_SHIFT or abs(zoom) > _SETTLED_ZOOM) and seen.logit > 3 * _ABSENT
    return _gauge(pyramid, seen, model) if again else seen


def cut_view(pyramid: ColourPyramid, centre: complex, width_px: float) -> Floats32:
    """Between -1 and 1, planes last: three of colour, and one of fine detail, in which faint rotors show."""
    patch = cut(pyramid, centre, width_px / SPAN_PX, (VIEW_PX, VIEW_PX)).astype(np.float32)
    grey = cv2.cvtColor(patch, cv2.COLOR_BGR2GRAY)
    colour, detail = cv2.subtract(patch, np.array(cv2.mean(patch))), grey - cv2.blur(grey, (5, 5))
    sizes, detail_sizes = np.abs(colour), np.abs(detail)
    colour = colour / (sizes + (_FLAT_GREYS + sum(cv2.mean(sizes))))
    detail = detail / (detail_sizes + (_FAINT_GREYS + cv2.mean(detail_sizes)[0]))
    return np.asarray(cv2.merge([colour, detail]), np.float32)


def _gauge(pyramid: ColourPyramid, guess: Candidate, model: Model) -> Candidate:
    """What is there, if it has about the guess's place and width. Only the class is kept from the guess."""
    view = cut_view(pyramid, complex(guess.x, guess.y), guess.width_px).transpose(2, 0, 1)[None]
    plain, mirrored = (model.run(planes.copy())[0][0] for planes in (view, view[..., ::-1]))
    logit, right, down, *logs, log_sigma = ((plain + _MIRRORED * mirrored) / 2).tolist()
    unit_px = SHIFT_UNIT_PX * guess.width_px / SPAN_PX
    x, y = guess.x + right * unit_px, guess.y + down * unit_px
    w, h, width_px = (guess.width_px * math.exp(min(max(log, -3), 1)) for log in logs)
    sigma = math.exp(min(max(log_sigma + LOG_SIGMA_OFFSET, -4.5), 0))
    logit -= _EAGERNESS + _VAGUENESS * (sigma - _USUAL_SIGMA)
    return guess._replace(
        x=x, y=y, w=w, h=h, logit=logit, peak_px=(x, y), width_px=width_px, width_sigma=sigma
    )
