"""`airwatch eval landing`: what is detected from afar, and how well the site and its wind are known at 500 m."""

import math
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from airwatch.core.arrays import Array, Floats
from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.geodesy import ecef_from_geodetic, ecef_from_ned
from airwatch.core.geometry import rotation_from_euler, wrap_rad
from airwatch.core.messages import Site
from airwatch.core.messages.base import Box
from airwatch.core.observations.base import Cue
from airwatch.core.observations.smoke import SmokeObservation
from airwatch.core.samples import Sample
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.smoke import SmokeSettings
from airwatch.daemon.sensors import KINDS
from airwatch.fusion.landing.sightings import unit
from airwatch.lab.landing.backgrounds import read_countries
from airwatch.lab.landing.flights import SETUPS, Case, Frame, fly, make_case
from airwatch.lab.progress import progress
from airwatch.lab.scoring import Tally, ratio
from airwatch.sim.approach import ApproachRenderer
from airwatch.sim.landscape import Pictures, drawn_pictures, under_snow
from airwatch.sim.plume import STRONG_WIND_MPS

_BANDS_M = ((1000, 1500), (500, 1000), (1500, 2000), (2000, 2600))
_LEANING_MPS = 1.5  # in less wind than this, its direction is not scored
_SAME_M, _SAME_SIGMAS, _SAME_RAD = 25.0, 5.0, 0.03
_TARGET_M, _TARGET_DEG = 10.0, 20.0
_CHI2_95 = 5.991  # with two degrees of freedom


class Flown(NamedTuple):
    case: Case
    frames: list[Frame]


def evaluate(
    folder: Path | None, count: int, seed: int, settings: SmokeSettings, render: Path | None
) -> dict[str, object]:
    if render and not render.is_dir():
        raise InputError(f"{render} is not a folder; make it first.")
    countries = list(read_countries(folder).values()) if folder else []
    flown = []
    for number in progress(range(count), "Flying"):
        case, rng = make_case(seed, number), np.random.default_rng([seed, number, 2])
        pictures = countries[rng.integers(len(countries))] if countries else drawn_pictures(rng)
        with closing(RenderedEye(case, pictures, settings, render)) as eye:
            flown.append(Flown(case, list(fly(case, eye))))
    return {"backgrounds": "photographs" if folder else "drawn", **score(flown)}


class RenderedEye:
    def __init__(self, case: Case, pictures: Pictures, settings: SmokeSettings, render: Path | None) -> None:
        rng = np.random.default_rng([*case.seed, 3])
        pictures = under_snow(pictures, rng) if case.snow else pictures
        self._case, self._render = case, render
        self._renderer = ApproachRenderer(case.approach, case.camera, pictures, rng)
        self._engine = KINDS["smoke"].make_engine(settings, InferenceSettings())

    def __call__(self, t_ns: int, cue: Cue) -> tuple[SmokeObservation, Box | None]:
        second = t_ns // SECOND
        image, drawn = self._renderer.frame(self._case.approach, second)
        seen = self._engine.observe(Sample(t_ns, image, second), cue)
        assert isinstance(seen, SmokeObservation)
        if self._render and second % 10 == 0:
            _save(image, seen, self._render / f"approach-{self._case.seed[1]:03d}-{second:03d}s.jpg")
        return seen, drawn.box if drawn else None

    def close(self) -> None:
        self._engine.close()


def _save(image: Array, seen: SmokeObservation, path: Path) -> None:
    for plume in seen.plumes:
        x, y, w, h = map(round, plume.box)
        cv2.rectangle(image, (x - 8, y - 8, w + 16, h + 16), (0, 255, 255), 2)
    try:
        path.write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
    except OSError as error:
        raise InputError(f"Cannot write {path} ({error.strerror}); give another folder.") from None


def score(flown: Sequence[Flown]) -> dict[str, object]:
    scores: dict[str, object] = {
        f"approaches_{kind}": sum(f.case.kind == kind for f in flown)
        for kind in ("smoke", "clear", "drifting")
    }
    still = [f for f in flown if f.case.kind != "drifting"]
    for near_m, far_m in _BANDS_M:
        scores |= _detection(still, near_m, far_m, f"{near_m}_to_{min(far_m, 2500)}_m")
    scores |= _detection([f for f in still if f.case.snow], *_BANDS_M[0], "1000_to_1500_m_snow")
    for setup in SETUPS:
        scores |= {f"{setup}_{name}": value for name, value in _sites(flown, setup).items()}
    return scores


def _detection(flown: Sequence[Flown], near_m: float, far_m: float, name: str) -> Mapping[str, object]:
    tally = Tally()
    for frame in (frame for f in flown for frame in f.frames if near_m <= frame.range_m < far_m):
        tally.add(frame.found, [frame.truth] if frame.truth else [])
    return {f"{key}_{name}": tally.scores()[key] for key in ("frames", "precision", "recall")}


def _sites(flown: Sequence[Flown], setup: str) -> Mapping[str, object]:
    false = drifting = 0
    first_m, last = [], []
    for case, frames in flown:
        judged = [[(site, is_grenade(case, site)) for site in f.landings[setup].sites] for f in frames]
        wrong = [(second, site) for second, sites in enumerate(judged) for site, true in sites if not true]
        adrift = {site.id for second, site in wrong if _is_adrift(case, second, site)}
        false, drifting = false + len({site.id for _, site in wrong} - adrift), drifting + bool(adrift)
        first_m += [
            f.range_m for f, sites in zip(frames, judged, strict=True) if any(true for _, true in sites)
        ][:1]
        last += [(case, site) for site, true in judged[-1] if true][:1]
    errors_m = [math.hypot(*error_m(case, site)[:2]) for case, site in last]
    winds = [(case.approach.smoke, site) for case, site in last if case.approach.smoke]
    leaning = [(smoke, site) for smoke, site in winds if smoke.wind_mps >= _LEANING_MPS]
    turns = [
        (abs(wrap_rad(site.wind_from_rad - smoke.towards_rad - math.pi)), site.wind_sigma_rad or 0)
        for smoke, site in leaning
        if site.wind_from_rad is not None
    ]
    turns_deg = [math.degrees(turn_rad) for turn_rad, _ in turns]
    strengths = [(site.wind == "strong") == (s.wind_mps >= STRONG_WIND_MPS) for s, site in winds if site.wind]
    return {
        "false_sites": false,
        "drifting_confirmed": drifting,
        "sites_at_500_m": len(last),
        "confirmed_at_median_m": _quantile(first_m, 0.5),
        "error_median_m": _quantile(errors_m, 0.5),
        "error_worst_m": _quantile(errors_m, 1),
        "within_10_m": sum(error <= _TARGET_M for error in errors_m),
        "within_95_percent_ellipse": ratio(
            sum(squared_sigmas(*pair) <= _CHI2_95 for pair in last), len(last)
        ),
        "winds": len(leaning),
        "winds_given": len(turns),
        "wind_error_median_deg": _quantile(turns_deg, 0.5),
        "wind_error_worst_deg": _quantile(turns_deg, 1),
        "winds_within_20_deg": sum(turn_deg <= _TARGET_DEG for turn_deg in turns_deg),
        "winds_within_2_sigma": sum(turn_rad <= 2 * sigma_rad for turn_rad, sigma_rad in turns),
        "strengths_given": len(strengths),
        "strengths_right": sum(strengths),
    }


def is_grenade(case: Case, site: Site) -> bool:
    """A site that is further off than its own uncertainty admits counts as false."""
    near = math.hypot(*error_m(case, site)[:2]) < _SAME_M or squared_sigmas(case, site) < _SAME_SIGMAS**2
    return case.kind == "smoke" and near


def _is_adrift(case: Case, second: int, site: Site) -> bool:
    """Whether it was seen just now, in the direction of smoke that drifts."""
    own_m = case.approach.flight(second).position_ned_m
    sights = unit(np.array([error_m(case, site), case.approach.source_ned_m(second)]) - own_m)
    return case.kind == "drifting" and site.age_s < 1.5 and math.dist(*sights) < _SAME_RAD


def error_m(case: Case, site: Site) -> Floats:
    """North, east and down from the grenade."""
    origin = case.approach.world.origin
    assert site.alt_ellipsoid_m is not None
    apart_m = ecef_from_geodetic(site.lat_deg, site.lon_deg, site.alt_ellipsoid_m) - ecef_from_geodetic(
        *origin
    )
    return np.asarray(apart_m @ ecef_from_ned(*origin[:2]))


def squared_sigmas(case: Case, site: Site) -> float:
    """The error over the ground, by the site's own ellipse. An honest one gives 2 on average."""
    return float(
        (
            ((error_m(case, site) @ rotation_from_euler(0, 0, site.ellipse_rad))[:2] / site.ellipse_m) ** 2
        ).sum()
    )


def _quantile(values: Sequence[float], share: float) -> float | None:
    return round(float(np.quantile(values, share)), 1) if values else None
