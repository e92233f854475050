"""What commands print, and the options that they share."""

import sys
from collections.abc import Mapping
from typing import Annotated

import msgspec
from cyclopts import Parameter

from airwatch.core.encoding import to_json
from airwatch.core.messages import Message

Json = Annotated[bool, Parameter(negative="", help="Print one JSON object a line.")]
Connect = Annotated[
    str, Parameter(env_var="AIRWATCH_ENDPOINT", help="The address at which the daemon publishes.")
]


def printable(text: str) -> str:
    """Outside text, made unable to move a terminal's cursor."""
    return "".join(character if character.isprintable() else "?" for character in text)


def file_name(path: object) -> str:
    """A path as JSON can hold it, whatever bytes it is made of."""
    return str(path).encode(errors="replace").decode()


def print_json(value: object) -> None:
    sys.stdout.buffer.write(to_json(value) + b"\n")
    sys.stdout.buffer.flush()


def print_message(message: Message) -> None:
    print_json({"topic": message.topic, **msgspec.structs.asdict(message)})


def print_scores(scores: Mapping[str, object], json: bool) -> None:
    if json:
        print_json(scores)
    else:
        width = max(map(len, scores))
        print(
            "\n".join(printable(f"{name:{width}}  {'-' if v is None else v}") for name, v in scores.items())
        )
