"""TOML files read into tables, with errors that name the key."""

import difflib
import re
import tomllib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
from msgspec import inspect

from airwatch.core.errors import InputError
from airwatch.core.files import read_text


def read_toml[T](path: Path, table_type: type[T]) -> T:
    return convert_table(parse_toml(path), table_type, path)


def parse_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}.") from None


def convert_table[T](raw: object, table_type: type[T], path: Path, prefix: str = "") -> T:
    """Check and type the table called `prefix` of the file at `path`."""

    def relative_path(_: type, value: object) -> Path:
        if not isinstance(value, str):
            raise TypeError("Expected a path in quotes")
        return resolve_path(value, path)

    try:
        return msgspec.convert(raw, table_type, dec_hook=relative_path)
    except msgspec.ValidationError as error:
        problem, _, where = str(error).partition(" - at `$")
        key = (prefix + where.rstrip("`")).lstrip(".")
        raise InputError(f"{path}: {_explain(problem, key, table_type)}.") from None


def resolve_path(value: str, config_path: Path) -> Path:
    if "\0" in value:
        raise InputError(f"{config_path}: the path {value!r} holds a NUL; remove it.")
    try:
        return config_path.absolute().parent / Path(value).expanduser()
    except RuntimeError:
        raise InputError(
            f"{config_path}: the ~ of {value} names no user; write ~/ or the whole path."
        ) from None


def _explain(problem: str, key: str, table_type: type) -> str:
    table = f"[{key}]" if key else "the top level"
    if unknown := re.match(r"Object contains unknown field `(.*)`", problem):
        known = [field.name for field in _fields(inspect.type_info(table_type))]
        near = difflib.get_close_matches(
            unknown[1].lower(), [name for name in known if name != unknown[1]], 1
        )
        fix = f"write `{near[0]}` if that is meant" if near else "remove it or move it to its own table"
        return f"{table} has no key `{unknown[1]}`; {fix}"
    if missing := re.match(r"Object missing required field `(.*)`", problem):
        return f"{table} needs the key `{missing[1]}`; add it"
    if problem.startswith("Invalid enum value"):
        choices = [
            repr(value)
            for field in _fields(inspect.type_info(table_type))
            if field.name == key.rpartition(".")[2]
            for member in getattr(field.type, "types", [field.type])  # an optional key is a union
            if isinstance(member, inspect.LiteralType)
            for value in member.values
        ]
        problem = f"{problem.removeprefix('Invalid enum value ')} is not one of {', '.join(choices)}"
    problem = problem.replace(" | null", "")  # TOML has no null
    return f"`{key}` is wrong: {problem[0].lower()}{problem[1:]}" if key else problem


def _fields(info: inspect.Type) -> Iterator[inspect.Field]:
    """The keys of a table and of all tables inside it."""
    if isinstance(info, inspect.UnionType):
        for member in info.types:
            yield from _fields(member)
    elif isinstance(info, inspect.StructType):
        for field in info.fields:
            yield field
            yield from _fields(field.type)
