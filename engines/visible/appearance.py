"""What an object looks like: the colour of its body, to tell it from others, and a template, to follow it by."""

import math

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.visible.contrast import ColourPyramid

_BODY_PX = (3, 2)  # when the whole object is `_TEMPLATE_PX` wide
_TEMPLATE_PX = 24
_MAX_REACH_PX = 24
_LIKENESS = 0.8
_HUE_GREYS, _SHADE_GREYS, _SHADE_SHARE = 12.0, 14.0, 0.2  # light changes brightness more than colour
_MEMORY = 0.1


def body_colour(pyramid: ColourPyramid, seen: Candidate) -> Floats:
    """At the very centre, where there is no background."""
    return np.array(
        cv2.mean(cut(pyramid, complex(seen.x, seen.y), seen.width_px / _TEMPLATE_PX, _BODY_PX))[:3]
    )


class Paint:
    def __init__(self, colour: Floats) -> None:
        self.colour = colour

    def distance(self, colour: Floats) -> float:
        """In standard deviations, squared."""
        error, grey = colour - self.colour, (colour.sum() + self.colour.sum()) / 6
        shade = error.sum() / 3
        return float(
            (shade / (_SHADE_GREYS + _SHADE_SHARE * grey)) ** 2
            + ((error - shade) ** 2).sum() / 3 / _HUE_GREYS**2
        )

    def learn(self, colour: Floats) -> None:
        self.colour = self.colour + _MEMORY * (colour - self.colour)


class Template:
    """The image tracker: normalised correlation with the object as the detector last saw it."""

    def __init__(self, pyramid: ColourPyramid, seen: Candidate) -> None:
        self._seen, self._scale = seen, max(seen.width_px / _TEMPLATE_PX, 0.5)
        self._size = tuple(
            min(max(round(side / self._scale), 7), 2 * _TEMPLATE_PX) for side in (seen.w, seen.h)
        )
        self._picture = cut(pyramid, complex(seen.x, seen.y), self._scale, self._size)

    def find(
        self, pyramid: ColourPyramid, near: complex, within_px: float, least: float = _LIKENESS
    ) -> Candidate | None:
        likeness, place = self.match(pyramid, near, within_px)
        if likeness < least or self._picture.std(axis=(0, 1)).max() < 1:  # flat matches anything
            return None
        return self._seen._replace(x=place.real, y=place.imag, width_sigma=0.2)

    def match(self, pyramid: ColourPyramid, near: complex, within_px: float) -> tuple[float, complex]:
        """The best correlation, and where it is."""
        reach = min(math.ceil(within_px / self._scale), _MAX_REACH_PX)
        region = cut(pyramid, near, self._scale, tuple(side + 2 * reach for side in self._size))
        _, likeness, _, best = cv2.minMaxLoc(cv2.matchTemplate(region, self._picture, cv2.TM_CCOEFF_NORMED))
        return likeness, near + (complex(*best) - complex(reach, reach)) * self._scale


def cut(pyramid: ColourPyramid, centre: complex, scale: float, size: tuple[int, ...]) -> Array:
    level = min(max(round(math.log2(scale)), 0), len(pyramid) - 1)
    corner = centre - complex(size[0] - 1, size[1] - 1) * scale / 2
    warp = np.array([[scale, 0, corner.real + 0.5], [0, scale, corner.imag + 0.5]]) / 2**level
    warp[:, 2] -= 0.5
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return cv2.warpAffine(pyramid[level], warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
