"""What a recording holds. A change that an earlier file cannot follow needs a new format and a migration."""

import pkgutil
import zlib
from collections.abc import Callable, Iterator
from functools import cache, reduce
from importlib import import_module
from operator import or_
from typing import Annotated, Any, NamedTuple

from msgspec import Meta, Struct, msgpack
from msgspec.structs import replace

from airwatch.core import observations
from airwatch.core.encoding import to_msgpack
from airwatch.core.messages import Message, Mode, SensorHealth
from airwatch.core.messages.commands import AnyCommand
from airwatch.core.observations.base import Observation
from airwatch.core.recording.samples import StoredSample

RECORDING_FORMAT = 2
PROFILE = "airwatch"

# The channels. Those that end in a slash go on with a sensor's name, or a topic.
FLIGHT, STEPS, CHECKSUMS, COMMANDS = "flight", "steps", "checksums", "commands"
OBSERVATIONS, PUBLISHED, SAMPLES = "observations/", "published/", "samples/"


class Flight(Struct, kw_only=True, frozen=True):
    """The first message."""

    version: str  # of airwatch
    machine: str  # its processor's architecture
    run_id: str
    mode: Mode
    config: dict[str, Any]  # every table but [publish] and [web], with the defaults filled in
    files: dict[str, bytes] = {}  # what its keys name, by key: `sensors.nose.calibration`
    samples_lag_s: Annotated[float, Meta(ge=0, le=120)] = 0.0  # how far behind its time a sample may be filed


# In each of these, `now_ns` is the time on fusion's clock.


class Observed(NamedTuple):
    now_ns: int
    sensor: str
    observation: Observation


class Stepped(NamedTuple):
    """A tick of fusion's clock. Given the sensors' health, it took a snapshot."""

    now_ns: int
    sensors: list[SensorHealth] | None


class Checked(NamedTuple):
    """The checksum of what the last step published."""

    now_ns: int
    checksum: int


class Commanded(NamedTuple):
    now_ns: int
    command: AnyCommand


class Published(NamedTuple):
    now_ns: int
    message: Message


class Sampled(NamedTuple):
    now_ns: int  # of capture
    sensor: str
    stored: StoredSample


Entry = Observed | Stepped | Checked | Commanded | Published | Sampled


def checksum(messages: list[Message]) -> int:
    """Leaves out what tells a replay from its flight."""
    return zlib.crc32(to_msgpack([replace(message, run_id="", mode="live", seq=0) for message in messages]))


@cache
def observation_decoder() -> Callable[[bytes], Observation]:
    """For every observation that `core.observations` defines. Its class's name is its tag in the file."""
    for module in pkgutil.iter_modules(observations.__path__):
        import_module(f"{observations.__name__}.{module.name}")
    kinds = [kind for kind in _family(Observation) if kind.__module__.startswith(observations.__name__)]
    return msgpack.Decoder(reduce(or_, kinds)).decode


def _family(kind: type) -> Iterator[type]:
    yield kind
    children: list[type] = kind.__subclasses__()
    for child in children:
        yield from _family(child)
