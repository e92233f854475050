"""The subscriber library.

    with Client(topics=["tracks"]) as client:
        for update in client:
            print(update.message)

Silence is never an empty sky: when the daemon stops publishing, receiving raises `StaleError`.
"""

import os
import sys
import time
import weakref
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

import msgspec
import zmq

from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.messages import DEFAULT_ENDPOINT, FORMAT_VERSION, TOPICS, Health, Message
from airwatch.core.messages.commands import AnyCommand, Reply

_DECODERS = {topic.encode(): msgspec.msgpack.Decoder(kind) for topic, kind in TOPICS.items()}
_MAX_MESSAGE_BYTES = 16 << 20
_MAX_DRAINED = 10_000
_SAME_CLOCK_NS = 5 * 10**9
_HANDSHAKES = (
    zmq.EVENT_HANDSHAKE_SUCCEEDED
    | zmq.EVENT_HANDSHAKE_FAILED_AUTH
    | zmq.EVENT_HANDSHAKE_FAILED_PROTOCOL
    | zmq.EVENT_HANDSHAKE_FAILED_NO_DETAIL
)
_NO_DELAY = ("", 0, 0)  # its run, its value, and when it was last revised


class StaleError(AirwatchError, TimeoutError):
    """The daemon has sent nothing current for too long. Whatever it sent before no longer holds."""


class AccessError(StaleError):
    """Nothing comes because the daemon and this client do not accept each other's keys."""


class _Connection:
    """A socket that comes back after a lost link, and can tell why it was turned away."""

    def __init__(self, kind: int, endpoint: str, key: str | os.PathLike[str] | None) -> None:
        self.endpoint, over_tcp = endpoint, endpoint.startswith("tcp://")
        # A socket file has an owner instead, so a demo runs whatever the environment holds.
        self.key_path = (
            ((os.environ.get("AIRWATCH_KEY") if key is None else key) or None) if over_tcp else None
        )
        options = _curve_options(self.key_path) if self.key_path else {}
        options |= {zmq.LINGER: 0, zmq.MAXMSGSIZE: _MAX_MESSAGE_BYTES, zmq.IPV6: "[" in endpoint}
        # A subscriber only listens, so without probes it would wait for good on an aircraft that has rebooted.
        options |= {zmq.TCP_KEEPALIVE: 1, zmq.TCP_KEEPALIVE_IDLE: 1, zmq.TCP_KEEPALIVE_INTVL: 1}
        options |= {zmq.TCP_KEEPALIVE_CNT: 3, zmq.CONNECT_TIMEOUT: 3000}
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context.instance()
        self.socket, self._events = context.socket(kind), context.socket(zmq.PAIR)
        for option, value in options.items():
            self.socket.setsockopt(option, value)
        self._events.rcvhwm = 0  # one for each handshake; a full queue would stop ZeroMQ's own thread
        self.socket.monitor(events := f"inproc://{os.urandom(8).hex()}", _HANDSHAKES)
        self._events.connect(events)
        self.close = weakref.finalize(self, _close, self.socket, self._events)
        try:
            self.socket.connect(endpoint)
        except zmq.ZMQError:
            self.close()
            raise InputError(
                f"{endpoint} is not a ZeroMQ address; write it like {DEFAULT_ENDPOINT}."
            ) from None

    def refusal(self) -> str | None:
        """Why the last handshake failed, if it did. It is then tried again, as ZeroMQ alone would not."""
        events = []
        while self._events.poll(0):
            events.append(int.from_bytes(self._events.recv_multipart()[0][:2], sys.byteorder))
        if not events or events[-1] == zmq.EVENT_HANDSHAKE_SUCCEEDED:
            return None
        self.socket.disconnect(self.endpoint)
        self.socket.connect(self.endpoint)
        if not self.endpoint.startswith("tcp://"):
            return None
        if self.key_path is None:
            return f"{self.endpoint} needs a key, or is not airwatch; set AIRWATCH_KEY to a file from `airwatch keys`."
        if events[-1] == zmq.EVENT_HANDSHAKE_FAILED_AUTH:
            return (
                f"{self.endpoint} does not admit {self.key_path}; make a new key there with `airwatch keys`."
            )
        return (
            f"{self.key_path} is not a key for {self.endpoint}; "
            "use one made for that daemon at its `remote_bind` address, or none at a local one."
        )


def _close(socket: zmq.Socket[bytes], events: zmq.Socket[bytes]) -> None:
    """In this order, even for a client that is just dropped: an event with no reader would block ZeroMQ."""
    if not socket.closed:
        socket.disable_monitor()
    socket.close()
    events.close()


def _curve_options(path: str | os.PathLike[str]) -> dict[int, int | bytes]:
    from pathlib import Path

    from airwatch.core.keys import ClientKey, read_key  # only a remote client pays for TOML

    key = read_key(Path(path).expanduser(), ClientKey)
    return {
        zmq.CURVE_SERVERKEY: key.daemon_public_key.encode(),
        zmq.CURVE_PUBLICKEY: key.public_key.encode(),
        zmq.CURVE_SECRETKEY: key.secret_key.encode(),
    }


@dataclass(slots=True)
class Update[T: Message]:
    message: T
    missed: int  # messages of this topic that were lost or skipped since the last update
    restarted: bool  # a new run of the daemon, whose track ids start again
    age_s: float  # how long it has waited in queues


class _Subscription:
    """All that the two clients share: decoding, gaps and age."""

    def __init__(
        self,
        endpoint: str = DEFAULT_ENDPOINT,
        topics: Iterable[str] = TOPICS,
        *,
        stale_after_s: float = 1.0,
        key: str | os.PathLike[str] | None = None,
    ) -> None:
        self.endpoint, self.stale_after_s = endpoint, stale_after_s
        self._topics = set(topics)
        if unknown := self._topics - set(TOPICS):
            raise InputError(f"There is no topic {min(unknown)!r}; the topics are {', '.join(TOPICS)}.")
        self._connection = _Connection(zmq.SUB, endpoint, key)
        self._socket = self._connection.socket
        # Health always comes, so it tells a quiet topic from a dead daemon.
        for topic in self._topics | {Health.topic}:
            self._socket.subscribe(topic)
        self._last: dict[str, tuple[str, int]] = {}  # the run and number last handed out, by topic
        self._heard: dict[str, int] = {}  # the number last read, by topic
        self._least_delay = _NO_DELAY
        self._current_ns = self._watched_ns = time.monotonic_ns()  # last heard, and last seen empty
        self._wake_ns = 0  # when the present wait runs out

    def close(self) -> None:
        self._connection.close()

    def _take(self, kind: type[Message] | None) -> Update[Any] | None:
        """Without blocking: the next current message, or, given a `kind`, the newest of that kind."""
        found = None
        for _ in range(_MAX_DRAINED):
            try:
                topic, *payload = self._socket.recv_multipart(zmq.NOBLOCK)
            except zmq.Again:
                self._watched_ns = time.monotonic_ns()
                break
            if topic not in _DECODERS or len(payload) != 1:
                continue
            message = self._decode(topic, payload[0])
            self._notice_repeat(message)
            age_s = self._age_s(message)
            if age_s > self.stale_after_s:
                continue
            self._current_ns = time.monotonic_ns()
            if kind is None and message.topic in self._topics:
                return self._update(message, age_s)
            if type(message) is kind:
                found = message, age_s
        return self._update(*found) if found else None

    def _decode(self, topic: bytes, payload: bytes) -> Message:
        try:
            message = _DECODERS[topic].decode(payload)
        except msgspec.DecodeError as error:
            raise AirwatchError(
                f"{self.endpoint} sent a message that cannot be read ({error}); check the address."
            ) from None
        if message.v != FORMAT_VERSION:
            raise AirwatchError(f"{self.endpoint} speaks wire format {message.v}; upgrade this client.")
        return message

    def _notice_repeat(self, message: Message) -> None:
        """An offline run has the same id each time, so only its numbers show that it has begun again."""
        if message.run_id != self._least_delay[0]:
            self._heard = {}
        elif message.seq < self._heard.get(message.topic, 0):
            self._heard, self._least_delay = {}, _NO_DELAY
            self._last = dict.fromkeys(self._last, ("", 0))
        self._heard[message.topic] = message.seq

    def _age_s(self, message: Message) -> float:
        """Delay beyond the least seen in this run. The daemon's clock may be another machine's."""
        now_ns = time.monotonic_ns()
        run_id, least_ns, revised_ns = self._least_delay
        unwatched_s = (now_ns - self._watched_ns) / 1e9
        if run_id != message.run_id and unwatched_s > self.stale_after_s:
            return unwatched_s  # nothing to compare with yet, and it may have lain there all along
        delay_ns = now_ns - message.t_ns
        drift_ns = (now_ns - revised_ns) // 5000
        least_ns = min(least_ns + drift_ns, delay_ns) if run_id == message.run_id else delay_ns
        if message.mode == "replay":  # its clock may run slow, so only a wait in our own queue counts
            least_ns = max(least_ns, delay_ns - (now_ns - self._watched_ns))
        self._least_delay = message.run_id, least_ns, now_ns
        return (delay_ns - least_ns) / 1e9

    def _update(self, message: Message, age_s: float) -> Update[Message]:
        run_id, seq = self._last.get(message.topic, (message.run_id, message.seq - 1))
        self._last[message.topic] = message.run_id, message.seq
        restarted = run_id != message.run_id
        return Update(message, message.seq if restarted else message.seq - seq - 1, restarted, age_s)

    def _patience_ms(self, since_ns: int, timeout_s: float | None) -> int:
        """How much longer to wait. Raises once that is no time at all."""
        limit_s = self.stale_after_s if timeout_s is None else timeout_s
        left_ns = max(since_ns, self._current_ns) + round(limit_s * 1e9) - time.monotonic_ns()
        if left_ns <= 0:
            if refusal := self._connection.refusal():
                raise AccessError(refusal)
            raise StaleError(
                f"Nothing has come from {self.endpoint} for {limit_s:g} s; check that the daemon is running."
            )
        self._wake_ns = time.monotonic_ns() + left_ns
        return left_ns // 1_000_000 + 1

    def _woke(self) -> None:
        """A process that was frozen in its wait has not been watching."""
        self._watched_ns = min(time.monotonic_ns(), self._wake_ns)

    def _check_subscribed(self, kind: type[Message] | None) -> None:
        if kind is not None and kind.topic not in self._topics | {Health.topic}:
            raise InputError(f"This client does not subscribe to {kind.topic}; add it to `topics`.")


class Client(_Subscription):
    """Blocking. Use it from one thread."""

    def receive(self, timeout_s: float | None = None) -> Update[Message]:
        """The next message, in order. Stale ones are skipped, and counted in `missed`."""
        return self._wait(None, timeout_s)

    def newest[T: Message](self, kind: type[T], timeout_s: float | None = None) -> Update[T]:
        """The newest unread message of one kind. All else that is queued is discarded."""
        return self._wait(kind, timeout_s)

    def _wait(self, kind: type[Message] | None, timeout_s: float | None) -> Update[Any]:
        self._check_subscribed(kind)
        since_ns = time.monotonic_ns()
        while (update := self._take(kind)) is None:
            self._socket.poll(self._patience_ms(since_ns, timeout_s))
            self._woke()
        return update

    def __iter__(self) -> Iterator[Update[Message]]:
        while True:
            yield self.receive()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Subscription):
    """`Client`, for asyncio."""

    async def receive(self, timeout_s: float | None = None) -> Update[Message]:
        return await self._wait(None, timeout_s)

    async def newest[T: Message](self, kind: type[T], timeout_s: float | None = None) -> Update[T]:
        return await self._wait(kind, timeout_s)

    async def _wait(self, kind: type[Message] | None, timeout_s: float | None) -> Update[Any]:
        import zmq.asyncio  # brings in asyncio, which would slow every command's start

        self._check_subscribed(kind)
        since_ns = time.monotonic_ns()
        while (update := self._take(kind)) is None:
            poller = zmq.asyncio.Poller()
            poller.register(self._socket, zmq.POLLIN)
            await poller.poll(self._patience_ms(since_ns, timeout_s))
            self._woke()
        return update

    async def __aiter__(self) -> AsyncIterator[Update[Message]]:
        while True:
            yield await self.receive()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self.close()


def send_command(
    command: AnyCommand,
    endpoint: str = DEFAULT_ENDPOINT,
    timeout_s: float = 2.0,
    *,
    key: str | os.PathLike[str] | None = None,
) -> str:
    """Give a command to the daemon that publishes at `endpoint`. Returns its answer."""
    with Client(endpoint, [Health.topic], key=key) as client:
        health = client.newest(Health, timeout_s).message
    address = _command_address(health, client._connection)
    with closing(_Connection(zmq.REQ, address, key)) as connection:
        connection.socket.send(msgspec.msgpack.encode(command))
        if not connection.socket.poll(round(timeout_s * 1000)):
            if connection.key_path is None:
                raise StaleError(f"No answer came from {address}; check that the daemon is still running.")
            if connection.refusal():
                raise AccessError(
                    f"{connection.key_path} may watch but not command; "
                    "make a key with `airwatch keys NAME --command`."
                )
            raise StaleError(
                f"No answer came from {address}; set `remote_commands = true` under [publish], and open that port."
            )
        reply = msgspec.msgpack.decode(connection.socket.recv(), type=Reply)
    if not reply.ok:
        raise InputError(reply.text)
    return reply.text


def _command_address(health: Health, via: _Connection) -> str:
    address = health.command_endpoint
    if address is None or not address.startswith("ipc://"):
        raise AirwatchError(f"The run at {via.endpoint} takes no commands; only a daemon in real time does.")
    if via.key_path:
        from airwatch.core.settings.publish import next_port

        return next_port(via.endpoint)
    # Through a tunnel, the socket file of that name would be some other daemon's: this machine's own.
    if abs(time.monotonic_ns() - health.t_ns) > _SAME_CLOCK_NS:
        raise AccessError(f"The daemon at {via.endpoint} is on another machine; commanding it needs a key.")
    if not os.access(address.removeprefix("ipc://"), os.W_OK):
        raise AccessError(
            f"{address} is closed to this user; give commands as the daemon's user, or in the service's group."
        )
    return address
