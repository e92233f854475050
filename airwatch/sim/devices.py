"""Devices at wire level. Each runs a thread that delivers what a function gives it, on schedule."""

import os
import socket
import struct
import threading
import tty
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from airwatch.core.arrays import Array
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.ring import RingWriter


class Device[T](ABC):
    """Delivers `make(index)` at `start_ns + index * period_ns`. `source` is what a configuration calls it."""

    source: str

    def __init__(self, make: Callable[[int], T], period_ns: float, start_ns: int) -> None:
        self._make, self._period_ns, self._start_ns = make, period_ns, start_ns
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.silent = False  # still plugged in, but sending nothing
        self.delivered = 0

    @abstractmethod
    def _deliver(self, t_ns: int, data: T) -> None: ...

    @abstractmethod
    def _release(self) -> None: ...

    def _run(self) -> None:
        index = 0
        while True:
            # Far behind, a real device would have lost these, not sent them in a rush.
            index = max(index, int((now_ns() - self._start_ns - SECOND // 2) / self._period_ns))
            t_ns, data = self._start_ns + round(index * self._period_ns), self._make(index)
            if self._stop.wait((t_ns - now_ns()) / SECOND):
                return
            if not self.silent:
                self._deliver(t_ns, data)
                self.delivered += 1
            index += 1

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.unplug()

    def unplug(self) -> None:
        if not self._stop.is_set():
            self._stop.set()
            self._thread.join()
            self._release()


class RingCamera(Device[Array]):
    def __init__(self, make: Callable[[int], Array], period_ns: float, start_ns: int, name: str) -> None:
        super().__init__(make, period_ns, start_ns)
        self._ring = RingWriter(name, slot_bytes=make(0).nbytes, slots=4)
        self.source = f"ring:{name}"

    def _deliver(self, t_ns: int, data: Array) -> None:
        self._ring.write(t_ns, data)

    def _release(self) -> None:
        self._ring.close()


class SerialDevice(Device[bytes]):
    """A pseudo-terminal. Like a UART, it loses what nobody reads."""

    def __init__(self, make: Callable[[int], bytes], period_ns: float, start_ns: int) -> None:
        super().__init__(make, period_ns, start_ns)
        self._near, self._far = os.openpty()
        tty.setraw(self._far)
        os.set_blocking(self._near, False)
        self.source = os.ttyname(self._far)

    def _deliver(self, t_ns: int, data: bytes) -> None:
        with suppress(BlockingIOError):
            os.write(self._near, data)

    def _release(self) -> None:
        os.close(self._near)
        os.close(self._far)


class RtlTcpServer(Device[Array]):
    """rtl_tcp on a loopback port, for one client at a time. `commands` keeps what that client has set."""

    def __init__(self, make: Callable[[int], Array], period_ns: float, start_ns: int, port: int = 0) -> None:
        super().__init__(make, period_ns, start_ns + round(period_ns))  # a block leaves when it is full
        self._listener = socket.create_server(("127.0.0.1", port))
        self._listener.setblocking(False)
        self._client: socket.socket | None = None
        self._requests = b""
        self.commands: dict[int, int] = {}
        self.source = f"rtltcp://127.0.0.1:{self._listener.getsockname()[1]}"

    def _deliver(self, t_ns: int, data: Array) -> None:
        try:
            if self._client is None:
                self._client, self._requests = self._listener.accept()[0], b""
                self._client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDTIMEO, struct.pack("ll", 1, 0))
                self._client.sendall(b"RTL0" + struct.pack(">II", 5, 29))  # an R820T
            self._client.sendall(data.data)
            with suppress(BlockingIOError):
                self._requests += self._client.recv(4096, socket.MSG_DONTWAIT)
            whole = len(self._requests) // 5 * 5
            self.commands.update(struct.iter_unpack(">Bi", self._requests[:whole]))
            self._requests = self._requests[whole:]
        except OSError:
            self._hang_up()

    def _hang_up(self) -> None:
        if self._client:
            self._client.close()
        self._client = None

    def _release(self) -> None:
        self._hang_up()
        self._listener.close()
