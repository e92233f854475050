"""A stand-in for the ZED SDK's `pyzed.sl`, with its defaults and habits. `ZED_FAULT` makes it misbehave."""

import ctypes
import enum
import os
import time
from types import SimpleNamespace

import numpy as np

UNIT = enum.Enum("UNIT", {"MILLIMETER": 1000, "METER": 1})
COORDINATE_SYSTEM = enum.Enum("COORDINATE_SYSTEM", "IMAGE")
DEPTH_MODE = enum.Enum("DEPTH_MODE", "NONE PERFORMANCE QUALITY ULTRA NEURAL_LIGHT NEURAL NEURAL_PLUS")
RESOLUTION = enum.Enum(
    "RESOLUTION", {"HD2K": (2208, 1242), "HD1080": (1920, 1080), "HD720": (1280, 720), "VGA": (672, 376)}
)
MEASURE = enum.Enum("MEASURE", "DEPTH")
TIME_REFERENCE = enum.Enum("TIME_REFERENCE", "IMAGE")
ERROR_CODE = enum.Enum(
    "ERROR_CODE", "SUCCESS CORRUPTED_FRAME CAMERA_REBOOTING CAMERA_NOT_DETECTED END_OF_SVOFILE_REACHED"
)

FAULT = os.environ.get("ZED_FAULT")


class InitParameters:
    __slots__ = [
        "_svo",
        "async_grab_camera_recovery",
        "camera_fps",
        "camera_resolution",
        "coordinate_system",
        "coordinate_units",
        "depth_maximum_distance",
        "depth_mode",
        "depth_stabilization",
    ]

    def __init__(self):
        self.coordinate_units, self.camera_resolution, self._svo = UNIT.MILLIMETER, RESOLUTION.VGA, None

    def set_from_svo_file(self, svo_input_filename):
        self._svo = svo_input_filename

    def set_from_serial_number(self, serial_number):
        assert isinstance(serial_number, int)


class RuntimeParameters:
    pass


class Mat:
    def get_data(self):
        return self._memory  # a view, which the next frame overwrites


class Camera:
    def open(self, parameters):
        print("[ZED][INFO] Logging level INFO", flush=True)
        self._parameters, self._frame = parameters, 0
        self._scale, (self._width, self._height) = (
            parameters.coordinate_units.value,
            parameters.camera_resolution.value,
        )
        self._memory = np.empty((self._height, self._width), np.float32)
        return ERROR_CODE.CAMERA_NOT_DETECTED if FAULT == "absent" else ERROR_CODE.SUCCESS

    def get_camera_information(self):
        size = SimpleNamespace(width=self._width, height=self._height)
        eye = SimpleNamespace(fx=350.0, fy=351.0, cx=self._width / 2, cy=self._height / 2, image_size=size)
        calibration = SimpleNamespace(left_cam=eye, get_camera_baseline=lambda: 0.12 * self._scale)
        return SimpleNamespace(camera_configuration=SimpleNamespace(calibration_parameters=calibration))

    def grab(self, runtime):
        self._frame += 1
        if self._frame == 2:
            return ERROR_CODE.CORRUPTED_FRAME
        if self._frame == 5 and FAULT == "hang":
            ctypes.PyDLL(None).sleep(600)  # holding the GIL
        if self._frame == 5 and FAULT == "crash":
            os.kill(os.getpid(), 9)
        if self._frame == 5 and FAULT == "unplug":
            return ERROR_CODE.CAMERA_REBOOTING
        if self._parameters._svo:
            return ERROR_CODE.SUCCESS if self._frame <= 6 else ERROR_CODE.END_OF_SVOFILE_REACHED
        time.sleep(1 / self._parameters.camera_fps)
        return ERROR_CODE.SUCCESS

    def retrieve_measure(self, mat, measure):
        self._memory[:] = (self._frame % 10) * self._scale
        self._memory[0, :3] = np.nan, np.inf, -np.inf
        mat._memory = self._memory
        return ERROR_CODE.SUCCESS

    def get_timestamp(self, reference):
        t_ns = (
            1_700_000_000 * 10**9 + self._frame * 10**8
            if self._parameters._svo
            else time.time_ns() - 30_000_000
        )
        return SimpleNamespace(get_nanoseconds=lambda: t_ns)

    def close(self):
        pass
