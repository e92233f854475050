"""One flight's MCAP file, and the room that its folder leaves it."""

import fcntl
import logging
import os
import re
import shutil
import threading
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from mcap.writer import IndexType, Writer

from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.recording.entries import PROFILE, RECORDING_FORMAT
from airwatch.core.settings.record import RecordSettings

log = logging.getLogger(__name__)

_NAME = re.compile(r"flight-(\d+)\.mcap")


def flights_in(folder: Path) -> list[tuple[int, Path]]:
    """With their numbers, the oldest first."""
    paths = folder.glob("flight-*")
    return sorted((int(found[1]), p) for p in paths if (found := _NAME.fullmatch(p.name)) and p.is_file())


class Folder:
    def __init__(self, settings: RecordSettings) -> None:
        self._settings = settings
        # Or an emptied folder would give the same names again, and the next move would overwrite earlier flights.
        self._last_number = settings.dir / ".last-flight"
        self.reserve_bytes = settings.reserve_mb * 1e6
        try:
            settings.dir.mkdir(parents=True, exist_ok=True)
            self._earlier = {path: path.stat().st_size for _, path in flights_in(settings.dir)}
        except OSError as error:
            raise InputError(
                f"Cannot record in {settings.dir} ({error.strerror}); give another `dir`."
            ) from None

    def room(self, own_bytes: int) -> float:
        """The bytes that may still be written. Raises if there are none."""
        settings = self._settings
        while True:
            quota = settings.quota_mb * 1e6 - sum(self._earlier.values()) - own_bytes
            disk = shutil.disk_usage(settings.dir).free - settings.min_free_mb * 1e6
            worth_it = min(quota, disk) + sum(self._earlier.values()) > 0
            if min(quota, disk) > 2 * self.reserve_bytes or not (worth_it and self._make_room()):
                break
        if quota <= 0:
            raise AirwatchError(f"{settings.dir} has reached `quota_mb`; move earlier flights away")
        if disk <= 0:
            raise AirwatchError(
                f"the disk of {settings.dir} has less than `min_free_mb` left; free some space"
            )
        return min(quota, disk)

    def create(self) -> BinaryIO:
        """Numbered, not dated: the wall clock of a machine without a battery can be years out."""
        number = max((number for number, _ in flights_in(self._settings.dir)), default=0)
        with suppress(OSError, ValueError):
            number = max(number, int(self._last_number.read_text()))
        self.room(0)
        while True:
            number += 1
            with suppress(FileExistsError):  # another daemon records here too
                file = Path(self._settings.dir, f"flight-{number:05d}.mcap").open("xb")  # noqa: SIM115
                with suppress(OSError):  # not every file system has locks
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                with suppress(OSError):
                    self._last_number.write_text(f"{number}\n")
                return file

    def _make_room(self) -> bool:
        for path in self._earlier:
            if not path.exists() or (self._settings.delete_oldest and _delete_unless_open(path)):
                del self._earlier[path]
                return True
        return False


def _delete_unless_open(path: Path) -> bool:
    with suppress(OSError), path.open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        path.unlink()
        log.warning("Deleted %s to make room, as `delete_oldest` allows.", path)
        return True
    return False


class FlightFile:
    """`sync` may be called from a second thread."""

    def __init__(self, folder: Folder, topics: Iterable[str], version: str) -> None:
        self._folder, self._file = folder, folder.create()
        self.path = Path(self._file.name)
        # An index of every message would be as large as the messages are once compressed.
        self._writer = Writer(self._file, index_types=IndexType.CHUNK | IndexType.METADATA)
        self._writer.start(profile=PROFILE, library=f"airwatch {version}")
        self._writer.add_metadata(PROFILE, {"format": str(RECORDING_FORMAT)})
        self._channels = {topic: self._writer.register_channel(topic, "msgpack", 0) for topic in topics}
        self.size = self.synced = 0
        self._syncing = threading.Lock()
        self._room = folder.room(0)

    def add(self, topic: str, now_ns: int, number: int, data: bytes) -> None:
        t_ns = min(max(now_ns, 0), 2**63)
        self._writer.add_message(self._channels[topic], t_ns, data, t_ns, number % 2**32)

    def claim(self, size: int) -> bool:
        """Whether a sample of this size leaves the reserve untouched."""
        if fits := self._room - size > self._folder.reserve_bytes:
            self._room -= size
        return fits

    def flush(self) -> None:
        """What is flushed outlives a kill. Raises once there is no more room."""
        self._writer.flush()
        self.size = self._file.tell()
        self._room = self._folder.room(self.size)

    def sync(self) -> None:
        """What is synced outlives a power cut."""
        size = self.size
        with self._syncing:
            if not self._file.closed:
                os.fsync(self._file.fileno())
        self.synced = size

    def close(self) -> None:
        try:
            self._writer.finish()
            self._file.flush()
            self.size = self._file.tell()
            self.sync()
        finally:
            with self._syncing:
                self._file.close()
