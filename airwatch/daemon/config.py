"""The configuration file. config.toml explains every key."""

import re
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from airwatch.core.errors import InputError
from airwatch.core.settings.alerts import AlertSettings
from airwatch.core.settings.base import SensorSettings, Table
from airwatch.core.settings.inference import InferenceSettings
from airwatch.core.settings.publish import PublishSettings
from airwatch.core.settings.reading import convert_table, parse_toml, resolve_path
from airwatch.core.settings.tracking import TrackingSettings
from airwatch.daemon.sensors import KINDS

MAX_SENSORS = 16


class Config(Table, kw_only=True, frozen=True):
    sensors: dict[str, SensorSettings] = {}
    publish: PublishSettings = PublishSettings()
    inference: InferenceSettings = InferenceSettings()
    tracking: TrackingSettings = TrackingSettings()
    alerts: AlertSettings = AlertSettings()


def load_config(path: Path) -> Config:
    raw = parse_toml(path)
    tables = raw.pop("sensors", None)
    config = convert_table(raw, Config, path)
    if not isinstance(tables, dict) or not 1 <= len(tables) <= MAX_SENSORS:
        raise InputError(f"{path} must name 1 to {MAX_SENSORS} sensors; add a table such as [sensors.nose].")
    return replace(config, sensors={name: _sensor(name, table, path) for name, table in tables.items()})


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
