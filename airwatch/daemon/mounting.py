"""Checks across the tables of a configuration: what shares a camera or rides on a gimbal, and what sees the leader."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from airwatch.core.errors import InputError
from airwatch.core.settings.base import SensorSettings
from airwatch.core.settings.camera import CameraSettings
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.core.settings.ins import InsSettings
from airwatch.core.settings.leader import LeaderSettings
from airwatch.core.settings.links import MavlinkSettings, parse_endpoint
from airwatch.drivers.base import is_device

Sensors = dict[str, SensorSettings]


def share_camera(name: str, tables: dict[str, Any], path: Path) -> Any:
    """A table with `source = "sensor:NAME"` takes its lens, mounting and capture from that sensor's."""
    table = tables[name]
    if not isinstance(table, dict) or not str(table.get("source")).startswith("sensor:"):
        return table
    owner = tables.get(table["source"].removeprefix("sensor:"))
    if table.get("kind") != "smoke" or not isinstance(owner, dict) or owner.get("kind") != "visible":
        raise InputError(
            f'{path}: [sensors.{name}] reads {table["source"]}, but only a "smoke" sensor can share a camera, '
            'and only that of a "visible" one.'
        )
    keys = {*CameraSettings.__struct_fields__, "encoding"} - {"source"}
    if repeated := keys & set(table):
        raise InputError(
            f"{path}: [sensors.{name}] shares a camera; set `{min(repeated)}` in its owner's table."
        )
    return table | {key: value for key, value in owner.items() if key in keys}


def reopen_shared_files(sensors: Sensors) -> Sensors:
    """A file can be read twice, and then plays in lockstep like any other."""
    return sensors | {
        name: replace(sensor, source=owner.source)
        for name, sensor in sensors.items()
        if sensor.camera_owner and (owner := sensors[sensor.camera_owner]).path and not is_device(owner.path)
    }


def complete_gimbals(sensors: Sensors, path: Path) -> Sensors:
    gimbals = {name: s for name, s in sensors.items() if isinstance(s, GimbalSettings)}
    for name, sensor in sensors.items():
        if isinstance(sensor, CameraSettings) and sensor.gimbal not in (None, *gimbals):
            known = ", ".join(gimbals) or "none"
            raise InputError(
                f"{path}: [sensors.{name}] has gimbal = {sensor.gimbal!r}; the gimbals are: {known}."
            )
    return sensors | {name: _sharing(name, gimbal, sensors, path) for name, gimbal in gimbals.items()}


def _sharing(name: str, gimbal: GimbalSettings, sensors: Sensors, path: Path) -> GimbalSettings:
    """A MAVLink gimbal shares the link of the sensor that reads the same autopilot, and so its settings."""
    endpoint = parse_endpoint(gimbal.source)
    for other_name, other in sensors.items():
        mavlink = isinstance(other, InsSettings) and other.is_mavlink
        if other_name == name or not (mavlink or other.path or isinstance(other, GimbalSettings)):
            continue
        if parse_endpoint(other.source) != endpoint:
            continue
        if not (isinstance(other, InsSettings) and mavlink and gimbal.protocol == "mavlink"):
            raise InputError(
                f"{path}: {name} and {other_name} cannot share {gimbal.source}; give each its own."
            )
        if gimbal.baud not in (None, other.baud) or gimbal.system_id not in (None, other.system_id):
            raise InputError(
                f"{path}: {name} shares its link with {other_name}; set `baud` and `system_id` there alone."
            )
        gimbal = replace(gimbal, baud=other.baud, system_id=other.system_id)
    return gimbal


def check_shared_output(output: MavlinkSettings, sensors: Sensors, path: Path) -> None:
    assert output.endpoint is not None
    for name, gimbal in sensors.items():
        if not isinstance(gimbal, GimbalSettings):
            continue
        alike = (gimbal.protocol, gimbal.line_baud, gimbal.system_id) == (
            "mavlink",
            output.baud,
            output.system_id,
        )
        if not alike and parse_endpoint(gimbal.source) == parse_endpoint(output.endpoint):
            raise InputError(
                f"{path}: [mavlink] shares its link with {name}; give both one protocol, `baud` and `system_id`."
            )


def complete_leader(leader: LeaderSettings, sensors: Sensors, path: Path) -> LeaderSettings:
    cameras = [name for name, sensor in sensors.items() if sensor.kind == "visible"]
    camera = cameras[0] if leader.camera is None and len(cameras) == 1 else leader.camera
    if camera not in cameras:
        raise InputError(
            f'{path}: [leader] needs `camera` to name a sensor of kind "visible"; '
            f"those are: {', '.join(cameras) or 'none'}."
        )
    if not any(sensor.kind == "ins" for sensor in sensors.values()):
        raise InputError(f'{path}: [leader] needs own attitude and velocity; add a sensor of kind "ins".')
    return replace(leader, camera=camera)
