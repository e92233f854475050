"""The configuration file. config.toml explains every key."""

import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from airwatch.core.errors import InputError
from airwatch.core.settings.alerts import AlertSettings
from airwatch.core.settings.base import SensorSettings, Table
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.landing import LandingSettings
from airwatch.core.settings.leader import LeaderSettings
from airwatch.core.settings.links import Gdl90Settings, MavlinkSettings
from airwatch.core.settings.publish import PublishSettings
from airwatch.core.settings.reading import convert_table, parse_toml, resolve_path
from airwatch.core.settings.record import RecordSettings
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.core.settings.web import WebSettings
from airwatch.daemon.relations import (
    complete_gimbals,
    complete_leader,
    complete_mavlink,
    reopen_shared_files,
    share_camera,
)
from airwatch.daemon.sensors import KINDS
from airwatch.drivers.base import is_device

MAX_SENSORS = 16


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
    leader = config.leader and complete_leader(config.leader, sensors, path)
    if config.mavlink and "follow" in config.mavlink.send and leader is None:
        raise InputError(f'{path}: [mavlink] sends "follow", which needs a [leader] table.')
    mavlink = config.mavlink and complete_mavlink(config.mavlink, sensors, path)
    return replace(config, sensors=sensors, leader=leader, mavlink=mavlink)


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
