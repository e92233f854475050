"""What commands print, and the options that they share."""

import sys
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Annotated

import msgspec
from cyclopts import Parameter, validators

from airwatch.core.encoding import to_json
from airwatch.core.messages import Message

if TYPE_CHECKING:
    from airwatch.core.observations.base import Observation

Json = Annotated[bool, Parameter(negative="", help="Print one JSON object a line.")]
Flag = Annotated[bool, Parameter(negative="")]
Several = Parameter(consume_multiple=True, negative="")  # an option that takes all the words after it
Seed = Annotated[int, Parameter(validator=validators.Number(gte=0))]
Effort = Annotated[float, Parameter(validator=validators.Number(gt=0, lte=100))]
TrainingEffort = Annotated[float, Parameter(validator=validators.Number(gt=0, lte=10))]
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


def print_frame(
    path: object, frame: int, seen: "Observation", found: Sequence[object], words: list[str], json: bool
) -> None:
    """One line of `detect`. Each detection is in `found` for JSON, and in `words` for people."""
    if json:
        state = {"state": seen.state, "reason": seen.reason}
        print_json({"input": file_name(path), "frame": frame, **state, "detections": found})
    else:
        fault = [f"{seen.state}, {seen.reason}"] * (seen.state != "ok")
        print(printable(f"{path} {frame}: {'; '.join(words + fault) or 'nothing'}"))


def print_scores(scores: Mapping[str, object], json: bool) -> None:
    if json:
        print_json(scores)
    else:
        width = max(map(len, scores))
        print(
            "\n".join(printable(f"{name:{width}}  {'-' if v is None else v}") for name, v in scores.items())
        )
