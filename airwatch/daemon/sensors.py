"""The table of sensor kinds. A new kind is one driver, perhaps one engine, and one row here.

Each row imports what it needs only when it is used: a radio alone should not load a network.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from airwatch.core.settings.adsb import AdsbSettings
from airwatch.core.settings.base import SensorSettings
from airwatch.core.settings.depth import DepthSettings, LidarSettings
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.ins import InsSettings
from airwatch.core.settings.smoke import SmokeSettings
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.core.settings.visible import VisibleSettings
from airwatch.drivers.base import Source
from airwatch.engines.base import Engine


class Kind(NamedTuple):
    settings: type[SensorSettings]
    open_source: Callable[[Any], Source]
    make_engine: Callable[[Any, InferenceSettings], Engine]
    slots: int  # of its ring
    newest_only: bool  # a late engine skips to the newest sample, instead of reading in order


def _camera(settings: ThermalSettings | VisibleSettings) -> Source:
    from airwatch.drivers.camera import open_camera

    return open_camera(settings)


def _smoke_camera(settings: SmokeSettings) -> Source:
    from airwatch.drivers.paced import paced

    return paced(_camera(settings.capture), settings.search_hz)


def _radio(settings: AdsbSettings) -> Source:
    from airwatch.drivers.radio import open_radio

    return open_radio(settings)


def _ins(settings: InsSettings) -> Source:
    from airwatch.drivers.ins import open_ins

    return open_ins(settings)


def _depth_camera(settings: DepthSettings) -> Source:
    from airwatch.drivers.depth import open_depth

    return open_depth(settings)


def _lidar(settings: LidarSettings) -> Source:
    from airwatch.drivers.lidar import open_lidar

    return open_lidar(settings)


def _thermal_engine(settings: ThermalSettings, inference: InferenceSettings) -> Engine:
    from airwatch.engines.thermal.engine import ThermalEngine

    return ThermalEngine(settings, inference)


def _visible_engine(settings: VisibleSettings, inference: InferenceSettings) -> Engine:
    from airwatch.engines.visible.engine import VisibleEngine

    return VisibleEngine(settings, inference)


def _smoke_engine(settings: SmokeSettings, inference: InferenceSettings) -> Engine:
    from airwatch.engines.smoke.engine import SmokeEngine

    return SmokeEngine(settings, inference)


def _adsb_engine(settings: AdsbSettings, _: InferenceSettings) -> Engine:
    from airwatch.engines.adsb.engine import AdsbEngine

    return AdsbEngine(settings)


def _depth_engine(settings: DepthSettings, inference: InferenceSettings) -> Engine:
    from airwatch.engines.depth.engine import DepthEngine

    return DepthEngine(settings, inference)


def _lidar_engine(settings: LidarSettings, inference: InferenceSettings) -> Engine:
    from airwatch.engines.depth.engine import LidarEngine

    return LidarEngine(settings, inference)


def _gimbal(settings: GimbalSettings) -> Source:
    from airwatch.drivers.gimbal import open_gimbal

    return open_gimbal(settings)


def _gimbal_engine(settings: GimbalSettings, _: InferenceSettings) -> Engine:
    from airwatch.engines.gimbal import GimbalEngine

    return GimbalEngine(settings)


def _pose_engine(settings: InsSettings, _: InferenceSettings) -> Engine:
    from airwatch.engines.pose import PoseEngine

    return PoseEngine(settings)


KINDS = {
    "thermal": Kind(ThermalSettings, _camera, _thermal_engine, slots=4, newest_only=True),
    "visible": Kind(VisibleSettings, _camera, _visible_engine, slots=3, newest_only=True),
    "smoke": Kind(SmokeSettings, _smoke_camera, _smoke_engine, slots=3, newest_only=True),
    "adsb": Kind(AdsbSettings, _radio, _adsb_engine, slots=32, newest_only=False),
    "depth": Kind(DepthSettings, _depth_camera, _depth_engine, slots=3, newest_only=True),
    "lidar": Kind(LidarSettings, _lidar, _lidar_engine, slots=3, newest_only=True),
    "ins": Kind(InsSettings, _ins, _pose_engine, slots=256, newest_only=False),
    "gimbal": Kind(GimbalSettings, _gimbal, _gimbal_engine, slots=128, newest_only=False),
}
