"""A Boson's serial control beside its video: blind time reported, and the shutter held open during an alert."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import DeviceError
from airwatch.drivers import boson_codec as codec
from airwatch.drivers.base import DeviceSource, Link
from airwatch.drivers.boson_codec import FfcMode, FfcState, Frame
from airwatch.drivers.last_words import LastWords
from airwatch.drivers.streams import Streams, cause_of, serial_stream

log = logging.getLogger(__name__)

BAUD = 921_600
BLIND = "its shutter is closed for flat-field correction"

_POLL_S, _RETRY_S = 0.04, 1.0
_LATE_S, _ANSWER_S = 0.15, 2.0  # answers can be held up for as long as the shutter is closed
_MAX_FFC_NS = 3 * SECOND
_MODE_CHECK_NS = 2 * SECOND
_REST_NS = 5 * SECOND  # long enough for the camera to announce and run a correction that is overdue
_GUARD_MARGIN_NS = 500 * MS


class FfcPolicy:
    """Postpones correction during alerts, for at most `limit_ns` until the camera has had a rest.

    Uncorrected, the picture slowly fills with fixed noise, so alerts that follow one another share one limit.
    """

    def __init__(self, limit_ns: int) -> None:
        self._limit_ns = limit_ns
        self.deadline_ns: int | None = None
        self._held_ns = 0

    def postpones(self, t_ns: int, alert_active: bool) -> bool:
        if self.deadline_ns is not None and t_ns - self._held_ns >= _REST_NS:
            self.deadline_ns = None
        if not alert_active:
            return False
        if self.deadline_ns is None:
            self.deadline_ns, self._held_ns = t_ns + self._limit_ns, t_ns
        if t_ns < self.deadline_ns:
            self._held_ns = t_ns
        return t_ns < self.deadline_ns


class ControlledBoson(DeviceSource):
    """Whatever happens on the control port, the video goes on."""

    def __init__(self, video: DeviceSource, port: Path, ffc_delay_s: float) -> None:
        self._video, self._port = video, str(port)
        self.slot_bytes, self.period_ns = video.slot_bytes, video.period_ns
        self._policy = FfcPolicy(round(ffc_delay_s * SECOND))
        self._logged: str | None = None
        self._control: asyncio.Task[None] | None = None
        self._reading = False
        self.counters.update(ffcs=0, ffc_holds=0, control_errors=0)

    async def read(self, link: Link) -> None:
        # It outlasts this call, so that a camera whose video will not open still gets its automatic mode back.
        if self._control is None or self._control.done():
            self._control = asyncio.create_task(self._keep_control(link))
        self._reading = True
        try:
            await self._video.read(link)
        finally:
            self._reading = False

    async def _keep_control(self, link: Link) -> None:
        while True:
            try:
                async with serial_stream(self._port, BAUD) as streams:
                    await self._converse(_Conversation(streams, self._port), link)
            except Exception as error:
                fault = str(error)
                if not isinstance(error, DeviceError):
                    fault = f"{self._port} failed ({cause_of(error)}); check its cable."
                if fault != self._logged:
                    log.error("Boson control: %s", fault)
                self._logged = fault
                self.counters["control_errors"] += 1
                link.set_blind(None)
                link.set_degraded(f"no shutter control: {fault}")
            await asyncio.sleep(_RETRY_S)

    async def _converse(self, camera: "_Conversation", link: Link) -> None:
        guard: LastWords | None = None
        mode, mode_due_ns, state, closed_ns = None, 0, FfcState.DONE, 0
        try:
            while True:
                previous, state = state, await _read_state(camera, link, state)
                if state == FfcState.RUNNING and previous != state:
                    closed_ns = now_ns()
                    self.counters["ffcs"] += 1
                stuck = state == FfcState.RUNNING and now_ns() - closed_ns > _MAX_FFC_NS
                link.set_blind(BLIND if state == FfcState.RUNNING and not stuck else None)

                postponing = self._policy.postpones(now_ns(), self._reading and link.cue.alert_active)
                if postponing and guard and guard.gone:
                    raise DeviceError(
                        "The process that restores automatic correction has died; check for lack of memory."
                    )
                if postponing and guard is None:
                    guard = camera.guard((self._policy.deadline_ns or 0) + _GUARD_MARGIN_NS - now_ns())
                    self.counters["ffc_holds"] += 1
                # The camera keeps manual mode until it loses power, so never set it without a way back.
                wanted = FfcMode.MANUAL if postponing and guard and guard.on_guard else FfcMode.AUTOMATIC
                if wanted != mode or now_ns() >= mode_due_ns:
                    await camera.ensure_mode(wanted)
                    mode, mode_due_ns = wanted, now_ns() + _MODE_CHECK_NS
                if guard and not postponing:
                    guard.withdraw()
                    guard = None

                self._logged = None
                link.set_degraded("its shutter has been reported closed for too long" if stuck else None)
                await asyncio.sleep(_POLL_S)
        finally:
            if guard:
                guard.speak()


async def _read_state(camera: "_Conversation", link: Link, previous: FfcState) -> FfcState:
    camera.request(codec.GET_FFC_STATE)
    value = None
    if previous == FfcState.IMMINENT:
        with suppress(TimeoutError):
            value = await camera.answer(_LATE_S)
        if value is None:  # it has gone quiet to do what it announced
            link.set_blind(BLIND)
    if value is None:
        value = await camera.certain_answer()
    if value not in tuple(FfcState):
        raise DeviceError(
            f"{camera.port} reports the unknown shutter state {value}; check that it is a Boson."
        )
    return FfcState(value)


class _Conversation:
    """One request at a time. An answer to an earlier one is told by its sequence number, and dropped."""

    def __init__(self, streams: Streams, port: str) -> None:
        (self._reader, self._writer), self.port = streams, port
        self._framer, self._request = codec.Framer(), Frame(0, 0)

    def request(self, function: int, data: bytes = b"") -> None:
        # Like FLIR's own client, keep to numbers that need no stuffing.
        self._request = Frame(self._request.sequence % 127 + 1, function, data=data)
        self._writer.write(codec.encode(self._request))

    async def answer(self, timeout_s: float) -> int:
        async with asyncio.timeout(timeout_s):
            while data := await self._reader.read(4096):
                for frame in self._framer.feed(data):
                    if frame[:2] != self._request[:2] or frame.status == codec.REQUEST:
                        continue
                    if frame.status != codec.SUCCESS:
                        raise DeviceError(
                            f"{self.port} refused function {frame.function:#010x} with status {frame.status:#x}; "
                            "check the camera's firmware."
                        )
                    return int.from_bytes(frame.data)
        raise DeviceError(f"{self.port} has gone; check its cable.")

    async def certain_answer(self) -> int:
        try:
            return await self.answer(_ANSWER_S)
        except TimeoutError:
            raise DeviceError(
                f"{self.port} does not answer; check that `control` is the Boson's port."
            ) from None

    async def ensure_mode(self, mode: FfcMode) -> None:
        """Read first: the camera may have restarted, or have been left in manual mode by a crash."""
        self.request(codec.GET_FFC_MODE)
        if await self.certain_answer() != mode:
            self.request(codec.SET_FFC_MODE, mode.to_bytes(4))
            await self.certain_answer()

    def guard(self, limit_ns: int) -> LastWords:
        words = codec.encode(Frame(0, codec.SET_FFC_MODE, data=FfcMode.AUTOMATIC.to_bytes(4)))
        return LastWords(self._writer.get_extra_info("serial").fileno(), words, limit_ns / SECOND)
