"""A simulated calibration flight, with an INS that wanders and transponders that are late and a little out."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property

import cv2
import msgspec
import numpy as np

from airwatch.core.camera import Camera
from airwatch.core.geometry import direction_from_angles, euler_from_rotation, rotation_from_vector
from airwatch.core.messages.detections import Detection
from airwatch.core.observations.adsb import AdsbObservation, AdsbReport, Position, Velocity
from airwatch.core.observations.base import PoseObservation
from airwatch.core.observations.camera import CameraObservation, Horizon, View
from airwatch.sim import squitters
from airwatch.sim.ellipse import encode_epoch
from airwatch.sim.thermal import ThermalRenderer
from airwatch.sim.world import Aircraft, Flight, World

HFOV_DEG = 32
INS_SIGMA_DEG = np.array([0.05, 0.05, 0.1])


def camera_at(mount_deg, size=(320, 256), hfov_deg=HFOV_DEG, sigma_deg=0.5):
    mount = {"mount_rad": tuple(np.radians(mount_deg).tolist()), "mount_sigma_rad": math.radians(sigma_deg)}
    return msgspec.structs.replace(Camera.from_hfov(*size, hfov_deg), **mount)


@dataclass
class Sortie:
    """A multirotor turns on the spot as it drifts north, rocking. Aircraft cross its view in turn."""

    seed: int = 0
    seconds: float = 120
    mount_deg: tuple = (1.2, -1.0, 1.25)  # the truth
    latency_s: float = 0.04
    flown_deg: tuple = (0, 0, 0)  # what was configured
    flown_latency_s: float = 0.0
    circles: float = 1
    rocking: float = 1
    aircraft: int = 8
    rate_hz: float = 10
    true_hfov_deg: float = HFOV_DEG
    land: object = field(default=lambda heading_rad, t_s: (0, 0))  # its slope and height, in degrees
    land_sigma_deg: float = 0.33
    specks: int = 0  # false detections in each frame
    liars: int = 0  # aircraft that report a place beside their own
    lie_deg: float = 1.5
    gnss_heights: bool = True
    barometer: bool = True
    vibration_rad: float = 1e-4  # between the camera and the INS
    knock: tuple = (math.inf, (0, 0, 0))  # when the mount moves, and by how many degrees

    def __post_init__(self):
        self.rng = rng = np.random.default_rng(self.seed)
        self._phases = rng.uniform(0, math.tau, 4)
        self._wander = rng.normal(size=(int(self.seconds / 30) + 3, 3)) * np.radians(INS_SIGMA_DEG)
        self.traffic, self.claims = [], []
        for index in range(self.aircraft):
            t_s = (index + 0.5) * self.seconds / self.aircraft
            range_m, span_m, speed_mps = (
                (rng.uniform(2500, 4500), 12, 55) if index % 2 else (rng.uniform(5e3, 9e3), 35, 110)
            )
            azimuth = self._heading(t_s) + math.radians(self.mount_deg[2])
            elevation = math.radians(rng.uniform(4, 9))
            place = self.flight(t_s).position_ned_m + range_m * direction_from_angles(azimuth, elevation)
            velocity = speed_mps * direction_from_angles(rng.uniform(0, math.tau), rng.uniform(-0.03, 0.03))
            true = Aircraft(
                tuple(place - t_s * velocity),
                tuple(velocity.tolist()),
                span_m,
                0x4B1000 + index,
                f"CAL{index}",
            )
            error_m = rng.normal(0, (8, 8, 10)) - rng.uniform(0, 0.6) * velocity
            error_m += (
                (index < self.liars)
                * math.radians(self.lie_deg)
                * range_m
                * direction_from_angles(azimuth + math.pi / 2, 0)
            )
            self.traffic.append(true)
            self.claims.append(replace(true, start_ned_m=tuple(true.start_ned_m + error_m)))
        self.world = World(self.flight, lambda _: self.traffic)

    def _heading(self, t_s):
        return self._phases[3] + math.tau * self.circles * t_s / self.seconds

    def flight(self, t_s):
        sway = (
            self.rocking * np.radians([15, 3, 6]) * np.sin(t_s * np.array([1.3, 0.9, 0.6]) + self._phases[:3])
        )
        euler = sway[0], sway[1] + math.radians(2), math.remainder(sway[2] + self._heading(t_s), math.tau)
        return Flight(np.array([8 * t_s, 0, -120.0]), np.array([8.0, 0, 0]), euler)

    def ins(self, t_s):
        knots = np.arange(len(self._wander)) * 30 - 11
        error = [np.interp(t_s, knots, axis) for axis in self._wander.T] + self.rng.normal(
            0, self.vibration_rad, 3
        )
        roll, pitch, yaw = euler_from_rotation(rotation_from_vector(error) @ self.flight(t_s).ned_from_body)
        tilt_sigma, _, yaw_sigma = np.radians(INS_SIGMA_DEG).tolist()
        state = self.world.ownship(t_s)
        return msgspec.structs.replace(
            state,
            roll_rad=roll,
            pitch_rad=pitch,
            yaw_rad=yaw,
            tilt_sigma_rad=tilt_sigma,
            yaw_sigma_rad=yaw_sigma,
            alt_pressure_m=state.alt_pressure_m if self.barometer else None,
        )

    def observations(self):
        """What the engines would give, with no pictures drawn: rows of sensor and observation."""
        for step in range(int(self.seconds * self.rate_hz)):
            t_s = step / self.rate_hz
            pose = self.ins(t_s)
            yield "ins", PoseObservation(t_ns=pose.t_ns, pose=pose)
            if step % round(self.rate_hz / 2) == 0:
                yield (
                    "radio",
                    AdsbObservation(t_ns=pose.t_ns, reports=[self._report(a, t_s) for a in self.claims]),
                )
            yield "nose", self._frame(step, t_s - self.flown_latency_s, t_s - self.latency_s)

    def _report(self, aircraft, t_s):
        lat_deg, lon_deg, alt_m = self.world.geodetic(
            aircraft.position_ned_m(t_s) + self.rng.normal(0, 1.5, 3)
        )
        t_ns, (north, east, down), alt_m = (
            round(t_s * 1e9),
            aircraft.velocity_ned_mps,
            alt_m // 7.62 * 7.62 + 3.8,
        )
        return AdsbReport(
            t_ns=t_ns,
            address=f"{aircraft.icao:06X}",
            position=Position(t_ns=t_ns, lat_deg=lat_deg, lon_deg=lon_deg, sigma_m=12),
            velocity=Velocity(t_ns=t_ns, north_mps=north, east_mps=east, down_mps=down, sigma_mps=1),
            alt_pressure_m=alt_m + self.world.pressure_offset_m,
            alt_ellipsoid_m=alt_m if self.gnss_heights else None,
        )

    @cached_property
    def _cameras(self):
        mounts = self.mount_deg, np.add(self.mount_deg, self.knock[1])
        return camera_at(self.flown_deg), *(camera_at(m, hfov_deg=self.true_hfov_deg) for m in mounts)

    def _frame(self, step, stamp_s, t_s):
        flown, true = self._cameras[0], self._cameras[1 + (t_s > self.knock[0])]
        flight, size = self.flight(t_s), (true.width, true.height)
        ned = flight.ned_from_body
        offsets = [aircraft.position_ned_m(t_s) - flight.position_ned_m for aircraft in self.traffic]
        pixels = true.pixels(np.reshape(offsets, (-1, 3)) @ ned) + self.rng.normal(0, 0.3, (len(offsets), 2))
        stuck = [(100, 60)] * bool(self.specks)
        pixels = np.vstack([pixels, *stuck, self.rng.random((self.specks, 2)) * size])
        detections = [
            Detection(
                box=(0, 0, 1, 1),
                label="unknown",
                score=1,
                direction_body=tuple(ray),
                sigma_rad=1e-3,
                size_rad=0,
            )
            for ray in flown.directions_body(pixels[((pixels > 0) & (pixels < size)).all(axis=1)]).tolist()
        ]
        horizon, (north, east, _) = None, ned @ true.body_from_camera[:, 0]
        if land := self.land(heading := math.atan2(east, north), t_s):
            slope, height = np.radians(np.add(land, self.rng.normal(0, 0.08, 2)))
            down = np.array([0, 0, 1]) + height * direction_from_angles(heading, 0)
            down = (
                (down + slope * direction_from_angles(heading + math.pi / 2, 0)) @ ned @ true.body_from_camera
            )
            forward, right, down = (flown.body_from_camera @ (down * (true.fx / flown.fx, 1, 1))).tolist()
            angles = {
                "roll_rad": math.atan2(right, down),
                "pitch_rad": math.atan2(-forward, math.hypot(right, down)),
            }
            horizon = Horizon(
                slope=0, intercept=0, confidence=1, sigma_rad=math.radians(self.land_sigma_deg), **angles
            )
        view = View(camera=flown, searched=["1"], range_m=5000)
        return CameraObservation(
            t_ns=round(stamp_s * 1e9), frame=step, view=view, detections=detections, horizon=horizon
        )

    def write(self, folder, size=(320, 256)):
        """Rendered pictures, sbgECom and squitters, and a configuration that plays and records them."""
        renderer = ThermalRenderer(camera_at(self.mount_deg, size), self.seed)
        (folder / "frames").mkdir()
        for step in range(int(self.seconds * self.rate_hz)):
            t_s = step / self.rate_hz - self.latency_s
            frame = renderer.frame(self.flight(t_s), self.traffic, t_s)
            cv2.imwrite(str(folder / "frames" / f"{step}.pgm"), frame)
        epochs = (encode_epoch(self.ins(step / 25)) for step in range(int(self.seconds * 25)))
        (folder / "ins.sbg").write_bytes(b"".join(epochs))
        lines = []
        for slot in range(int(self.seconds * 2)):
            for index, aircraft in enumerate(self.claims):
                t_s, icao, offset_m = slot / 2 + index / 100, aircraft.icao, self.world.pressure_offset_m
                lat_deg, lon_deg, alt_m = self.world.geodetic(aircraft.position_ned_m(t_s))
                frames = (
                    squitters.airborne_position(icao, lat_deg, lon_deg, alt_m + offset_m, slot % 2),
                    squitters.airborne_velocity(icao, aircraft.velocity_ned_mps, -offset_m),
                    squitters.operational_status(icao),
                )
                lines += [
                    f"@{round((1 + t_s + k / 1e3) * 12e6):012X}{f.hex()};\n" for k, f in enumerate(frames)
                ]
        (folder / "adsb.avr").write_text("".join(lines))
        roll, pitch, yaw = self.flown_deg
        (folder / "config.toml").write_text(
            f'[sensors.ins]\nkind = "ins"\nsource = "ins.sbg"\n[sensors.radio]\nkind = "adsb"\nsource = "adsb.avr"\n'
            f'[record]\ndir = "flights"\nmin_free_mb = 0\nalert_mb_per_s = 0\n'
            f'[publish]\nbind = "ipc://{folder}/pub"\ncommand_bind = "ipc://{folder}/cmd"\n'
            f'[sensors.nose]\nkind = "thermal"\nsource = "frames"\nhfov_deg = {HFOV_DEG}\nrate_hz = {self.rate_hz}\n'
            f"roll_deg = {roll}\npitch_deg = {pitch}\nyaw_deg = {yaw}\nlatency_s = {self.flown_latency_s}\n"
        )
        return folder / "config.toml"
