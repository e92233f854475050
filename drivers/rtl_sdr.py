"""An RTL-SDR, on USB through pyrtlsdr or behind an rtl_tcp server."""

import asyncio
import struct
import threading
from functools import partial
from typing import Any

import numpy as np

from airwatch.core.clock import now_ns
from airwatch.core.device_clock import DeviceClock
from airwatch.core.errors import DeviceError
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.drivers.base import DeviceSource, Link, run_blocking
from airwatch.drivers.iq import BLOCK_SAMPLES, block_period_ns
from airwatch.drivers.streams import host_and_port, tcp_stream

FREQUENCY_HZ = 1_090_000_000

_BLOCK_BYTES = BLOCK_SAMPLES * 2
_SET_FREQUENCY, _SET_RATE, _SET_MANUAL_GAIN, _SET_GAIN, _SET_PPM, _SET_BIAS_TEE = 1, 2, 3, 4, 5, 14


class _Blocks:
    """Times blocks by counting samples, which is steadier than their arrival."""

    def __init__(self, link: Link, period_ns: int) -> None:
        self._link, self._period_ns = link, period_ns
        self._clock, self._count = DeviceClock(), 0

    def put(self, block: bytes) -> None:
        self._count += 1
        end_ns = self._clock.map(self._count * self._period_ns, now_ns())
        self._link.put(end_ns - self._period_ns, np.frombuffer(block, np.uint8).reshape(-1, 2))


class _RtlSource(DeviceSource):
    slot_bytes = _BLOCK_BYTES

    def __init__(self, settings: AdsbSettings) -> None:
        self._settings, self.period_ns = settings, block_period_ns(settings)


class RtlSdrDongle(_RtlSource):
    """Uses the callback interface: pyrtlsdr's `stream()` queues buffers that USB overwrites, and hangs on unplug."""

    async def read(self, link: Link) -> None:
        await run_blocking(partial(self._receive, link), "rtlsdr")

    def _receive(self, link: Link, stop: threading.Event) -> None:
        sdr, blocks = self._open(), _Blocks(link, self.period_ns)

        def on_block(buffer: Any, _: object) -> None:
            if stop.is_set():
                sdr.cancel_read_async()
            else:
                blocks.put(bytes(buffer))

        try:
            sdr.sample_rate, sdr.center_freq, sdr.gain = (
                self._settings.rate_hz,
                FREQUENCY_HZ,
                self._settings.gain_db,
            )
            if self._settings.ppm:  # librtlsdr calls an unchanged correction an error
                sdr.freq_correction = self._settings.ppm
            sdr.set_bias_tee(self._settings.bias_tee)
            sdr.read_bytes_async(on_block, _BLOCK_BYTES)
        finally:
            sdr.close()
        raise DeviceError("The RTL-SDR stopped sending; check its USB connection.")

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
                while True:
                    blocks.put(await reader.readexactly(_BLOCK_BYTES))
            except asyncio.IncompleteReadError:
                raise DeviceError(
                    f"{settings.source} closed the connection; check rtl_tcp and its dongle."
                ) from None
