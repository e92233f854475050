"""Own pose from an autopilot, live or from a ground station's telemetry log."""

import asyncio
import mmap
from collections.abc import Iterator
from pathlib import Path

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.device_clock import DeviceClock
from airwatch.core.errors import DeviceError, InputError
from airwatch.core.files import check_readable
from airwatch.core.samples import Sample, pack
from airwatch.core.settings.ins import InsSettings
from airwatch.drivers.base import LONGEST_GAP_NS, DeviceSource, FileSource, Link, Source, is_device
from airwatch.drivers.mavlink.clock import AutopilotClock
from airwatch.drivers.mavlink.codec import Frame, Framer, dialect
from airwatch.drivers.mavlink.link import link_to
from airwatch.drivers.mavlink.pose import PoseAssembler
from airwatch.drivers.mavlink.requests import StreamRequests
from airwatch.drivers.mavlink.senders import SILENCE_NS, SenderFilter
from airwatch.drivers.sbg import POSE_BYTES

_CHECK_S = 0.2
_UNANSWERED_NS = 4500 * MS  # just before the supervisor would give up, with a vaguer reason
_LAST_STAMP_US = 2**52  # the year 2112


def open_autopilot(settings: InsSettings) -> Source:
    if settings.path and not is_device(settings.path):
        return TelemetryLog(settings.path, settings)
    return Autopilot(settings)


class Autopilot(DeviceSource):
    slot_bytes, period_ns = POSE_BYTES, 100 * MS

    def __init__(self, settings: InsSettings) -> None:
        self._mavlink = link_to(settings.source, settings.baud, settings.system_id)
        self._baud = settings.baud if settings.path else None
        self._poses, self._clock = PoseAssembler(settings.yaw_sigma_deg), AutopilotClock()
        self._requests, self._sync_due_ns, self._posed_ns = StreamRequests(self._baud), 0, 0

    async def read(self, link: Link) -> None:
        mavlink, opened_ns = self._mavlink, now_ns()
        self._requests = StreamRequests(self._baud)
        with mavlink.held(lambda frame, arrival_ns: self._receive(frame, arrival_ns, link)):
            while True:
                await asyncio.sleep(_CHECK_S)
                if (fault := mavlink.fault) and (mavlink.failure or now_ns() - opened_ns > SILENCE_NS):
                    raise DeviceError(fault)
                if self._posed_ns < opened_ns < now_ns() - _UNANSWERED_NS:
                    raise DeviceError(
                        f"The autopilot on {mavlink.name} sends no attitude although asked; "
                        "check the wire towards it, or set that port's stream rates."
                    )
                self.counters.update(dict(self._poses.counters), bad_frames=mavlink.counters["bad_frames"])
                if (round_trip_ns := self._clock.round_trip_ns) is None:
                    self.counters.pop("timesync_round_trip_s", None)
                else:
                    self.counters["timesync_round_trip_s"] = round_trip_ns / SECOND

    def _receive(self, frame: Frame, arrival_ns: int, link: Link) -> None:
        if frame.id == dialect.MAVLINK_MSG_ID_TIMESYNC and (reply := frame.decode()).tc1:
            self._clock.answer(reply.ts1, reply.tc1, arrival_ns)
        reboots = self._poses.counters["reboots"]
        if pose := self._poses.add(frame, arrival_ns):
            if self._poses.counters["reboots"] > reboots:  # it has forgotten our requests, too
                self._clock, self._requests = AutopilotClock(), StreamRequests(self._baud)
            link.put(self._clock.map(pose.t_ns, arrival_ns), pack(pose))
            self._posed_ns = arrival_ns
        self._requests.note(frame.id)
        packets = self._requests.due(arrival_ns, frame.sender, self._mavlink.senders.firmware)
        if arrival_ns >= self._sync_due_ns:
            self._sync_due_ns = arrival_ns + SECOND
            self._clock.ask(asked_ns := now_ns())
            packets.insert(0, dialect.MAVLink_timesync_message(0, asked_ns))
        self._mavlink.send(packets)


class TelemetryLog(FileSource):
    """A .tlog file: each frame follows its time of arrival, in Unix microseconds. Time 0 is its first frame."""

    slot_bytes, period_ns = POSE_BYTES, 100 * MS

    def __init__(self, path: Path, settings: InsSettings) -> None:
        check_readable(path)
        self._path, self._settings = path, settings
        if next(self.samples(), None) is None:
            which = f"autopilot {settings.system_id}" if settings.system_id else "an autopilot"
            raise InputError(
                f"{path} holds no attitude or position from {which}; give a .tlog as a ground station saves it."
            )

    def samples(self) -> Iterator[Sample]:
        senders, clock = SenderFilter(self._settings.system_id), DeviceClock()
        poses, t_ns, seq = PoseAssembler(self._settings.yaw_sigma_deg), 0, 0
        for arrival_ns, frame in self._records():
            if senders.accepts(frame, arrival_ns) and (pose := poses.add(frame, arrival_ns)):
                self.counters.update(poses.counters)
                t_ns = max(t_ns + 1, clock.map(pose.t_ns, arrival_ns))
                yield Sample(t_ns, pack(pose), seq)
                seq += 1
            elif senders.conflict:
                raise InputError(f"{self._path} {senders.conflict}.")

    def _records(self) -> Iterator[tuple[int, Frame]]:
        framer, arrival_ns, last_us, end = Framer(), 0, None, 0
        with self._path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            for start, frame in framer.scan(data, whole=True):
                stamp_us = int.from_bytes(data[max(start - 8, 0) : start])
                stamped, end = start - end >= 8 and stamp_us < _LAST_STAMP_US, start + len(frame.raw)
                if stamped:
                    step_ns = 0 if last_us is None else (stamp_us - last_us) * 1000
                    arrival_ns += step_ns if 0 < step_ns < LONGEST_GAP_NS else 0
                    last_us = stamp_us
                    self.counters["bad_frames"] = framer.bad_frames
                    yield arrival_ns, frame
