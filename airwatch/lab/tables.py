"""CSV tables as people save them, read into typed rows."""

import csv
import math
import re
from pathlib import Path

import msgspec
from msgspec import inspect

from airwatch.core.errors import InputError
from airwatch.core.files import read_text

_MAX_TITLE_LINES = 20
_DECIMAL_COMMA = re.compile(r"[+-]?\d*,\d+(e[+-]?\d+)?", re.IGNORECASE)
_THOUSANDS_COMMA = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")


def read_table[T: msgspec.Struct](path: Path, row_type: type[T]) -> list[T]:
    """Rows below the header. Letter case, spacing, title lines and the delimiter do not matter."""
    lines = read_text(path).splitlines()
    info = inspect.type_info(row_type)
    assert isinstance(info, inspect.StructType)
    numeric = {field.encode_name for field in info.fields if _is_number(field.type)}
    # Such a field must have a column, but its cell may be empty.
    blank = {
        field.encode_name: None
        for field in info.fields
        if field.required and isinstance(field.type, inspect.UnionType) and field.type.includes_none
    }
    header_line, delimiter, names = _find_header(
        path, lines, [f.encode_name for f in info.fields if f.required]
    )
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True)
    rows = []
    try:
        for cells in reader:
            values = [cell.strip() for cell in cells]
            if not any(values) or values[0].startswith("#") or _names(values) == names:
                continue
            if any(values[len(names) :]):
                raise ValueError("has more cells than the header; write decimals with a point")
            cells_by_name = {name: value for name, value in zip(names, values, strict=False) if value}
            record = {
                name: _number(name, text) if name in numeric else text for name, text in cells_by_name.items()
            }
            rows.append(msgspec.convert(blank | record, row_type, strict=False))
    except (msgspec.ValidationError, csv.Error) as error:
        problem = str(error).replace("$.", "")
        raise InputError(
            f"{path} line {header_line + reader.line_num} is wrong ({problem}); correct it."
        ) from None
    except ValueError as error:
        raise InputError(f"{path} line {header_line + reader.line_num} {error}.") from None
    return rows


def _find_header(path: Path, lines: list[str], required: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:_MAX_TITLE_LINES]):
        for delimiter in ",;\t|":
            names = _names(next(csv.reader([line[:100_000]], delimiter=delimiter, skipinitialspace=True), []))
            if set(required) <= set(names):
                if twice := [name for name in required if names.count(name) > 1]:
                    raise InputError(f"{path} has two columns called {twice[0]}; remove one.")
                return number + 1, delimiter, names
    raise InputError(f"{path} has no header line with the columns {', '.join(required)}; add one.")


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower().replace(" ", "_") for cell in cells]


def _is_number(kind: inspect.Type) -> bool:
    if isinstance(kind, inspect.UnionType):
        return any(map(_is_number, kind.types))
    return isinstance(kind, inspect.IntType | inspect.FloatType)


def _number(name: str, text: str) -> float:
    plain = (
        text.replace(",", ".")
        if _DECIMAL_COMMA.fullmatch(text) and not _THOUSANDS_COMMA.fullmatch(text)
        else text
    )
    try:
        value = float(plain)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"has {name} = {text!r}, which is not clearly a number; write it like 1250.5")
    return value
