"""Writes the tables of docs/wire.md from the message types: `make docs`."""

import ast
import inspect
import itertools
import re
from pathlib import Path

import msgspec
from msgspec import inspect as types

from airwatch.core.messages import TOPICS, Message

PAGE = Path(__file__).parents[1] / "docs" / "wire.md"
MARK = "<!-- Everything below is written by `make docs`. -->\n"


def field_texts(kind):
    body = ast.parse(inspect.getsource(kind)).body[0].body
    return {
        field.target.id: " ".join(text.value.value.split())
        for field, text in itertools.pairwise(body)
        if isinstance(field, ast.AnnAssign) and isinstance(text, ast.Expr)
    }


def type_name(info, found):
    """How a type looks in MessagePack. The maps that it mentions are added to `found`."""
    match info:
        case types.StructType(cls=kind):
            found += [kind] * (kind not in found)
            return f"[{kind.__name__}](#{kind.__name__.lower()})"
        case types.UnionType():
            return " or ".join(type_name(member, found) for member in info.types)
        case types.LiteralType():
            return ", ".join(f"`{value}`" for value in info.values)
        case types.ListType() | types.VarTupleType():
            return f"list of {type_name(info.item_type, found)}"
        case types.TupleType():
            return f"{len(info.item_types)} x {type_name(info.item_types[0], found)}"
        case types.DictType():
            return f"map of {type_name(info.value_type, found)}"
    return {"None": "null", "Str": "text"}.get(name := type(info).__name__.removesuffix("Type"), name.lower())


def render():
    kinds, parts = [Message, *TOPICS.values()], [PAGE.read_text().partition(MARK)[0] + MARK]
    for kind in kinds:
        title = f"Topic `{kind.topic}`" if hasattr(kind, "topic") else kind.__name__
        texts, inherited = field_texts(kind), Message.__struct_fields__ if hasattr(kind, "topic") else ()
        rows = [
            f"| `{field.name}` | {type_name(types.type_info(field.type), kinds)} | {texts[field.name]} |\n"
            for field in msgspec.structs.fields(kind)
            if field.name not in inherited
        ]
        summary = re.sub(r"\n +", "\n", inspect.getdoc(kind))
        parts.append(f"## {title}\n\n{summary}\n\n| Field | Type | Meaning |\n|---|---|---|\n{''.join(rows)}")
    return "\n".join(parts)


if __name__ == "__main__":
    PAGE.write_text(render())
