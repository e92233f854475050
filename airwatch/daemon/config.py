"""The configuration file. config.toml explains every key."""

import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from airwatch.core.errors import InputError
from airwatch.core.settings.alerts import AlertSettings
from airwatch.core.settings.base import SensorSettings, Table
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.ins import InsSettings
from airwatch.core.settings.landing import LandingSettings
from airwatch.core.settings.leader import LeaderSettings
from airwatch.core.settings.links import (
    DEFAULT_BAUD,
    Gdl90Settings,
    MavlinkSettings,
    is_network,
    parse_endpoint,
)
from airwatch.core.settings.publish import PublishSettings
from airwatch.core.settings.reading import convert_table, parse_toml, resolve_path
from airwatch.core.settings.record import RecordSettings
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.core.settings.web import WebSettings
from airwatch.daemon.mounting import (
    check_shared_output,
    complete_gimbals,
    complete_leader,
    reopen_shared_files,
    share_camera,
)
from airwatch.daemon.sensors import KINDS
from airwatch.drivers.base import is_device

MAX_SENSORS = 16
_MIN_OUTPUT_BAUD = 57_600  # at their rate limits, the outputs take 4 kB a second


class Config(Table, kw_only=True, frozen=True):
    sensors: dict[str, SensorSettings] = {}
    publish: PublishSettings = PublishSettings()
    inference: InferenceSettings = InferenceSettings()
    tracking: TrackingSettings = TrackingSettings()
    alerts: AlertSettings = AlertSettings()
    leader: LeaderSettings | None = None
    landing: LandingSettings = LandingSettings()
    record: RecordSettings | None = None
    web: WebSettings | None = None
    mavlink: MavlinkSettings | None = None
    gdl90: Gdl90Settings | None = None

    @property
    def recorded_sensors(self) -> list[str]:
        """Those that play files, and so show the past."""
        return [name for name, s in self.sensors.items() if s.path and not is_device(s.path)]


def load_config(path: Path) -> Config:
    raw = parse_toml(path)
    tables = raw.pop("sensors", None)
    config = convert_table(raw, Config, path)
    if not isinstance(tables, dict) or not 1 <= len(tables) <= MAX_SENSORS:
        raise InputError(f"{path} must name 1 to {MAX_SENSORS} sensors; add a table such as [sensors.nose].")
    sensors = {name: _sensor(name, share_camera(name, tables, path), path) for name in tables}
    sensors = complete_gimbals(reopen_shared_files(sensors), path)
    config = replace(
        config, sensors=sensors, leader=config.leader and complete_leader(config.leader, sensors, path)
    )
    return replace(config, mavlink=config.mavlink and _complete_mavlink(config.mavlink, config, path))


def _sensor(name: str, table: Any, path: Path) -> SensorSettings:
    if not isinstance(table, dict) or not re.fullmatch(r"[\w-]{1,32}", name, re.ASCII):
        raise InputError(
            f"{path}: each sensor needs a table with a short, plain name, such as [sensors.nose]."
        )
    kind = table.get("kind")
    if not isinstance(kind, str) or kind not in KINDS:
        found = "has no `kind`" if kind is None else f"has kind = {kind!r}"
        raise InputError(f"{path}: [sensors.{name}] {found}; set `kind` to one of {', '.join(KINDS)}.")
    settings = convert_table(table, KINDS[kind].settings, path, f"sensors.{name}")
    return replace(settings, source=str(resolve_path(settings.source, path))) if settings.path else settings


def _complete_mavlink(output: MavlinkSettings, config: Config, path: Path) -> MavlinkSettings:
    """An output shares the link of the sensor that reads the same autopilot, and so its settings."""
    if "follow" in output.send and config.leader is None:
        raise InputError(f'{path}: [mavlink] sends "follow", which needs a [leader] table.')
    poses = [s for s in config.sensors.values() if isinstance(s, InsSettings)]
    sensors = [s for s in poses if s.is_mavlink]
    if output.endpoint is not None:
        endpoint = (
            output.endpoint if is_network(output.endpoint) else str(resolve_path(output.endpoint, path))
        )
        sensors = [s for s in sensors if parse_endpoint(s.source) == parse_endpoint(endpoint)]
        if any(s.source == endpoint and not s.is_mavlink for s in poses):
            raise InputError(f'{path}: a sensor reads {endpoint} as an SBG; give it protocol = "mavlink".')
    elif len(sensors) == 1:
        endpoint = sensors[0].source
    else:
        raise InputError(f"{path}: [mavlink] needs the key `endpoint`, unless one sensor reads an autopilot.")
    for sensor in sensors:
        if output.baud not in (None, sensor.baud) or output.system_id not in (None, sensor.system_id):
            raise InputError(
                f"{path}: [mavlink] shares {endpoint} with a sensor; set `baud` and `system_id` there alone."
            )
        output = replace(output, baud=sensor.baud, system_id=sensor.system_id)
    output = replace(output, endpoint=endpoint, baud=output.baud or DEFAULT_BAUD)
    check_shared_output(output, config.sensors, path)
    if not is_network(endpoint) and (output.baud or 0) < _MIN_OUTPUT_BAUD:
        raise InputError(
            f"{path}: [mavlink] needs at least {_MIN_OUTPUT_BAUD} baud; raise `baud` at both ends."
        )
    return output
