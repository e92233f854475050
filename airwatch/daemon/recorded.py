"""A configuration as a recording holds it, and as a replay uses it."""

import platform
import re
import tempfile
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from itertools import accumulate
from pathlib import Path
from typing import Any, get_args

import msgspec
from msgspec.structs import asdict, fields, replace

from airwatch.core.errors import InputError
from airwatch.core.passwords import hide_password
from airwatch.core.recording.entries import Flight
from airwatch.core.settings.base import SensorSettings, Table
from airwatch.core.settings.reading import convert_table, parse_toml, resolve_path
from airwatch.daemon.config import Config
from airwatch.daemon.relations import complete_gimbals, complete_leader, follow_owners, share_camera
from airwatch.daemon.sensors import KINDS

MAX_FILES_BYTES = 64_000_000  # of all that is stored; the largest files are then only named

_SAMPLING_S = 3.0  # from a sample's capture until the recorder has it, at the most
# What engines and fusion read. A replay takes no other table from anywhere, so it cannot open an output.
_REPLAYED = ("inference", "tracking", "alerts", "leader", "landing")
_STORED = ("sensors", *_REPLAYED, "record", "mavlink", "gdl90")  # the rest may name keys and tokens
# These shaped the samples before they were recorded.
_CAPTURE_KEYS = ("kind", "source", "control", "offset_s", "size", "crop", "field")
_FILE_KEYS = {
    key.name
    for kind in (*(row.settings for row in KINDS.values()), *(field.type for field in fields(Config)))
    for table in get_args(kind) or [kind]
    if issubclass(table, Table)
    for key in fields(table)
    if Path in (key.type, *get_args(key.type))
}
# What a key takes the place of. A mount file does so of the keys that it holds.
_RIVALS = {"calibration": ["hfov_deg"], "hfov_deg": ["calibration"]}
_RIVALS |= {"terrain": ["ground_msl_m"], "ground_msl_m": ["terrain", "terrain_datum"]}
_SET = Path("--set")
_NOT_STORED = Path("/dev/null/not-stored")  # which nothing can open


def describe_flight(config: Config) -> Flight:
    tables = {name: table for name, table in _tables(config).items() if name in _STORED}
    return Flight(
        version=version("airwatch"),
        machine=platform.machine(),
        run_id="",
        mode="live",
        config=_without_secrets(tables),
        files=_stored_files(config),
        samples_lag_s=_SAMPLING_S + (config.record.alert_margin_s if config.record else 0),
    )


def _stored_files(config: Config) -> dict[str, bytes]:
    sizes = sorted((path.stat().st_size, key, path) for key, path in _paths(config).items() if path.is_file())
    totals = accumulate(size for size, _, _ in sizes)
    return {
        key: p.read_bytes()
        for (_, key, p), total in zip(sizes, totals, strict=True)
        if total <= MAX_FILES_BYTES
    }


def _paths(config: Config) -> dict[str, Path]:
    """What engines and fusion read, by key."""
    tables = {name: t for name, t in asdict(config).items() if isinstance(t, Table) and name in _REPLAYED}
    tables |= {f"sensors.{name}": table for name, table in config.sensors.items()}
    return {
        f"{name}.{key}": value
        for name, table in tables.items()
        for key, value in asdict(table).items()
        if isinstance(value, Path)
    }


def _without_secrets(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _without_secrets(inner) for key, inner in value.items()}
    if isinstance(value, str):
        return (hide_password(value) if "://" in value else value).encode(errors="replace").decode()
    return value


@contextmanager
def flight_config(flight: Flight, origin: Path) -> Iterator[Config]:
    """The flight's settings, without its outputs. Its calibrations and models lie in a temporary folder.

    A recording may come from anyone, so no path in it is followed: a file that it does not hold is not read.
    """
    with tempfile.TemporaryDirectory(prefix="airwatch-") as folder:

        def unpacked(key: str, value: Any) -> Any:
            if value is None or key.rpartition(".")[2] not in _FILE_KEYS:
                return value
            if key not in flight.files:
                return str(_NOT_STORED)
            path = Path(folder, re.sub(r"[^\w.-]", "", key[-100:] + Path(str(value)).suffix[:16]))
            path.write_bytes(flight.files[key])
            return str(path)

        def table(name: str, flown: Any) -> dict[str, Any]:
            values = convert_table(flown, dict[str, Any], origin, name)
            return {key: unpacked(f"{name}.{key}", value) for key, value in values.items()}

        # How models are run is this machine's affair.
        tables = {n: table(n, t) for n in _REPLAYED if n != "inference" and (t := flight.config.get(n))}
        sensors = convert_table(flight.config.get("sensors"), dict[str, Any], origin, "sensors")
        yield _build(tables | {"sensors": {n: table(f"sensors.{n}", t) for n, t in sensors.items()}}, origin)


def check_stored(config: Config, engines: Sequence[str], origin: Path) -> None:
    """Raise if fusion, or the engine of one of these sensors, needs a file that the recording lacks."""
    for key, path in _paths(
        replace(config, sensors={name: config.sensors[name] for name in engines})
    ).items():
        if path == _NOT_STORED and key.rpartition(".")[2] not in _CAPTURE_KEYS:
            raise InputError(f"{origin} does not hold the file of `{key}`; give it with --set {key}=FILE.")


def amend(config: Config, file: Path | None, assignments: Sequence[str]) -> Config:
    """Each table of the file takes the place of the flight's. Each `table.key=value` then changes one key."""
    before = config.sensors
    if file:
        tables, given = _tables(config), parse_toml(file)
        sensors = given.pop("sensors", {})
        if not isinstance(sensors, dict):
            raise InputError(f"{file}: each sensor needs a table, such as [sensors.nose].")
        for name in sensors:
            flown, table = _sensor_table(tables, name), share_camera(name, sensors, file)
            if not isinstance(table, dict) or table.get("kind", flown["kind"]) != flown["kind"]:
                raise InputError(
                    f"{file}: [sensors.{name}] must be a table of kind {flown['kind']!r}, as flown."
                )
            tables["sensors"][name] = table | {key: flown[key] for key in _CAPTURE_KEYS if key in flown}
        config = _build(tables | given, file)
    if assignments:
        tables = _tables(config)
        for assignment in assignments:
            _assign(tables, assignment)
        config = _build(tables, _SET)
    return replace(config, sensors=follow_owners(before, config.sensors))


def _assign(tables: dict[str, Any], assignment: str) -> None:
    place, equals, text = (part.strip() for part in assignment.partition("="))
    match place.split("."):
        case ["sensors", name, key] if equals and key not in _CAPTURE_KEYS:
            table = _sensor_table(tables, name)
        case [name, key] if equals and name in _REPLAYED:
            table = tables[name] = tables.get(name) or {}
        case _:
            raise InputError(
                f"--set {assignment} is no setting that a replay can change; "
                "write it like alerts.reaction_s=3 or sensors.nose.model=new.onnx."
            )
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except (ValueError, RecursionError):  # a shell has taken the quotes off
        value = text
    for rival in parse_toml(resolve_path(str(value), _SET)) if key == "mount" else _RIVALS.get(key, ()):
        table.pop(rival, None)
    table[key] = value


def _sensor_table(tables: dict[str, Any], name: str) -> dict[str, Any]:
    if name not in tables["sensors"]:
        raise InputError(f"The flight had no sensor {name!r}; it had: {', '.join(tables['sensors'])}.")
    table: dict[str, Any] = tables["sensors"][name]
    return table


def _tables(config: Config) -> dict[str, Any]:
    tables: dict[str, Any] = msgspec.to_builtins(config, enc_hook=str)
    return tables


def _build(tables: dict[str, Any], origin: Path) -> Config:
    others = set(Config.__struct_fields__) - set(_REPLAYED)  # a table of no known name is still an error
    wanted = {key: table for key, table in tables.items() if key not in others}
    config, sensors = convert_table(wanted, Config, origin), {}
    for name, table in convert_table(tables.get("sensors"), dict[str, dict[str, Any]], origin).items():
        if not re.fullmatch(r"[\w-]{1,32}", name, re.ASCII):  # rings and files are named after it
            raise InputError(f"{origin} has a sensor called {name!r}, which no flight can; use another copy.")
        if (kind := str(table.get("kind"))) not in KINDS:
            raise InputError(f"{origin} has a sensor of kind {kind!r}; upgrade this airwatch.")
        sensors[name] = convert_table(table, KINDS[kind].settings, origin, f"sensors.{name}")
    sensors = complete_gimbals(sensors, origin)
    return replace(
        config, sensors=sensors, leader=config.leader and complete_leader(config.leader, sensors, origin)
    )


def changed_sensors(flown: Config, config: Config) -> list[str]:
    """Those whose settings differ. A file counts by what it holds, and not by where it lies."""

    def essence(settings: SensorSettings) -> dict[str, Any]:
        values = asdict(settings)
        return values | {k: v.read_bytes() for k, v in values.items() if isinstance(v, Path) and v.is_file()}

    return [name for name, s in config.sensors.items() if essence(s) != essence(flown.sensors[name])]
