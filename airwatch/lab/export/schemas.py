"""Structs as JSON, under schemas that are plain enough for Foxglove and Lichtblick.

Lichtblick knows no references, unions, nulls, maps or arrays of arrays. So what is unknown is left out,
a map becomes a list of names and values, and a matrix is given row after row.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from msgspec import inspect

_SCALARS = {inspect.BoolType: "boolean", inspect.IntType: "integer", inspect.StrType: "string"}


class Form(NamedTuple):
    schema: dict[str, Any]
    convert: Callable[[Any], Any]  # gives None for what JSON cannot hold


def form_of(kind: type) -> Form:
    return _form(inspect.type_info(kind))


def _form(kind: inspect.Type) -> Form:
    match kind:
        case inspect.StructType(fields=fields):
            return _object({field.name: _form(field.type) for field in fields}, getattr)
        case inspect.UnionType(types=types):
            return _form(next(member for member in types if not isinstance(member, inspect.NoneType)))
        case inspect.ListType(item_type=item) | inspect.VarTupleType(item_type=item):
            return _array(_form(item))
        case inspect.TupleType(item_types=items):
            return _array(_form(items[0]))
        case inspect.DictType(value_type=value):
            pair = _object({"name": _form(inspect.StrType()), "value": _form(value)}, dict.get)
            schema, convert = _array(pair)
            return Form(schema, lambda items: convert({"name": k, "value": v} for k, v in items.items()))
        case inspect.LiteralType(values=values):
            return Form({"type": "string" if isinstance(values[0], str) else "integer"}, lambda value: value)
        case inspect.BytesType():
            return Form({"type": "string", "contentEncoding": "base64"}, lambda value: value)
        case inspect.FloatType():
            return Form({"type": "number"}, lambda value: value if math.isfinite(value) else None)
    return Form({"type": _SCALARS[type(kind)]}, lambda value: value)


def _object(fields: dict[str, Form], get: Callable[[Any, str], Any]) -> Form:
    def convert(whole: Any) -> dict[str, Any]:
        return {
            name: plain
            for name, form in fields.items()
            if (value := get(whole, name)) is not None and (plain := form.convert(value)) is not None
        }

    return Form({"type": "object", "properties": {n: form.schema for n, form in fields.items()}}, convert)


def _array(item: Form) -> Form:
    nested = item.schema["type"] == "array"

    def convert(items: Any) -> list[Any] | None:
        values = [item.convert(value) for value in items]
        return None if None in values else [v for row in values for v in row] if nested else values

    return Form(item.schema if nested else {"type": "array", "items": item.schema}, convert)
