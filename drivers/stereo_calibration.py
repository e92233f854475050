"""Stereolabs' factory calibration files, and the rectification that they describe."""

import configparser
import math
from pathlib import Path

import cv2
import numpy as np

from airwatch.core.arrays import Array
from airwatch.core.errors import InputError
from airwatch.core.files import read_text
from airwatch.core.ranging import DepthLens

ZED_SIZES = {"2K": (2208, 1242), "FHD": (1920, 1080), "HD": (1280, 720), "VGA": (672, 376)}  # of each eye


def eye_size(resolution: str) -> tuple[int, int]:
    """A ZED's name for a resolution, or one like `640x480`."""
    width, height = ZED_SIZES.get(resolution) or map(int, resolution.split("x"))
    return width, height


class Rectifier:
    """Splits a side-by-side picture into two whose rows correspond."""

    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        name = next((name for name, known in ZED_SIZES.items() if known == size), f"{size[0]}x{size[1]}")
        conf = _Conf(path)
        eyes = [_eye(conf, side, name, size) for side in ("LEFT", "RIGHT")]
        rotation = cv2.Rodrigues(
            np.array([conf.number("STEREO", f"{axis}_{name}", 0) for axis in ("RX", "CV", "RZ")])
        )[0]
        # OpenCV wants the left eye as seen from the right one, or every depth comes out negative.
        shift_m = (
            np.array(
                [[-conf.number("STEREO", "Baseline")], [conf.shift("TY", name)], [conf.shift("TZ", name)]]
            )
            / 1e3
        )
        if not 0.01 <= -shift_m[0, 0] <= 5:
            raise InputError(f"{path} has a Baseline of {-1e3 * shift_m[0, 0]:g}; give it in millimetres.")
        *turns, left, right = cv2.stereoRectify(
            *eyes[0], *eyes[1], size, rotation, shift_m, flags=cv2.CALIB_ZERO_DISPARITY, alpha=0
        )[:4]
        # A distortion model that folds over inside the picture would leave a sliver of the field of view.
        if not 0.5 < left[0, 0] / eyes[0][0][0, 0] < 1.5:
            raise InputError(
                f"The distortion terms in {path} do not hold out to the picture's edge; calibrate again."
            )
        self._maps = [
            cv2.initUndistortRectifyMap(*eye, turn, projection, size, cv2.CV_16SC2)
            for eye, turn, projection in zip(eyes, turns, (left, right), strict=True)
        ]
        self._size, self._path = size, path
        self.lens = DepthLens(
            *map(float, (left[0, 0], left[1, 1], left[0, 2], left[1, 2], -right[0, 3] / right[0, 0]))
        )

    def rectify(self, pair: Array) -> tuple[Array, Array]:
        width, height = self._size
        if pair.shape != (height, 2 * width) or pair.dtype != np.uint8:
            raise InputError(
                f"{self._path} needs 8-bit pairs of {2 * width}x{height}, not {pair.dtype} of "
                f"{pair.shape[1]}x{pair.shape[0]}; check `resolution`."
            )
        left, right = (
            cv2.remap(eye, *maps, cv2.INTER_LINEAR)
            for eye, maps in zip(np.hsplit(pair, 2), self._maps, strict=True)
        )
        return left, right


class _Conf:
    """Real files differ in letter case, and in which terms they leave out."""

    def __init__(self, path: Path) -> None:
        self.path = path
        parser = configparser.ConfigParser(interpolation=None, inline_comment_prefixes=("#", ";"))
        try:
            parser.read_string("\n".join(line.strip() for line in read_text(path).splitlines()))
        except configparser.Error as error:
            line = getattr(error, "lineno", None) or getattr(error, "errors", [("?",)])[0][0]
            raise InputError(
                f"{path} line {line} is malformed or repeated; give the camera's SN<serial>.conf."
            ) from None
        self.sections = {name.strip().upper(): dict(parser[name]) for name in parser.sections()}

    def number(self, section: str, key: str, default: float | None = None) -> float:
        text = self.sections.get(section.upper(), {}).get(key.lower())
        if text is None and default is None:
            raise InputError(
                f"{self.path} has no {key} under [{section}]; give a calibration for this resolution."
            )
        try:
            value = float(text if text is not None else str(default))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise InputError(f"{self.path} has {key} = {text} under [{section}]; write it like 700.25.")
        return value

    def shift(self, axis: str, resolution: str) -> float:
        return self.number("STEREO", f"{axis}_{resolution}", self.number("STEREO", axis, 0))


def _eye(conf: _Conf, side: str, resolution: str, size: tuple[int, int]) -> tuple[Array, Array]:
    section = f"{side}_CAM_{resolution}"
    fx, fy, cx, cy = (conf.number(section, key) for key in ("fx", "fy", "cx", "cy"))
    DepthLens(fx, fy, cx, cy, 0).check_fits(*size, f"[{section}] of {conf.path}")
    # Newer files add a finer, rational model of the same lens.
    terms = f"{side}_DISTO" if f"{side}_DISTO" in conf.sections else section
    distortion = [conf.number(terms, key, 0) for key in ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6")]
    return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]]), np.array(distortion)
