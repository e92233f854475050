"""Logs of other receivers, known by their content, and put on a clock that only goes forward."""

import gzip
import zlib
from collections.abc import Iterator
from itertools import chain, pairwise
from pathlib import Path

from airwatch.core.clock import MS, SECOND
from airwatch.core.errors import InputError
from airwatch.core.files import check_readable
from airwatch.core.mode_s import Batch, Decoded, Record
from airwatch.core.samples import Sample, pack
from airwatch.drivers.adsb_codecs import BeastCodec, Codec, Entry, LineCodec
from airwatch.drivers.adsb_feed import MAX_RECORDS, SLOT_BYTES
from airwatch.drivers.base import FileSource

_CHUNK_BYTES = 65_536
_GZIP = b"\x1f\x8b\x08"
_ARCHIVES = (b"PK\x03\x04", b"\xfd7zXZ", b"BZh9", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf")
_TEXT = bytes(range(32, 127)) + b"\t\r\n"

_DISORDER_NS = 2 * SECOND  # real logs step back by a few tenths of a second
_LONGEST_GAP_NS = 3600 * SECOND
_DOUBT_NS = 25 * SECOND  # after a break in the clock, no pair of frames is trusted for this long
_POSITION_PERIOD_NS = 500 * MS
_MAX_ADDRESSES = 10_000


def open_log(path: Path) -> "LogFile | None":
    """None if it is no log, and so may be IQ."""
    check_readable(path)
    head = next(_chunks(path), b"")
    if not head or head.startswith(_ARCHIVES):
        raise InputError(
            f"{path} is an empty or unsupported archive; unpack it, or give a plain or gzipped file."
        )
    beast = BeastCodec()
    entries = beast.feed(head) + beast.feed(b"")
    # Random bytes make a record in about one place in 20,000.
    if len(entries) + beast.counters.total() > beast.unreadable / 10:
        return LogFile(path, BeastCodec, entries)
    text = head.replace(b"\0", b"")
    if not text or len(text.translate(None, _TEXT)) > 3 + len(text) // 10:
        return None
    lines = LineCodec()
    entries = lines.feed(head) + lines.feed(b"")
    if not entries and not lines.counters.total():
        raise InputError(f"{path} is text, but holds no ADS-B messages; give IQ, or a Beast, AVR or SBS log.")
    return LogFile(path, LineCodec, entries)


class LogFile(FileSource):
    slot_bytes, period_ns = SLOT_BYTES, 100 * MS

    def __init__(self, path: Path, codec: type[Codec], first_entries: list[Entry]) -> None:
        self._path, self._codec = path, codec
        self._gps_counts = _are_gps_counts([entry.ticks for entry in first_entries if entry.ticks])

    def samples(self) -> Iterator[Sample]:
        """One for each period, with or without messages, as a live feed would give."""
        codec, records, end_ns, seq = self._codec(), list[Record](), self.period_ns, 0
        latest_ns = 0

        def sample(t_ns: int) -> Sample:
            nonlocal seq
            for record in records:
                record.offset_ns -= t_ns
            data, codec.unreadable, seq = pack(Batch(records, codec.unreadable)), 0, seq + 1
            records.clear()
            self.counters.update(codec.counters)
            return Sample(t_ns, data, seq - 1)

        try:
            for record in _on_one_clock(self._stamped(codec)):
                while record.offset_ns > end_ns:
                    yield sample(end_ns)
                    end_ns += self.period_ns
                records.append(record)
                latest_ns = max(latest_ns, record.offset_ns)
                if len(records) == MAX_RECORDS:
                    yield sample(latest_ns)
        except InputError:
            yield sample(latest_ns)  # what came before the damage is good
            raise
        yield sample(latest_ns)

    def _stamped(self, codec: Codec) -> Iterator[tuple[bytes | Decoded, int | None]]:
        for chunk in chain(_chunks(self._path), [b""]):
            for content, count, t_ns in codec.feed(chunk):
                if count is None:
                    yield content, t_ns
                elif self._gps_counts:
                    yield content, (count >> 30) * SECOND + count % 2**30
                else:
                    yield content, count * 1000 // 12


def _chunks(path: Path) -> Iterator[bytes]:
    try:
        with path.open("rb") as file:
            reader = gzip.GzipFile(fileobj=file) if file.peek(3).startswith(_GZIP) else file
            yield reader.read(_CHUNK_BYTES)
            yield from iter(lambda: reader.read1(_CHUNK_BYTES), b"")
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path} to its end ({error}); check that it is whole.") from None


def _are_gps_counts(counts: list[int]) -> bool:
    """A Radarcape counts seconds of the day above 30 bits of nanoseconds, where others count at 12 MHz.

    At 12 MHz, those 30 bits would run past a second's worth 7% of the time, and wrap only every 89 s.
    """
    if len(counts) < 100 or any(count % 2**30 >= SECOND or count >> 30 > 86_400 for count in counts):
        return False
    ordered = sorted(counts)
    early, late = ordered[len(counts) // 20], ordered[-len(counts) // 20]  # one stamp may be corrupt
    return late - early > 2**29 and late >> 30 > early >> 30


def _on_one_clock(stamped: Iterator[tuple[bytes | Decoded, int | None]]) -> Iterator[Record]:
    """Records whose `offset_ns` counts from the start of the log.

    Where there are no stamps, the clock runs as slowly as it can have: no aircraft sends more than two
    positions a second.
    """
    now_ns, doubt_until_ns, origin_ns, stamped_ns = 0, -1, None, -_DOUBT_NS
    last_position_ns: dict[bytes | str, int] = {}
    for (content, stamp_ns), (_, next_ns) in pairwise(chain(stamped, [(b"", None)])):
        if stamp_ns is not None and origin_ns is None:
            origin_ns = stamp_ns - now_ns
        if stamp_ns is not None and origin_ns is not None:
            step_ns = stamp_ns - origin_ns - now_ns
            spike = step_ns > _DISORDER_NS and next_ns is not None and next_ns < stamp_ns - _DISORDER_NS
            if spike or not -_DISORDER_NS <= step_ns <= _LONGEST_GAP_NS:
                origin_ns, doubt_until_ns = stamp_ns - now_ns, now_ns + _DOUBT_NS
            else:
                stamped_ns = now_ns = max(now_ns, stamp_ns - origin_ns)
                yield Record(content, stamp_ns - origin_ns, now_ns > doubt_until_ns)
                continue
        elif now_ns - stamped_ns < _DISORDER_NS and next_ns is not None:  # one without, among those with
            yield Record(content, now_ns, False)
            continue
        now_ns += MS // 10
        if (sender := _position_sender(content)) is not None:
            if len(last_position_ns) == _MAX_ADDRESSES:
                last_position_ns.clear()
            now_ns = max(now_ns, last_position_ns.get(sender, -SECOND) + _POSITION_PERIOD_NS)
            last_position_ns[sender] = now_ns
        yield Record(content, now_ns, False)


def _position_sender(content: bytes | Decoded) -> bytes | str | None:
    if isinstance(content, Decoded):
        return None if content.lat_deg is None else content.address
    is_position = content[0] >> 3 in (17, 18) and 5 <= content[4] >> 3 <= 22 and content[4] >> 3 != 19
    return content[1:4] if is_position else None
