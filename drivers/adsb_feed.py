"""Another receiver's server: dump1090, readsb or a Mode-S Beast, over TCP."""

import asyncio
import socket

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import DeviceError
from airwatch.core.mode_s import Batch, Record
from airwatch.core.samples import pack
from airwatch.core.settings.adsb import FEED_PORTS
from airwatch.drivers.adsb_codecs import BeastCodec, LineCodec
from airwatch.drivers.base import DeviceSource, Link
from airwatch.drivers.streams import host_and_port, tcp_stream

MAX_RECORDS = 256  # to a sample
SLOT_BYTES = 512 * MAX_RECORDS
HEARTBEAT_NS = 200 * MS

_PAUSE_S = 0.02  # between samples, so that a flood waits in the socket and does not overrun the ring
_READ_BYTES, _MOST_FULL_READS = 65_536, 4  # more in a row, and it is falling behind
# A server that vanishes without closing is noticed after 1 + 2 seconds.
_KEEP_ALIVE = {socket.TCP_KEEPIDLE: 1, socket.TCP_KEEPINTVL: 1, socket.TCP_KEEPCNT: 2}


class FeedClient(DeviceSource):
    """Stamps messages as they arrive: a feed may mix receivers, each with a clock of its own."""

    slot_bytes, period_ns = SLOT_BYTES, HEARTBEAT_NS

    def __init__(self, url: str, protocol: str) -> None:
        self._url, self._protocol, self._address = url, protocol, host_and_port(url, FEED_PORTS[protocol])

    async def read(self, link: Link) -> None:
        codec = BeastCodec() if self._protocol == "beast" else LineCodec()
        async with tcp_stream(*self._address) as (reader, writer):
            connection = writer.get_extra_info("socket")
            connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            for option, value in _KEEP_ALIVE.items():
                connection.setsockopt(socket.IPPROTO_TCP, option, value)
            full_reads = 0
            while True:
                data, t_ns = await self._receive(reader), now_ns()
                full_reads = full_reads + 1 if len(data) == _READ_BYTES else 0
                behind = full_reads > _MOST_FULL_READS
                link.set_degraded(
                    "it sends more than can be read, so its messages are late" if behind else None
                )
                records = [Record(entry.content) for entry in codec.feed(data)] if data else []
                for name in codec.counters:
                    self.counters[name] = self.counters.get(name, 0) + codec.counters[name]
                    codec.counters[name] = 0
                for start in range(0, len(records) or 1, MAX_RECORDS):
                    link.put(t_ns, pack(Batch(records[start : start + MAX_RECORDS], codec.unreadable)))
                    codec.unreadable = 0
                    await asyncio.sleep(_PAUSE_S)

    async def _receive(self, reader: asyncio.StreamReader) -> bytes:
        """Nothing, if the connection stands but is quiet."""
        deadline = asyncio.timeout(HEARTBEAT_NS / SECOND)
        try:
            async with deadline:
                if data := await reader.read(_READ_BYTES):
                    return data
        except OSError:  # a failed keep-alive is a TimeoutError too
            if deadline.expired():
                return b""
        raise DeviceError(f"The connection to {self._url} has ended; check its server and the network.")
