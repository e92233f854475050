"""The child process that holds the ZED SDK. `zed` starts it, and describes what the two say to each other."""

import ctypes
import os
import signal
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from airwatch.core.errors import AirwatchError, DeviceError
from airwatch.core.ranging import DepthLens, new_depth_sample
from airwatch.core.ring import RingWriter

_PR_SET_PDEATHSIG = 1
_RESOLUTIONS = {"2K": "HD2K", "FHD": "HD1080", "HD": "HD720", "VGA": "VGA"}
_MAX_DEPTH_M = 40.0
_TOO_NEAR_M = 0.05  # for the SDK's -inf. As no measurement, whatever covers the lens would pass for open sky


def main(ring_name: str, source: str, resolution: str, depth_mode: str, rate_hz: str) -> None:
    # A hung SDK runs no Python, so the kernel must end it if the daemon dies.
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    say = partial(print, file=os.fdopen(os.dup(1), "w"), flush=True)
    os.dup2(2, 1)  # the SDK prints too
    try:
        import pyzed.sl as sl
    except ImportError:
        return say(
            "The ZED SDK's pyzed.sl is missing; install it with the SDK's get_python_api.py, never from PyPI."
        )
    camera = sl.Camera()
    try:
        status = camera.open(_parameters(sl, source, resolution, depth_mode, float(rate_hz)))
        if status != sl.ERROR_CODE.SUCCESS:
            raise DeviceError(f"The ZED SDK cannot open {source} ({status}); check it with ZED_Diagnostic.")
        _serve(sl, camera, ring_name, say)
    except AirwatchError as error:
        say(error)
    finally:
        camera.close()
    return None


def _parameters(sl: Any, source: str, resolution: str, depth_mode: str, rate_hz: float) -> Any:
    parameters = sl.InitParameters()
    parameters.coordinate_units = sl.UNIT.METER  # the default is millimetres
    parameters.coordinate_system = sl.COORDINATE_SYSTEM.IMAGE
    parameters.depth_mode = getattr(sl.DEPTH_MODE, depth_mode)
    parameters.depth_maximum_distance = _MAX_DEPTH_M
    parameters.depth_stabilization = 0  # smoothing over time would erase a small, fast drone
    parameters.async_grab_camera_recovery = True  # or an unplugged camera blocks `grab`
    scheme, _, serial = source.partition(":")
    if scheme != "zed":
        parameters.set_from_svo_file(source)
        return parameters
    parameters.camera_resolution = getattr(sl.RESOLUTION, _RESOLUTIONS[resolution])
    parameters.camera_fps = max(round(rate_hz), 15)  # the SDK takes the nearest that the camera has
    if serial:
        parameters.set_from_serial_number(int(serial))
    return parameters


def _serve(sl: Any, camera: Any, ring_name: str, say: Callable[[object], None]) -> None:
    calibration = camera.get_camera_information().camera_configuration.calibration_parameters
    eye, runtime, measure = calibration.left_cam, sl.RuntimeParameters(), sl.Mat()
    lens = DepthLens(eye.fx, eye.fy, eye.cx, eye.cy, calibration.get_camera_baseline())
    data, depth_m = new_depth_sample(eye.image_size.height, eye.image_size.width, lens)
    with RingWriter(ring_name, slot_bytes=data.nbytes, slots=2) as ring:
        say("open")
        for _ in sys.stdin:
            while (status := camera.grab(runtime)) == getattr(sl.ERROR_CODE, "CORRUPTED_FRAME", None):
                pass  # a run of these is silence, which the daemon reports
            if status == sl.ERROR_CODE.END_OF_SVOFILE_REACHED:
                return say("end")
            if status == sl.ERROR_CODE.SUCCESS:
                status = camera.retrieve_measure(measure, sl.MEASURE.DEPTH)
            if status != sl.ERROR_CODE.SUCCESS:
                raise DeviceError(f"The ZED gave no depth ({status}); check its cable and power.")
            depth_m[...] = measure.get_data()
            depth_m[depth_m == np.inf] = np.nan  # too far
            depth_m[depth_m == -np.inf] = _TOO_NEAR_M
            ring.write(camera.get_timestamp(sl.TIME_REFERENCE.IMAGE).get_nanoseconds(), data)
            say("frame")
    return None


if __name__ == "__main__":
    main(*sys.argv[1:])
