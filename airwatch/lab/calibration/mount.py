"""The verdict on a flight: what it measured, what it did not, and what to fly instead."""

import math
from itertools import combinations
from pathlib import Path
from typing import Literal

import numpy as np
from msgspec import Struct

from airwatch.core.arrays import Floats
from airwatch.core.errors import InputError
from airwatch.core.recording.reader import Recording
from airwatch.core.settings.camera import MountFile
from airwatch.core.settings.detector import DetectorSettings
from airwatch.daemon.recorded import flight_config
from airwatch.lab.calibration.boresight import fit_boresight
from airwatch.lab.calibration.flight import MAX_SHIFT_S, Evidence, gather
from airwatch.lab.progress import progress

_WORST_SIGMAS = (0.2, 0.2, 0.2, 0.01)  # degrees, and seconds
_FURTHEST_DEG = 12.0
_WORST_RESIDUAL_DEG = 1.0
_LEAST_FITTED = 0.5  # of the horizons
_DISAGREEING_SIGMAS = 4.0
_LEAST_MOUNT_SIGMA_DEG = 0.1  # no airframe holds its shape better
_NOTABLE_FOCAL_SHARE = 0.01

_FLY = {
    "roll_deg": "fly two full circles, well above flat land or water, with the horizon in view",
    "pitch_deg": "keep three or more ADS-B aircraft in view for 20 s each, best beyond 3 km",
    "yaw_deg": "keep three or more ADS-B aircraft in view for 20 s each, over five minutes or more",
    "latency_s": "rock the wings 15 degrees each way, every few seconds for a minute, with the horizon in view",
}


class Estimate(Struct):
    value: float | None  # None unless the flight measured it
    sigma: float
    flown: float  # as it was configured


class MountReport(Struct, kw_only=True):
    camera: str
    verdict: Literal["good", "partial", "failed"]
    estimates: dict[str, Estimate]
    horizons: int
    horizon_residual_deg: float | None
    aircraft: int
    aircraft_residual_deg: float | None
    advice: list[str]

    def mount(self) -> MountFile:
        values = {key: estimate.value for key, estimate in self.estimates.items()}
        angles = [estimate for key, estimate in self.estimates.items() if key != "latency_s"]
        if all(angle.value is not None for angle in angles):
            values["mount_sigma_deg"] = max(_LEAST_MOUNT_SIGMA_DEG, *(angle.sigma for angle in angles))
        return MountFile(format=1, **values)


def calibrate_mount(path: Path, name: str | None) -> MountReport:
    recording = Recording(path)
    with flight_config(recording.flight, path) as config:
        sensors = config.sensors
    # A smoke sensor finds neither horizons nor aircraft.
    cameras = {sensor: s for sensor, s in sensors.items() if isinstance(s, DetectorSettings)}
    name = next(iter(cameras)) if name is None and len(cameras) == 1 else name
    if name is None or name not in cameras:
        raise InputError(f"Name one camera of {path} with --sensor; it has: {', '.join(cameras) or 'none'}.")
    if cameras[name].gimbal:
        raise InputError(f"Camera {name} rides on a gimbal; only a camera that is fixed can be calibrated.")
    ins_names = [sensor for sensor, settings in sensors.items() if settings.kind == "ins"]
    observed = progress(recording.observations(), "Reading", recording.share_read)
    evidence = gather(((seen.sensor, seen.observation) for seen in observed), name, ins_names)
    report = judge(evidence, name, cameras[name].latency_s)
    if recording.damaged:
        report.advice.append("Part of the recording is damaged, and was passed over.")
        report.verdict = "partial" if report.verdict == "good" else report.verdict
    return report


def judge(evidence: Evidence, name: str, flown_latency_s: float) -> MountReport:
    found = fit_boresight(evidence)
    units = np.array([*[math.degrees(1)] * 3, 1])
    flown = units * (*evidence.camera.mount_rad, flown_latency_s)
    changes, sigmas = units * found.changes[:4], units * found.sigmas[:4]
    residuals_deg = _rms_deg(found.horizon_errors_rad), _rms_deg(found.aircraft_errors_rad)
    lines = len(found.horizon_errors_rad)
    faults = []
    if np.abs(changes[:3]).max() > _FURTHEST_DEG or abs(changes[3]) > MAX_SHIFT_S:
        faults.append(
            f"The camera is over {_FURTHEST_DEG:.0f} degrees or {MAX_SHIFT_S} s from what was configured: "
            "correct that roughly, and fly again."
        )
    elif (
        lines
        and not found.aircraft
        and (
            (residuals_deg[0] or 0) > _WORST_RESIDUAL_DEG
            or lines < _LEAST_FITTED * len(evidence.horizons.t_s)
        )
    ):
        faults.append("The horizon does not follow the INS: check that the mount is rigid, and fly higher.")
    elif (residuals_deg[1] or 0) > _WORST_RESIDUAL_DEG:
        faults.append("The aircraft do not follow the INS: check that the mount is rigid.")
    elif _changes_in_flight(evidence):
        faults.append(
            "Parts of the flight disagree, as if the camera had moved: fix it firmly, and fly again."
        )
    estimates, advice = {}, list(faults)
    for key, before, change, sigma, worst in zip(_FLY, flown, changes, sigmas, _WORST_SIGMAS, strict=True):
        value = before + change if key == "latency_s" else math.remainder(before + change, 360)
        measured = round(float(value), 4) if sigma <= worst and not faults else None
        estimates[key] = Estimate(measured, round(float(sigma), 4), round(float(before), 4))
        if measured is None and not faults:
            advice.append(f"This flight does not show {key.partition('_')[0]}: {_FLY[key]}.")
    if not faults and (residuals_deg[0] or 0) > _WORST_RESIDUAL_DEG:
        advice.append("The horizon fits badly: check that the mount is rigid, or fly over flatter land.")
    latency = estimates["latency_s"]
    if latency.value is not None and latency.value < 0:
        if -latency.value > 2 * latency.sigma:
            advice.append(f"The INS is later than the camera: add {-latency.value} to the INS's `latency_s`.")
        latency.value = 0.0
    if not faults and abs(focal := found.changes[4]) > max(_NOTABLE_FOCAL_SHARE, 3 * found.sigmas[4]):
        advice.append(
            f"The focal length seems {focal:+.1%} from the configured one: calibrate the lens first."
        )
    measured_any = any(estimate.value is not None for estimate in estimates.values())
    return MountReport(
        camera=name,
        verdict="failed" if not measured_any else "partial" if advice else "good",
        estimates=estimates,
        horizons=lines,
        horizon_residual_deg=residuals_deg[0],
        aircraft=found.aircraft,
        aircraft_residual_deg=residuals_deg[1],
        advice=advice,
    )


def _changes_in_flight(evidence: Evidence) -> bool:
    parts = [fit_boresight(part) for part in evidence.parts(3)]
    return any(
        (np.abs(a.changes - b.changes) > _DISAGREEING_SIGMAS * np.hypot(a.sigmas, b.sigmas))[:4].any()
        for a, b in combinations(parts, 2)
    )


def _rms_deg(errors_rad: Floats) -> float | None:
    return round(math.degrees(math.sqrt(np.square(errors_rad).mean())), 4) if len(errors_rad) else None
