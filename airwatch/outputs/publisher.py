"""The ZeroMQ publisher."""

from contextlib import ExitStack

import zmq

from airwatch.core.encoding import to_msgpack
from airwatch.core.messages import Message
from airwatch.core.settings.publish import Remote
from airwatch.outputs.base import Output
from airwatch.outputs.sockets import Gate, bind_exclusively

# ZeroMQ keeps the oldest messages for a stalled subscriber, so a long queue only makes it staler.
QUEUE_MESSAGES = 256
_MAX_SUBSCRIPTION_BYTES = 4096
_LINGER_MS = 300  # for the last snapshot, which says that the sensors have ended


class Publisher(Output):
    def __init__(self, endpoint: str, remote: Remote | None = None) -> None:
        with ExitStack() as held:
            context = held.enter_context(zmq.Context())
            self._gate = Gate(context, remote, "subscribers", held) if remote else None
            self._socket = held.enter_context(context.socket(zmq.PUB))
            self._socket.sndhwm, self._socket.linger = QUEUE_MESSAGES, _LINGER_MS
            self._socket.maxmsgsize = _MAX_SUBSCRIPTION_BYTES
            bind_exclusively(self._socket, endpoint, held)
            if self._gate:
                self._gate.bind(self._socket, held)
            self._held = held.pop_all()

    def send(self, message: Message) -> None:
        self._socket.send_multipart((message.topic.encode(), to_msgpack(message)))

    def close(self) -> None:
        self._held.close()

    @property
    def counters(self) -> dict[str, float]:
        return {"subscribers_refused": self._gate.refused} if self._gate else {}
