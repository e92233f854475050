"""Taking long edges out of a picture's fine detail, so that a point beside the horizon stands alone.

The horizon is hundreds of times stronger than a distant aircraft, but it is the same a few pixels further
along, and the aircraft is not. This holds at any bank, and for the edges of clouds and for contrails too.
"""

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats32, kernel

CELL_LEVELS = 2  # an edge's direction is read this many pyramid levels up
MARGIN_PX = 12  # how far beyond the picture `detail` must reach

_CELL_PX = 1 << CELL_LEVELS
_STEP_PX = 5  # samples lie one and two steps along the edge, on each side
_MIN_STRAIGHTNESS = 0.85  # 1 where all gradients nearby are parallel
_MIN_EDGE_SIGMA = 3.0


def without_edges(detail: Floats32, coarse: Floats32, noise: float) -> Floats32:
    """A copy of the padded `detail`, less whatever continues along an edge of the `coarse` picture."""
    across, down = (
        cv2.Sobel(coarse, -1, dx, 1 - dx, ksize=1, borderType=cv2.BORDER_REPLICATE) for dx in (1, 0)
    )
    xx, yy, xy = (cv2.blur(a * b, (3, 3)) for a, b in ((across, across), (down, down), (across, down)))
    out = detail.copy()
    _subtract(detail, xx, yy, xy, np.float32(_MIN_EDGE_SIGMA * noise), out)
    return out


@kernel
def _subtract(detail: Floats32, xx: Array, yy: Array, xy: Array, least: np.float32, out: Floats32) -> None:
    pad, last = MARGIN_PX, _CELL_PX - 1
    bottom, right = detail.shape[0] - pad, detail.shape[1] - pad
    pixels, stride, unsigned = (
        detail.ravel(),
        detail.shape[1],
        np.uint64,
    )  # else each index is tested for a sign
    for row in range(xx.shape[0]):
        top = pad + row * _CELL_PX
        for column in range(xx.shape[1]):
            left = pad + column * _CELL_PX
            strength = max(
                max(abs(detail[top, left]), abs(detail[top + last, left + last])),
                max(abs(detail[top + 1, left + last]), abs(detail[top + 2, left])),
            )
            lean, skew = xx[row, column] - yy[row, column], 2 * xy[row, column]
            size = np.sqrt(lean * lean + skew * skew)
            if strength < least or size <= _MIN_STRAIGHTNESS * (xx[row, column] + yy[row, column]):
                continue
            # Whole pixels along the nearer axis, so that each sample lies between only two.
            flat = lean < 0
            slope = np.float32(-skew / (size + abs(lean)))
            near, far = np.float32(_STEP_PX) * slope, np.float32(2 * _STEP_PX) * slope
            n, f = int(np.floor(near)), int(np.floor(far))
            near, far = near - np.float32(n), far - np.float32(f)
            ux, uy = int(not flat), int(flat)
            fx, fy = 2 * _STEP_PX * uy + f * ux, 2 * _STEP_PX * ux + f * uy
            along, across = (1, stride) if flat else (stride, 1)
            one, two = _STEP_PX * along + n * across, 2 * _STEP_PX * along + f * across
            # At the picture's rim, the edge is read on one side only.
            ahead = pad <= top + fy < bottom - last and pad <= left + fx < right - last
            behind = pad <= top - fy < bottom - last and pad <= left - fx < right - last
            for y in range(top, min(top + _CELL_PX, bottom)):
                for x in range(left, min(left + _CELL_PX, right)):
                    at = y * stride + x
                    a, b = pixels[unsigned(at + one)], pixels[unsigned(at - one)]
                    c, d = pixels[unsigned(at + two)], pixels[unsigned(at - two)]
                    a += near * (pixels[unsigned(at + one + across)] - a)
                    b += near * (pixels[unsigned(at - one - across)] - b)
                    c += far * (pixels[unsigned(at + two + across)] - c)
                    d += far * (pixels[unsigned(at - two - across)] - d)
                    if not ahead:
                        a, c = b, d
                    elif not behind:
                        b, d = a, c
                    # The median of the four, which a point at one of them does not move.
                    out[y, x] -= np.float32(0.5) * (max(min(a, b), min(c, d)) + min(max(a, b), max(c, d)))
