"""Random sizes and patterns, for drawn scenes."""

import cv2
import numpy as np
from numpy.random import Generator

from airwatch.core.arrays import Array, Floats32


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def fractal(
    shape: tuple[int, ...], rng: Generator, cell_px: float, stretch: float, roughness: float
) -> Floats32:
    """Unit-variance noise with detail at every scale from `cell_px` down."""
    height, width = shape
    field: Array = np.zeros((2, 2), np.float32)
    amplitude = 1.0
    while cell_px >= 1.5:
        size = (int(width / cell_px / stretch) + 2, int(height / cell_px) + 2)
        field = cv2.resize(field, size, interpolation=cv2.INTER_CUBIC)
        field = field + amplitude * rng.standard_normal(field.shape, np.float32)
        cell_px, amplitude = cell_px / 2, amplitude * roughness
    field = cv2.resize(field, (width, height), interpolation=cv2.INTER_CUBIC)
    return np.asarray((field - field.mean()) / field.std(), np.float32)
