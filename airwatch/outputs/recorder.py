"""A flight log: every published message, in an MCAP file that a thread of its own writes."""

import logging
import os
import queue
import re
import shutil
import threading
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import BinaryIO

from mcap.writer import Writer

from airwatch.core.clock import SECOND, now_ns
from airwatch.core.encoding import to_msgpack
from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.messages import TOPICS, Message
from airwatch.core.settings.record import RecordSettings
from airwatch.outputs.base import Output

log = logging.getLogger(__name__)

RECORDING_FORMAT = 1
MAX_WAITING_MESSAGES = 512

_NAME = re.compile(r"flight-(\d+)\.mcap")
_LOSS_SHOWN_NS = 5 * SECOND


class Recorder(Output):
    """In real time a slow disk costs messages, which are counted. Offline it only slows the run."""

    def __init__(self, settings: RecordSettings, *, in_real_time: bool) -> None:
        self._settings, self._in_real_time = settings, in_real_time
        try:
            settings.dir.mkdir(parents=True, exist_ok=True)
            earlier = {
                int(found[1]): path
                for path in settings.dir.iterdir()
                if (found := _NAME.fullmatch(path.name))
            }
            self._earlier_bytes = sum(path.stat().st_size for path in earlier.values())
        except OSError as error:
            raise InputError(
                f"Cannot record in {settings.dir} ({error.strerror}); give another `dir`."
            ) from None
        # Numbered, not dated: the wall clock of a machine without a battery can be years out.
        self._number = max(earlier, default=0) + 1
        self._waiting = queue.Queue[tuple[str, int, int, bytes] | None](MAX_WAITING_MESSAGES)
        self._stopped: str | None = None
        self._closing = False
        self._bytes = self._lost = 0
        self._lost_ns: int | None = None
        self._thread = threading.Thread(target=self._run, name="recorder", daemon=True)
        self._thread.start()

    def send(self, message: Message) -> None:
        if self._stopped:
            return
        try:
            entry = (message.topic, max(message.t_ns, 0), message.seq % 2**32, to_msgpack(message))
            self._waiting.put(entry, block=not self._in_real_time)
        except queue.Full:
            self._lost, self._lost_ns = self._lost + 1, now_ns()

    def close(self) -> None:
        patience_s = 0.4 if self._in_real_time else None  # a dead disk must not hold up the exit
        with suppress(queue.Full):
            self._waiting.put(None, timeout=patience_s)
            self._thread.join(patience_s)

    @property
    def fault(self) -> str | None:
        losing = self._lost_ns is not None and now_ns() - self._lost_ns < _LOSS_SHOWN_NS
        return self._stopped or (
            "The recording is losing messages, because its disk is too slow." if losing else None
        )

    @property
    def counters(self) -> dict[str, float]:
        # Offline, how far the thread has got would make two runs differ.
        return {"recorded_bytes": self._bytes, "recording_lost": self._lost} if self._in_real_time else {}

    def _run(self) -> None:
        try:
            self._check_room()
            with self._create() as file:
                return self._record(file)
        except (OSError, AirwatchError) as error:
            self._stopped = f"Recording has stopped: {getattr(error, 'strerror', None) or error}."
            log.error("%s", self._stopped)
        while not self._closing and self._waiting.get():  # so that no sender waits for room
            pass
        return None

    def _create(self) -> BinaryIO:
        while True:
            with suppress(FileExistsError):  # another daemon records here too
                return Path(self._settings.dir, f"flight-{self._number:05d}.mcap").open("xb")
            self._number += 1

    def _record(self, file: BinaryIO) -> None:
        writer = Writer(file)
        writer.start(profile="airwatch", library=f"airwatch {version('airwatch')}")
        writer.add_metadata("airwatch", {"format": str(RECORDING_FORMAT)})
        channels = {topic: writer.register_channel(topic, "msgpack", 0) for topic in TOPICS}
        synced_ns = now_ns()
        try:
            while entry := self._waiting.get():
                topic, t_ns, seq, payload = entry
                writer.add_message(channels[topic], t_ns, payload, t_ns, seq)
                if now_ns() - synced_ns > SECOND:  # which bounds what a power cut can take
                    writer.flush()
                    os.fsync(file.fileno())
                    synced_ns, self._bytes = now_ns(), file.tell()
                    self._check_room()
            self._closing = True
        finally:
            writer.finish()

    def _check_room(self) -> None:
        settings = self._settings
        if self._earlier_bytes + self._bytes >= settings.quota_mb * 1e6:
            raise AirwatchError(f"{settings.dir} has reached `quota_mb`; move earlier flights away")
        if shutil.disk_usage(settings.dir).free < settings.min_free_mb * 1e6:
            raise AirwatchError(
                f"the disk of {settings.dir} has less than `min_free_mb` left; free some space"
            )
