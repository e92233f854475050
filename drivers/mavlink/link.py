"""One connection to an autopilot, shared by whatever reads from it or writes to it.

It has a thread and an event loop of its own, so it outlives any one user's restart, and no user
ever waits for it.
"""

import asyncio
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import DeviceError
from airwatch.core.settings.links import Endpoint, parse_endpoint
from airwatch.drivers.mavlink.codec import Encoder, Frame, Framer, Packet, dialect
from airwatch.drivers.mavlink.senders import SILENCE_NS, SenderFilter
from airwatch.drivers.mavlink.transport import Wire, open_wire
from airwatch.drivers.streams import cause_of

Listener = Callable[[Frame, int], None]  # called on the link's thread, with the time of arrival

COMPONENT = dialect.MAV_COMP_ID_OBSTACLE_AVOIDANCE
MAX_WAITING_PACKETS = 64
_MAX_WAIT_NS = 500 * MS
_RETRY_S = 0.5
_CLOSING_S = 0.5
_REOPEN_NS = 2 * SILENCE_NS

_links: dict[Endpoint, "MavlinkLink"] = {}


def link_to(endpoint: str, baud: int, system_id: int | None) -> "MavlinkLink":
    """The one link to that endpoint. It touches nothing until it is held."""
    key = parse_endpoint(endpoint)
    return _links.setdefault(key, MavlinkLink(endpoint, baud, system_id))


class MavlinkLink:
    """Hold it from one thread. Any thread may send."""

    def __init__(self, name: str, baud: int, system_id: int | None) -> None:
        self.name, self.endpoint, self.baud, self._system_id = name, parse_endpoint(name), baud, system_id
        self.senders = SenderFilter(system_id)
        self.counters = Counter[str](dict.fromkeys(("sent", "unsent", "bad_frames", "reconnects"), 0))
        self.failure: str | None = None  # why the wire is down
        self._encoder, self._proxy_encoder = Encoder(COMPONENT), Encoder(COMPONENT)
        self._waiting = deque[tuple[int, Packet, int | None]]()
        self._listeners: tuple[tuple[Listener, bool], ...] = ()
        self._holders = 0
        self._session: _Session | None = None

    @property
    def fault(self) -> str | None:
        """Why the autopilot cannot be reached now."""
        if self.senders.conflict:
            return f"{self.name} {self.senders.conflict}."
        if self.failure or self.senders.is_heard(now_ns()):
            return self.failure
        which = f"autopilot {self._system_id}" if self._system_id else "autopilot"
        check = "`baud`" if self.endpoint.scheme == "serial" else "the address"
        return f"No {which} is heard on {self.name}; check {check}, and that the port speaks MAVLink."

    @contextmanager
    def held(self, listener: Listener | None = None, *, components: bool = False) -> Iterator[None]:
        """Keep it connected, and pass `listener` the frames of the autopilot, or of all the aircraft's components."""
        self._listeners += ((listener, components),) if listener else ()
        self._holders += 1
        if self._holders == 1:
            self.failure, self._session = None, _Session(self)
        try:
            yield
        finally:
            self._listeners = tuple(other for other in self._listeners if other[0] is not listener)
            self._holders -= 1
            if self._holders == 0 and self._session:
                self._session.stop()
                self._session = None

    def send(self, packets: Sequence[Packet], as_system: int | None = None) -> None:
        """Never blocks. What cannot leave promptly is dropped, and counted."""
        room = max(MAX_WAITING_PACKETS - len(self._waiting), 0)
        self._waiting.extend((now_ns(), packet, as_system) for packet in packets[:room])
        self.counters["unsent"] += len(packets[room:])
        if packets and (session := self._session):
            session.wake()

    async def run(self, wakeup: asyncio.Event, stopping: threading.Event) -> None:
        while not stopping.is_set():
            try:
                async with open_wire(self.endpoint, self.name, self.baud) as wire:
                    self.failure = None
                    await self._talk(wire, wakeup, stopping)
            except DeviceError as error:
                self.failure = str(error)
            except Exception as error:
                self.failure = (
                    f"The link to {self.name} failed ({cause_of(error)}); check its cable or address."
                )
            wakeup.clear()
            if not stopping.is_set():
                self.counters["reconnects"] += 1
                with suppress(TimeoutError):
                    await asyncio.wait_for(wakeup.wait(), _RETRY_S)

    async def _talk(self, wire: Wire, wakeup: asyncio.Event, stopping: threading.Event) -> None:
        reading = asyncio.create_task(self._read(wire))
        reading.add_done_callback(lambda _: wakeup.set())
        alive_ns = beat_due_ns = now_ns()
        try:
            # A stream can die without an error, as when the far end of a TCP connection loses power.
            while now_ns() - alive_ns < _REOPEN_NS or self.endpoint.scheme.startswith("udp"):
                wakeup.clear()
                last = stopping.is_set()
                if reading.done():
                    reading.result()
                if now_ns() >= beat_due_ns:
                    beat_due_ns = now_ns() + SECOND
                    self._write(wire, _heartbeat())
                self._flush(wire)
                if last:
                    return
                if self.senders.is_heard(now_ns()):
                    alive_ns = now_ns()
                with suppress(TimeoutError):
                    async with asyncio.timeout((beat_due_ns - now_ns()) / SECOND):
                        await wakeup.wait()
        finally:
            reading.cancel()
            await asyncio.gather(reading, return_exceptions=True)

    async def _read(self, wire: Wire) -> None:
        framer, bad_before = Framer(), self.counters["bad_frames"]
        while True:
            data = await wire.read()
            arrival_ns = now_ns()
            for frame in framer.feed(data):
                if self.senders.accepts(frame, arrival_ns):
                    wire.keep_peer()
                    for listener, _ in self._listeners:
                        listener(frame, arrival_ns)
                elif self.senders.is_aboard(frame):
                    for listener, components in self._listeners:
                        if components:
                            listener(frame, arrival_ns)
            self.counters["bad_frames"] = bad_before + framer.bad_frames

    def _flush(self, wire: Wire) -> None:
        while self._waiting:
            queued_ns, packet, as_system = self._waiting.popleft()
            if now_ns() - queued_ns < _MAX_WAIT_NS:
                self._write(wire, packet, as_system)
            else:
                self.counters["unsent"] += 1

    def _write(self, wire: Wire, packet: Packet, as_system: int | None = None) -> None:
        # A component of the aircraft takes its system id. Until that is known, we only make ourselves heard.
        system = self.senders.autopilot[0] if self.senders.autopilot else self._system_id or 1
        wire.write((self._proxy_encoder if as_system else self._encoder).encode(packet, as_system or system))
        self.counters["sent"] += 1


class _Session:
    """The thread that runs a link while it is held."""

    def __init__(self, link: MavlinkLink) -> None:
        self._loop = asyncio.new_event_loop()
        self._wakeup, self._stopping = asyncio.Event(), threading.Event()
        self._task: asyncio.Task[None] | None = None
        self._thread = threading.Thread(target=self._run, args=(link,), name="mavlink", daemon=True)
        self._thread.start()

    def _run(self, link: MavlinkLink) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._main(link))

    async def _main(self, link: MavlinkLink) -> None:
        self._task = asyncio.current_task()
        with suppress(asyncio.CancelledError):
            await link.run(self._wakeup, self._stopping)

    def _cancel(self) -> None:
        if self._task:
            self._task.cancel()

    def wake(self) -> None:
        with suppress(RuntimeError):  # the loop has closed
            self._loop.call_soon_threadsafe(self._wakeup.set)

    def stop(self) -> None:
        """Gives the last packets a moment to leave, but does not wait for a connection that hangs."""
        self._stopping.set()
        self.wake()
        with suppress(RuntimeError):
            self._loop.call_soon_threadsafe(self._loop.call_later, _CLOSING_S / 5, self._cancel)
        self._thread.join(_CLOSING_S)


def _heartbeat() -> Packet:
    return dialect.MAVLink_heartbeat_message(
        dialect.MAV_TYPE_ONBOARD_CONTROLLER, dialect.MAV_AUTOPILOT_INVALID, 0, 0, dialect.MAV_STATE_ACTIVE, 3
    )
