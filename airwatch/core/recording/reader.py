"""Reading a recording, whole, cut short or damaged."""

import heapq
import struct
from collections import deque
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import BinaryIO, NamedTuple

import zstandard
from mcap import records
from mcap.exceptions import McapError
from mcap.stream_reader import StreamReader, breakup_chunk
from mcap.writer import MCAP0_MAGIC
from msgspec import DecodeError, msgpack

from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.files import check_readable
from airwatch.core.messages import TOPICS, Message, SensorHealth
from airwatch.core.messages.commands import AnyCommand
from airwatch.core.recording import entries as kinds
from airwatch.core.recording.entries import Entry, Flight, Observed, Published, Sampled
from airwatch.core.recording.samples import StoredSample

_MAX_CHUNK_BYTES = 256 << 20
_MAX_READ_AHEAD_BYTES = 512 << 20
_UNREADABLE = (McapError, zstandard.ZstdError, struct.error, ValueError, OverflowError, MemoryError)


class _Raw(NamedTuple):
    topic: str
    now_ns: int
    data: bytes


class Recording:
    """Each method reads the file anew, from its start. What cannot be read is passed over, and noted here."""

    def __init__(self, path: Path) -> None:
        check_readable(path)
        self.path = path
        self.damaged = False  # some of it could not be read, and not because its writer was stopped
        self.missing = 0  # entries that were lost or damaged, in the last reading
        self._read_bytes = 0
        with path.open("rb") as file:
            self._check_format(file)
            file.seek(-len(MCAP0_MAGIC), 2)
            self.cut = file.read() != MCAP0_MAGIC  # as by a kill or a power cut
        first = next(self._raw(), None)
        if first is None or first.topic != kinds.FLIGHT:
            raise InputError(f"{path} is cut short or damaged before its first entry; use another copy.")
        self.start_ns = first.now_ns
        try:
            self.flight = msgpack.decode(first.data, type=Flight)
        except (DecodeError, UnicodeDecodeError) as error:
            raise self._not_understood(first, error) from None

    def observations(self, sensor: str | None = None) -> Iterator[Observed]:
        """Of one sensor or of all, in the order in which they reached fusion."""
        return (entry for entry in self._only(kinds.OBSERVATIONS, sensor) if isinstance(entry, Observed))

    def samples(self, sensor: str | None = None) -> Iterator[Sampled]:
        return (entry for entry in self._only(kinds.SAMPLES, sensor) if isinstance(entry, Sampled))

    def published[T: Message](self, kind: type[T]) -> Iterator[T]:
        for entry in self._only(kinds.PUBLISHED, kind.topic):
            if isinstance(entry, Published) and isinstance(entry.message, kind):
                yield entry.message

    def entries(self) -> Iterator[Entry]:
        """Everything in fusion's order, with each sample moved up to the time of its capture."""
        lag_ns, held_bytes = round(self.flight.samples_lag_s * SECOND), 0
        ahead = deque[_Raw]()
        samples: list[tuple[int, int, _Raw]] = []

        def oldest() -> _Raw:
            if samples and (not ahead or samples[0][0] <= ahead[0].now_ns):
                return heapq.heappop(samples)[2]
            return ahead.popleft()

        for count, raw in enumerate(self._raw()):
            if raw.topic.startswith(kinds.SAMPLES):
                heapq.heappush(samples, (raw.now_ns, count, raw))
            elif raw.topic != kinds.FLIGHT:
                ahead.append(raw)
            else:
                continue
            held_bytes += len(raw.data)
            while held_bytes > _MAX_READ_AHEAD_BYTES or (ahead and ahead[-1][1] - ahead[0][1] > lag_ns):
                held_bytes -= len((due := oldest()).data)
                yield self._decode(due)
        while ahead or samples:
            yield self._decode(oldest())

    def share_read(self) -> float:
        """How far through the file the last reading has come."""
        return self._read_bytes / self.path.stat().st_size

    def check_whole(self) -> None:
        """Call it after reading, when all that could be read has been put to use."""
        if self.damaged:
            raise InputError(f"{self.path} is damaged, and part of it was passed over; use another copy.")

    def _only(self, prefix: str, name: str | None) -> Iterator[Entry]:
        for raw in self._raw():
            if raw.topic == prefix + name if name else raw.topic.startswith(prefix):
                yield self._decode(raw)

    def _check_format(self, file: BinaryIO) -> None:
        found = StreamReader(file, emit_chunks=True, record_size_limit=1 << 16).records
        try:
            header = next(found)
            ours = isinstance(header, records.Header) and header.profile == kinds.PROFILE
        except _UNREADABLE:
            ours = False
        if not ours:
            raise InputError(f"{self.path} is not an airwatch recording; give a flight-NNNNN.mcap file.")
        try:
            about = next(found)
            number = int(about.metadata["format"] if isinstance(about, records.Metadata) else "")
        except (*_UNREADABLE, KeyError):
            raise InputError(f"{self.path} is cut short or damaged at its start; use another copy.") from None
        if number != kinds.RECORDING_FORMAT:
            newer = number > kinds.RECORDING_FORMAT
            raise InputError(
                f"{self.path} has recording format {number}, and this airwatch reads {kinds.RECORDING_FORMAT}; "
                + ("upgrade it." if newer else "that one holds no observations, so record the flight again.")
            )

    def _raw(self) -> Iterator[_Raw]:
        topics: dict[int, str] = {}
        expected = self.missing = 0
        for record in self._records():
            if isinstance(record, records.Channel):
                topics[record.id] = record.topic
            elif isinstance(record, records.Message) and record.channel_id in topics:
                topic = topics[record.channel_id]
                if not topic.startswith(kinds.SAMPLES):  # all others are numbered together
                    self.missing += (record.sequence - expected) % 2**32
                    expected = record.sequence + 1
                yield _Raw(topic, record.log_time, record.data)

    def _records(self) -> Iterator[records.McapRecord]:
        """Those inside the chunks, which have a checksum."""
        chunks, passed_over = 0, False
        with self.path.open("rb") as file:
            try:
                for outer in StreamReader(file, emit_chunks=True, record_size_limit=_MAX_CHUNK_BYTES).records:
                    if isinstance(outer, records.Statistics) and not self.cut:
                        self.damaged |= outer.chunk_count != chunks
                    elif isinstance(outer, records.Chunk):
                        inner, self._read_bytes = _unpack(outer), file.tell()
                        self.damaged |= passed_over and bool(inner)  # a cut spoils only the last
                        chunks, passed_over = chunks + bool(inner), passed_over or not inner
                        yield from inner
            except _UNREADABLE:
                self.damaged |= not self.cut or any(file.read(1 << 16))  # a power cut can leave zeros

    def _decode(self, raw: _Raw) -> Entry:
        try:
            return _decode(*raw)
        except (DecodeError, UnicodeDecodeError, KeyError) as error:
            raise self._not_understood(raw, error) from None

    def _not_understood(self, raw: _Raw, error: Exception) -> InputError:
        return InputError(
            f"{self.path} holds an entry of {raw.topic!r} that this airwatch cannot read ({error}); upgrade it."
        )


def _unpack(chunk: records.Chunk) -> list[records.McapRecord]:
    """Nothing, if it is damaged."""
    try:
        size = zstandard.frame_content_size(chunk.data)
        sound = chunk.compression == "zstd" and size == chunk.uncompressed_size <= _MAX_CHUNK_BYTES
        return breakup_chunk(chunk, validate_crc=True) if sound else []
    except _UNREADABLE:
        return []


_SENSORS = msgpack.Decoder(list[SensorHealth] | None).decode
_SAMPLE = msgpack.Decoder(StoredSample).decode
_MESSAGES: dict[str, Callable[[bytes], Message]] = {t: msgpack.Decoder(k).decode for t, k in TOPICS.items()}


def _decode(topic: str, now_ns: int, data: bytes) -> Entry:
    family, slash, name = topic.partition("/")
    match family + slash:
        case kinds.STEPS:
            return kinds.Stepped(now_ns, _SENSORS(data))
        case kinds.OBSERVATIONS:
            return Observed(now_ns, name, kinds.observation_decoder()(data))
        case kinds.PUBLISHED:
            return Published(now_ns, _MESSAGES[name](data))
        case kinds.CHECKSUMS:
            return kinds.Checked(now_ns, msgpack.decode(data, type=int))
        case kinds.COMMANDS:
            return kinds.Commanded(now_ns, msgpack.decode(data, type=AnyCommand))
        case kinds.SAMPLES:
            return Sampled(now_ns, name, _SAMPLE(data))
    raise KeyError(topic)
