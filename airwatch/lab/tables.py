"""CSV tables as people save them, read into typed rows."""

import csv
from pathlib import Path
from typing import TypeVar

import msgspec

from airwatch.core.errors import InputError
from airwatch.core.files import read_text

_Row = TypeVar("_Row", bound=msgspec.Struct)


def read_table(path: Path, row_type: type[_Row]) -> list[_Row]:
    """Rows below the header. Letter case, spacing, title lines and the delimiter do not matter."""
    lines = read_text(path).splitlines()
    required = [field.encode_name for field in msgspec.structs.fields(row_type) if field.required]
    header_line, delimiter, names = _find_header(path, lines, required)
    reader = csv.reader(lines[header_line:], delimiter=delimiter, skipinitialspace=True)
    rows = []
    for cells in reader:
        values = [cell.strip() for cell in cells]
        if not any(values) or values[0].startswith("#") or _names(values) == names:
            continue
        place = f"{path} line {header_line + reader.line_num}"
        if any(values[len(names) :]):
            raise InputError(f"{place} has more cells than the header; write decimals with a point.")
        try:
            record = {name: value for name, value in zip(names, values, strict=False) if value}
            rows.append(msgspec.convert(record, row_type, strict=False))
        except msgspec.ValidationError as error:
            raise InputError(f"{place} cannot be read ({error}); write numbers like 12.5.") from None
    return rows


def _find_header(path: Path, lines: list[str], required: list[str]) -> tuple[int, str, list[str]]:
    for number, line in enumerate(lines[:20]):
        for delimiter in ",;\t|":
            names = _names(next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), []))
            if set(required) <= set(names):
                return number + 1, delimiter, names
    raise InputError(f"{path} has no header line with the columns {', '.join(required)}; add one.")


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lower().replace(" ", "_") for cell in cells]
