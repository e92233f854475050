"""An RTL-SDR, on USB through pyrtlsdr or behind an rtl_tcp server."""

import asyncio
import math
import struct
import threading
from typing import Any

import numpy as np

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import DeviceError
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.drivers.base import BlockingSource, DeviceSource, Link
from airwatch.drivers.iq import BLOCK_SAMPLES, block_period_ns
from airwatch.drivers.streams import host_and_port, tcp_stream

FREQUENCY_HZ = 1_090_000_000

_BLOCK_BYTES = BLOCK_SAMPLES * 2
_DRIFT = 200e-6  # twice what a poor crystal does
_LOSS_WINDOW_NS, _LEAST_LOSS_NS = 500 * MS, 10 * MS
_WEDGED_S = 0.3
_SET_FREQUENCY, _SET_RATE, _SET_MANUAL_GAIN, _SET_GAIN, _SET_PPM, _SET_BIAS_TEE = 1, 2, 3, 4, 5, 14


class _Blocks:
    """Times blocks by counting samples, which is steadier than their arrival, and notices when the count falls short.

    Neither USB nor rtl_tcp says when it drops samples. But a backlog clears, while after a loss every block is late.
    """

    def __init__(self, link: Link, period_ns: int) -> None:
        self._link, self._period_ns = link, period_ns
        self._due_ns: int | None = None  # when the last block ended, going by the quickest one so far
        self._window_ns: int | None = None  # when it opened
        self._least_ns = self._least_before_ns = math.inf  # lateness, in this window and the last
        self._lost_blocks = 0.0  # not yet reported
        self.lost_ns = 0

    def put(self, block: bytes, arrival_ns: int) -> None:
        length_ns = self._period_ns * len(block) // _BLOCK_BYTES
        self._due_ns = min((self._due_ns or arrival_ns) + round(length_ns * (1 + _DRIFT)), arrival_ns)
        self._link.put(
            self._due_ns - length_ns, np.frombuffer(block, np.uint8, len(block) // 2 * 2).reshape(-1, 2)
        )
        lost_ns = self._notice_loss(arrival_ns - self._due_ns, arrival_ns)
        self._due_ns, self.lost_ns = self._due_ns + lost_ns, self.lost_ns + lost_ns

    def _notice_loss(self, late_ns: int, arrival_ns: int) -> int:
        self._window_ns, self._least_ns = self._window_ns or arrival_ns, min(self._least_ns, late_ns)
        if arrival_ns - self._window_ns < _LOSS_WINDOW_NS:
            return 0
        lost_ns = min(self._least_ns, self._least_before_ns)
        if lost_ns < _LEAST_LOSS_NS or self._least_ns < self._least_before_ns - _LEAST_LOSS_NS:
            lost_ns = 0  # on time, or catching up
        self._lost_blocks += lost_ns / self._period_ns
        if (whole := round(self._lost_blocks)) > 0:
            self._link.lose(whole)
            self._lost_blocks -= whole
        self._window_ns = arrival_ns
        self._least_before_ns, self._least_ns = self._least_ns - lost_ns, math.inf
        return int(lost_ns)


class _RtlSource(DeviceSource):
    slot_bytes = _BLOCK_BYTES

    def __init__(self, settings: AdsbSettings) -> None:
        self._settings, self.period_ns = settings, block_period_ns(settings)


class RtlSdrDongle(_RtlSource, BlockingSource):
    """Uses the callback interface: pyrtlsdr's `stream()` queues buffers that USB overwrites, and hangs on unplug."""

    def read_until_stopped(self, link: Link, stop: threading.Event) -> None:
        sdr, blocks = self._open(), _Blocks(link, self.period_ns)
        errors: list[Exception] = []
        returned = threading.Event()

        def cancel_if_wedged() -> None:
            """A dongle that has stopped calling back would otherwise stay claimed for good."""
            stop.wait()
            if not returned.wait(_WEDGED_S):
                sdr.read_async_canceling = True  # or a failure would close it under the reading thread
                sdr.cancel_read_async()

        def on_block(buffer: Any, _: object) -> None:
            try:
                if not stop.is_set():
                    blocks.put(bytes(buffer), now_ns())
            except Exception as error:  # ctypes would print it and carry on
                errors.append(error)
            if stop.is_set() or errors:
                sdr.cancel_read_async()

        try:
            sdr.sample_rate = self._settings.rate_hz
            sdr.center_freq = FREQUENCY_HZ
            sdr.gain = self._settings.gain_db
            if self._settings.ppm:  # librtlsdr calls an unchanged correction an error
                sdr.freq_correction = self._settings.ppm
            sdr.set_bias_tee(self._settings.bias_tee)
            threading.Thread(target=cancel_if_wedged, name="rtlsdr-cancel", daemon=True).start()
            sdr.read_bytes_async(on_block, _BLOCK_BYTES)
        except OSError as error:
            errors.append(DeviceError(f"The RTL-SDR failed ({error}); check its USB connection."))
        finally:
            returned.set()
            sdr.close()
        raise errors[0] if errors else DeviceError("The RTL-SDR stopped sending; check its USB connection.")

    def _open(self) -> Any:
        try:
            from rtlsdr import RtlSdr
        except (ImportError, AttributeError):  # the second is how an old librtlsdr fails
            raise DeviceError("librtlsdr is missing or too old; run `pip install 'pyrtlsdr[lib]'`.") from None
        serial = self._settings.source.partition(":")[2].lstrip("/") or None
        try:
            return RtlSdr(serial_number=serial)
        except OSError:
            name = f"the RTL-SDR with serial number {serial}" if serial else "an RTL-SDR"
            raise DeviceError(
                f"Cannot open {name}; plug it in, close other receivers, and unload dvb_usb_rtl28xxu."
            ) from None


class RtlTcpClient(_RtlSource):
    def __init__(self, settings: AdsbSettings) -> None:
        super().__init__(settings)
        self._address = host_and_port(settings.source, default_port=1234)

    async def read(self, link: Link) -> None:
        settings, blocks = self._settings, _Blocks(link, self.period_ns)
        commands = {
            _SET_RATE: round(settings.rate_hz),
            _SET_FREQUENCY: FREQUENCY_HZ,
            _SET_PPM: settings.ppm,
            _SET_MANUAL_GAIN: 1,
            _SET_GAIN: round(settings.gain_db * 10),
            _SET_BIAS_TEE: settings.bias_tee,
        }
        async with tcp_stream(*self._address, limit=2 * _BLOCK_BYTES) as (reader, writer):
            try:
                if not (await reader.readexactly(12)).startswith(b"RTL0"):
                    raise DeviceError(f"{settings.source} is not an rtl_tcp server; check the port.")
                writer.write(b"".join(struct.pack(">Bi", *command) for command in commands.items()))
                # What looks lost may be queued in the server, growing stale. A new connection starts afresh.
                while blocks.lost_ns < SECOND:
                    blocks.put(await reader.readexactly(_BLOCK_BYTES), now_ns())
                raise DeviceError(f"{settings.source} has fallen a second behind; check the network to it.")
            except asyncio.IncompleteReadError:
                raise DeviceError(
                    f"{settings.source} closed the connection; check rtl_tcp and its dongle."
                ) from None
