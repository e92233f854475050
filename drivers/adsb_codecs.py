"""What other receivers send and save: Beast binary, and lines of AVR, SBS or plain hexadecimal."""

import csv
import re
import unicodedata
from abc import ABC, abstractmethod
from collections import Counter
from typing import NamedTuple

from airwatch.core.clock import SECOND
from airwatch.core.geodesy import FOOT_M, KNOT_MPS
from airwatch.core.mode_s import Decoded

MAX_LINE_BYTES = 4096

_REPEAT_WINDOW = 4096  # records
_NO_COUNT = (0, 0xFF004D4C4154)  # the second spells MLAT, and marks a frame made by multilateration


class Entry(NamedTuple):
    """A message, with whichever stamp it has."""

    content: bytes | Decoded
    ticks: int | None = None  # the receiver's 48-bit counter
    t_ns: int | None = None  # from any origin


class Codec(ABC):
    """Gives the same entries however its input is cut into pieces."""

    def __init__(self) -> None:
        self.counters = Counter({"records_repeated": 0, "records_mode_ac": 0})
        self.unreadable = 0
        self._held = b""
        self._seen: tuple[set[tuple[int, bytes]], ...] = (set(), set())

    @abstractmethod
    def feed(self, data: bytes) -> list[Entry]:
        """An empty `data` is the end of the input."""

    def _add(self, entries: list[Entry], frame: bytes, count: int, t_ns: int | None = None) -> None:
        if len(frame) == 2:  # Mode A/C has no address; servers also send it as a heartbeat
            self.counters["records_mode_ac"] += 1
        elif count in _NO_COUNT:
            entries.append(Entry(frame, None, t_ns))
        elif (key := (count, frame)) in self._seen[0] or key in self._seen[1]:
            self.counters["records_repeated"] += 1
        else:
            self._seen[0].add(key)
            if len(self._seen[0]) == _REPEAT_WINDOW:
                self._seen = (set(), self._seen[0])
            entries.append(Entry(frame, count, t_ns))


class BeastCodec(Codec):
    _BYTE = rb"(?:[^\x1a]|\x1a\x1a)"
    # Mode A/C, short, long, and the status and receiver-id records that hold no frame.
    _RECORD = re.compile(
        rb"\x1a(?:(1%b{9}|2%b{14}|3%b{21})|[45\xe3]%b{1,40}(?=\x1a[^\x1a]))" % ((_BYTE,) * 4), re.DOTALL
    )
    _LONGEST = 84

    def __init__(self) -> None:
        super().__init__()
        self._stray = 0

    def feed(self, data: bytes) -> list[Entry]:
        stream, end = self._held + data, 0
        entries: list[Entry] = []
        for match in self._RECORD.finditer(stream):
            if match.start() > end or self._stray:
                self._pass_over(match.start() - end, ended=True)
            end = match.end()
            if match[1]:
                body = match[1].replace(b"\x1a\x1a", b"\x1a")
                self._add(entries, body[8:], int.from_bytes(body[1:7]))
        keep = max(end, len(stream) - self._LONGEST) if data else len(stream)
        self._pass_over(keep - end, ended=not data)
        self._held = stream[keep:]
        return entries

    def _pass_over(self, length: int, *, ended: bool) -> None:
        """Count stray bytes as the long records that they could have been."""
        records, self._stray = divmod(self._stray + length, 23)
        self.unreadable += records + (ended and self._stray > 0)
        self._stray *= not ended


class LineCodec(Codec):
    """One message to a line, in any of the text formats, which need not be told apart beforehand."""

    _AVR = re.compile(r"(?:\*|[@%]([0-9A-F]{12})|<([0-9A-F]{12})..)([0-9A-F]{28}|[0-9A-F]{14}|[0-9A-F]{4})\b")
    _SBS = re.compile(r'\b(?:MSG|MLAT)[" ]*([,;\t|])[" ]*[1-8]\b')
    _BARE = (
        re.compile(r"(?<![\w.])(?:0X)?([0-9A-F]{28})\b"),
        re.compile(r"(?<![\w.])(?:0X)?([0-9A-F]{14})\b(?!\.)"),
    )
    _UNIX_TIME = re.compile(r"(?<![\w.])([12]\d{9})(?:\.(\d+)|((?:\d{3}){0,3}))\b")
    _NO_MESSAGE = re.compile(r"[\W_]*$|\W*(?:SEL|ID|AIR|STA|CLK|START)\b|#")

    def feed(self, data: bytes) -> list[Entry]:
        # Dropping NULs reads UTF-16, which PowerShell saves, and closes the holes that a power cut leaves.
        stream = self._held + data.replace(b"\0", b"").replace(b"\r", b"\n")
        *lines, self._held = stream.replace(b";*", b";\n*").replace(b";@", b";\n@").split(b"\n")
        if not data:
            lines, self._held = [*lines, self._held], b""
        elif len(self._held) > MAX_LINE_BYTES:  # so that an endless line shows as unreadable
            self._held, self.unreadable = b"", self.unreadable + 4
        entries: list[Entry] = []
        for line in lines:
            text = unicodedata.normalize("NFKC", line[:MAX_LINE_BYTES].decode(errors="replace"))
            if text and not self._read(text.upper().replace("\N{MINUS SIGN}", "-"), entries):
                self.unreadable += 1
        return entries

    def _read(self, line: str, entries: list[Entry]) -> bool:
        if avr := self._AVR.search(line):
            t_ns = self._unix_ns(line[: avr.start()]) if avr.start() else None
            self._add(entries, bytes.fromhex(avr[3]), int(avr[1] or avr[2] or "0", 16), t_ns)
        elif sbs := self._SBS.search(line):
            try:
                entries.append(_sbs_entry(line, sbs[1]))
            except (ValueError, csv.Error):
                return False
        elif bare := self._BARE[0].search(line) or self._BARE[1].search(line):
            self._add(entries, bytes.fromhex(bare[1]), 0, self._unix_ns(line))
        else:
            return bool(self._NO_MESSAGE.match(line))
        return True

    def _unix_ns(self, text: str) -> int | None:
        """Seconds, or whole milli-, micro- or nanoseconds. No smaller number is taken for a time."""
        found = self._UNIX_TIME.search(text)
        return int(found[1] + (found[2] or found[3]).ljust(9, "0")[:9]) if found else None


_SBS_ADDRESS = re.compile(r"~?[0-9A-F]{6}")
_SBS_TIME = re.compile(r"(\d\d?):(\d\d):(\d\d(?:[.,]\d+)?)")
_THOUSANDS = re.compile(r"(-?\d{1,3})[.,' ](\d{3})")
_SBS_FLAGS = {"0": False, "1": True, "-1": True}


def _sbs_entry(line: str, delimiter: str) -> Entry:
    """Raises ValueError for a line that is cut or garbled."""
    (row,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    cells = [cell.strip().removesuffix(".0") for cell in row]
    first = next((index for index, cell in enumerate(cells) if cell.endswith(("MSG", "MLAT"))), len(cells))
    elapsed_ns = "".join(cells[:first])  # Stratux puts that before the line
    _, kind, _, _, address, _, _, time, _, _, callsign, *values = cells[first:]
    altitude, speed, track, lat, lon, climb, squawk, *flags = values
    if not _SBS_ADDRESS.fullmatch(address) or bool(lat) != bool(lon) or any(flags[4:]):
        raise ValueError(line)
    link = "modes" if kind in "5678" else "tisb" if address[0] == "~" else "adsb"
    message = Decoded(address=address, link=link)
    if callsign:
        message.callsign = callsign if re.fullmatch("[A-Z0-9 ]{1,8}", callsign) else None
    if squawk := _whole(squawk):
        message.squawk = squawk.zfill(4) if re.fullmatch("[0-7]{1,4}", squawk) else None
    if altitude.endswith("H"):  # how dump1090 marks a GNSS height
        message.alt_ellipsoid_m = _number(_whole(altitude[:-1]), -2000, 127_000, FOOT_M)
    elif altitude:
        message.alt_pressure_m = _number(_whole(altitude), -2000, 127_000, FOOT_M)
    if speed:
        message.speed_mps, message.track_deg = _number(speed, 0, 6000, KNOT_MPS), _number(track, -180, 360)
    if climb:
        message.down_mps = _number(_whole(climb.removesuffix("H")), -33_000, 33_000, -FOOT_M / 60)
    if lat and (place := (_number(lat, -90, 90), _number(lon, -180, 180))) != (0, 0):
        message.lat_deg, message.lon_deg = place
    message.on_ground = True if kind == "2" else _SBS_FLAGS.get(flags[3]) if len(flags) > 3 else None
    if clock := _SBS_TIME.fullmatch(time):
        seconds = int(clock[1]) * 3600 + int(clock[2]) * 60 + float(clock[3].replace(",", "."))
        return Entry(message, None, round(seconds * SECOND))
    return Entry(
        message, None, int(elapsed_ns) if elapsed_ns.isdecimal() and 8 < len(elapsed_ns) < 19 else None
    )


def _whole(text: str) -> str:
    """Feet come as whole numbers, so a mark before three digits groups thousands."""
    return "".join(grouped.groups()) if (grouped := _THOUSANDS.fullmatch(text)) else text


def _number(text: str, least: float, most: float, unit: float = 1) -> float | None:
    if not text:
        return None
    if not least <= (value := float(text.replace(",", "."))) <= most:
        raise ValueError(text)
    return value if unit == 1 else round(value * unit, 2)
