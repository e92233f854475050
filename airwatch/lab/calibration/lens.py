"""A lens's focal length, centre and distortion from views of a board, and whether those views were enough."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple

import cv2
import numpy as np
from msgspec import Struct

from airwatch.core.arrays import Array, Floats, Floats32
from airwatch.core.camera import Calibration
from airwatch.lab.calibration.boards import Board

_LEAST_VIEWS, _MOST_VIEWS = 8, 40
_NEW_VIEW_SHARE = 0.01  # of the diagonal; a board that has moved less is the same view
_LEAST_TILT_DEG = 15.0
_LEAST_COVERAGE, _GOOD_COVERAGE = 0.3, 0.5
_WORST_FOCAL_SHARE = 0.01
_WORST_RESIDUAL_PX, _WORST_RESIDUAL_SHARE = 0.6, 1 / 1500  # of the diagonal, for large pictures
_WORST_ROUND_TRIP_PX = 0.5

# From the simplest. A term that the views do not need only bends the corners of the picture.
_MODELS = (
    (1, cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K2 | cv2.CALIB_FIX_K3),
    (2, cv2.CALIB_ZERO_TANGENT_DIST | cv2.CALIB_FIX_K3),
    (3, cv2.CALIB_ZERO_TANGENT_DIST),
    (4, cv2.CALIB_FIX_K3),
    (5, 0),
)


class LensReport(Struct, kw_only=True):
    verdict: Literal["good", "partial", "failed"]
    pictures: int
    found: int  # pictures in which the board was
    views: int = 0  # distinct ones that were fitted
    residual_px: float | None = None
    coverage: float | None = None
    hfov_deg: float | None = None
    focal_sigma_px: float | None = None
    centre_sigma_px: float | None = None
    calibration: Calibration | None = None  # None if it failed
    advice: list[str]


class _Fit(NamedTuple):
    residual_px: float
    calibration: Calibration
    sigmas: Floats  # of fx, fy, cx and cy
    normals: Array  # of the board in each view
    errors_px: Array


def calibrate_lens(pictures: Iterable[Array], board: Board) -> LensReport:
    """The pictures are grey, and of one size."""
    count, found, size = 0, list[Floats32](), (0, 0)
    for picture in pictures:
        count, size = count + 1, picture.shape[::-1]
        if (points := board.find(picture)) is not None:
            found.append(points)
    report = LensReport(verdict="failed", pictures=count, found=len(found), advice=[])
    if not found:
        counted = (
            "inner corners, one fewer each way than squares" if board.pattern == "chessboard" else "circles"
        )
        report.advice.append(
            f"No picture shows a whole {board.columns}x{board.rows} board: check --pattern, and count {counted}."
        )
        return report
    views = _distinct(found, _NEW_VIEW_SHARE * math.hypot(*size))
    fit = _fit(views, board, size, _MODELS[-1][1])
    if fit:  # without the blurred views, and those whose points were misread
        views = [
            v for v, error in zip(views, fit.errors_px, strict=True) if error < 2.5 * np.median(fit.errors_px)
        ]
    report.views = len(views)
    if len(views) < _LEAST_VIEWS:
        report.advice.append(f"Only {len(views)} views differ: give {_LEAST_VIEWS} or more, and best 20.")
    elif fit := _simplest_fit(views, board, size):
        _judge(fit, views, report)
    else:
        report.advice.append(
            "No lens fits these views out to the corners: tilt the board, and hold it in each."
        )
    return report


def _distinct(found: list[Floats32], least_px: float) -> list[Floats32]:
    """Each next view is the one that is least like those before it."""
    points, views = np.array(found), list[Floats32]()
    gaps_px = np.full(len(points), np.inf)
    while len(views) < _MOST_VIEWS and gaps_px.max() > least_px:
        views.append(view := points[gaps_px.argmax()])
        for order in (view, view[::-1]):  # a board may be read from either end
            gaps_px = np.minimum(gaps_px, np.linalg.norm(points - order, axis=2).mean(axis=1))
    return views


def _simplest_fit(views: list[Floats32], board: Board, size: tuple[int, ...]) -> _Fit | None:
    """By the Bayesian information criterion, of those that can be undone all over the picture."""
    count = 2 * len(views) * len(views[0])
    scored = [
        (2 * count * math.log(fit.residual_px + 1e-9) + 2 * terms * math.log(count), terms, fit)
        for terms, flags in _MODELS
        if (fit := _fit(views, board, size, flags)) and _round_trip_px(fit.calibration) < _WORST_ROUND_TRIP_PX
    ]
    return min(scored)[2] if scored else None


def _fit(views: list[Floats32], board: Board, size: tuple[int, ...], flags: int) -> _Fit | None:
    stop = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 100, 1e-10)
    try:
        residual_px, matrix, distortion, turns, _, sigmas, _, errors_px = cv2.calibrateCameraExtended(
            [board.points()] * len(views), views, size, np.eye(3), np.zeros(5), flags=flags, criteria=stop
        )
    except cv2.error:
        return None
    (fx, _, cx), (_, fy, cy), _ = matrix.round(3).tolist()
    if not (min(fx, fy) > 0 and 0 < cx < size[0] and 0 < cy < size[1] and np.isfinite(sigmas).all()):
        return None
    terms = tuple(distortion.ravel()[:5].round(6).tolist())
    calibration = Calibration(
        format=1, width=size[0], height=size[1], fx=fx, fy=fy, cx=cx, cy=cy, distortion=terms
    )
    normals = np.array([cv2.Rodrigues(turn)[0][:, 2] for turn in turns])
    return _Fit(residual_px, calibration, np.asarray(sigmas.ravel()[:4], float), normals, errors_px.ravel())


def _round_trip_px(calibration: Calibration) -> float:
    camera = calibration.camera()
    pixels = np.indices((5, 5)).reshape(2, -1).T / 4 * (camera.width, camera.height)
    return float(np.abs(camera.pixels(camera.directions_body(pixels)) - pixels).max())


def _judge(fit: _Fit, views: list[Floats32], report: LensReport) -> None:
    camera = fit.calibration.camera()
    left, right = camera.directions_body([(0, camera.cy), (camera.width, camera.cy)])
    coverage = cv2.contourArea(cv2.convexHull(np.concatenate(views))) / (camera.width * camera.height)
    tilt_deg = math.degrees(math.acos(min(np.abs(fit.normals @ fit.normals.T).min(), 1)))
    report.residual_px, report.coverage = round(fit.residual_px, 3), round(coverage, 2)
    report.hfov_deg = round(math.degrees(math.acos(left @ right)), 2)
    report.focal_sigma_px, report.centre_sigma_px = fit.sigmas.reshape(2, 2).max(axis=1).round(2).tolist()
    worst_px = max(_WORST_RESIDUAL_PX, _WORST_RESIDUAL_SHARE * math.hypot(camera.width, camera.height))
    if fit.residual_px > worst_px:
        report.advice.append(
            "The points fit badly: use a flat board, held still and in focus, and no fisheye."
        )
    if tilt_deg < _LEAST_TILT_DEG or fit.sigmas[0] > _WORST_FOCAL_SHARE * camera.fx:
        report.advice.append(
            "The focal length is uncertain: fill more of the picture, tilted 30 degrees each way."
        )
    usable = not report.advice and coverage >= _LEAST_COVERAGE
    if coverage < _GOOD_COVERAGE:
        report.advice.append(
            f"The views cover {coverage:.0%} of the picture: hold the board in each corner too."
        )
    if usable:
        report.verdict, report.calibration = "partial" if report.advice else "good", fit.calibration
