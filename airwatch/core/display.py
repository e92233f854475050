"""Frames made fit for the eye."""

import cv2
import numpy as np

from airwatch.core.arrays import Array


def displayable(image: Array) -> Array:
    """8-bit BGR. Deeper frames are half stretched and half equalised, so that sky and hot ground both show."""
    if image.dtype != np.uint8:
        levels = np.unique(np.nanpercentile(image[::4, ::4], np.linspace(0.1, 99.9, 33)))
        stretched = (levels - levels[0]) / (np.ptp(levels) or 1)
        greys = 127.5 * (stretched + np.linspace(0, 1, len(levels)))
        if image.dtype == np.uint16:  # a table is several times faster
            image = np.interp(np.arange(1 << 16), levels, greys).astype(np.uint8).take(image)
        else:
            image = np.nan_to_num(np.interp(image, levels, greys)).astype(np.uint8)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2BGR) if image.ndim == 2 else image
