"""What a configuration's tables have to do with each other: shared cameras and links, gimbals, and the leader."""

from pathlib import Path
from typing import Any

from msgspec.structs import replace

from airwatch.core.errors import InputError
from airwatch.core.settings.base import SensorSettings
from airwatch.core.settings.camera import CameraSettings
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.core.settings.ins import InsSettings
from airwatch.core.settings.leader import LeaderSettings
from airwatch.core.settings.links import DEFAULT_BAUD, MavlinkSettings, is_network, parse_endpoint
from airwatch.core.settings.reading import resolve_path
from airwatch.drivers.base import is_device

Sensors = dict[str, SensorSettings]

_CAMERA_KEYS = frozenset({*CameraSettings.__struct_fields__, "encoding"} - {"source"})
_MIN_OUTPUT_BAUD = 57_600  # at their rate limits, the outputs take 4 kB a second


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
    if repeated := _CAMERA_KEYS & set(table):
        raise InputError(
            f"{path}: [sensors.{name}] shares a camera; set `{min(repeated)}` in its owner's table."
        )
    return table | {key: value for key, value in owner.items() if key in _CAMERA_KEYS}


def reopen_shared_files(sensors: Sensors) -> Sensors:
    """A file can be read twice, and then plays in lockstep like any other."""
    return sensors | {
        name: replace(sensor, source=owner.source)
        for name, sensor in sensors.items()
        if sensor.camera_owner and (owner := sensors[sensor.camera_owner]).path and not is_device(owner.path)
    }


def camera_owners(sensors: Sensors) -> dict[str, str]:
    """Whose camera each sharer has, be it a device or a file that both read alike."""
    return {
        name: owner_name
        for name, sensor in sensors.items()
        for owner_name, owner in sensors.items()
        if (sensor.kind, owner.kind) == ("smoke", "visible")
        and (sensor.camera_owner == owner_name or _is_same_camera(sensor, owner))
    }


def follow_owners(before: Sensors, sensors: Sensors) -> Sensors:
    """A camera whose lens or mounting has been changed is still the one that was shared."""
    followers = {}
    for name, owner in camera_owners(before).items():
        camera = _camera_of(sensors[owner])
        if _camera_of(sensors[name]) not in (_camera_of(before[name]), camera):
            raise InputError(
                f"Sensor {name} shares the camera of {owner}; change its lens and mounting there."
            )
        followers[name] = replace(sensors[name], **camera)
    return sensors | followers


def _is_same_camera(one: SensorSettings, other: SensorSettings) -> bool:
    keys = _CAMERA_KEYS - {"calibration"}  # a recording holds a copy of that file for each
    return all(getattr(one, key) == getattr(other, key) for key in ("source", *keys))


def _camera_of(sensor: SensorSettings) -> dict[str, Any]:
    return {key: getattr(sensor, key) for key in _CAMERA_KEYS}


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


def complete_mavlink(output: MavlinkSettings, sensors: Sensors, path: Path) -> MavlinkSettings:
    """An output shares the link of the sensor that reads the same autopilot, and so its settings."""
    poses = [s for s in sensors.values() if isinstance(s, InsSettings)]
    readers = [s for s in poses if s.is_mavlink]
    if output.endpoint is not None:
        endpoint = (
            output.endpoint if is_network(output.endpoint) else str(resolve_path(output.endpoint, path))
        )
        readers = [s for s in readers if parse_endpoint(s.source) == parse_endpoint(endpoint)]
        if any(s.source == endpoint and not s.is_mavlink for s in poses):
            raise InputError(f'{path}: a sensor reads {endpoint} as an SBG; give it protocol = "mavlink".')
    elif len(readers) == 1:
        endpoint = readers[0].source
    else:
        raise InputError(f"{path}: [mavlink] needs the key `endpoint`, unless one sensor reads an autopilot.")
    for sensor in readers:
        if output.baud not in (None, sensor.baud) or output.system_id not in (None, sensor.system_id):
            raise InputError(
                f"{path}: [mavlink] shares {endpoint} with a sensor; set `baud` and `system_id` there alone."
            )
        output = replace(output, baud=sensor.baud, system_id=sensor.system_id)
    output = replace(output, endpoint=endpoint, baud=output.baud or DEFAULT_BAUD)
    _check_shared_output(output, sensors, path)
    if not is_network(endpoint) and (output.baud or 0) < _MIN_OUTPUT_BAUD:
        raise InputError(
            f"{path}: [mavlink] needs at least {_MIN_OUTPUT_BAUD} baud; raise `baud` at both ends."
        )
    return output


def _check_shared_output(output: MavlinkSettings, sensors: Sensors, path: Path) -> None:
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
