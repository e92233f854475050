"""A FLIR Boson's control port, on a pseudo-terminal."""

import os
from contextlib import suppress

from airwatch.core.clock import MS, now_ns
from airwatch.drivers import boson_codec as codec
from airwatch.drivers.boson_codec import FfcMode, FfcState, Frame
from airwatch.sim.devices import SerialDevice

_UNKNOWN_FUNCTION = 0x0161


class BosonPort(SerialDevice):
    """In automatic mode it announces a correction that is `wanted`, and runs it. In manual mode it puts it off."""

    def __init__(
        self, mode: FfcMode = FfcMode.AUTOMATIC, warning_ns: int = 200 * MS, shutter_ns: int = 500 * MS
    ) -> None:
        super().__init__(lambda _: self._step(), 5 * MS, now_ns())
        self.mode, self.state, self.warning_ns, self.shutter_ns = mode, FfcState.DONE, warning_ns, shutter_ns
        self.wanted = False
        self.answers_late = False  # not until the shutter opens
        self.corrections = self.requests = 0
        self._framer, self._since_ns = codec.Framer(), 0

    def _step(self) -> bytes:
        elapsed_ns = now_ns() - self._since_ns
        if self.state == FfcState.IMMINENT and self.mode != FfcMode.AUTOMATIC:
            self._enter(FfcState.DONE)
        elif self.state == FfcState.IMMINENT and elapsed_ns >= self.warning_ns:
            self._enter(FfcState.RUNNING)
        elif self.state == FfcState.RUNNING and elapsed_ns >= self.shutter_ns:
            self.wanted, self.corrections = False, self.corrections + 1
            self._enter(FfcState.DONE)
        elif self.state == FfcState.DONE and self.wanted and self.mode == FfcMode.AUTOMATIC:
            self._enter(FfcState.IMMINENT)
        if not (self.answers_late and self.state == FfcState.RUNNING):
            with suppress(BlockingIOError):
                return b"".join(map(self._answer, self._framer.feed(os.read(self._near, 4096))))
        return b""

    def _enter(self, state: FfcState) -> None:
        self.state, self._since_ns = state, now_ns()

    def _answer(self, request: Frame) -> bytes:
        status, data, self.requests = codec.SUCCESS, b"", self.requests + 1
        match request.function:
            case codec.GET_FFC_STATE:
                data = self.state.to_bytes(4)
            case codec.GET_FFC_MODE:
                data = self.mode.to_bytes(4)
            case codec.SET_FFC_MODE:
                self.mode = FfcMode(int.from_bytes(request.data))
            case codec.RUN_FFC:
                self._enter(FfcState.RUNNING)
            case _:
                status = _UNKNOWN_FUNCTION
        return codec.encode(request._replace(status=status, data=data))
