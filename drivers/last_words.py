"""Bytes that reach a device even if the daemon is killed outright, or hangs."""

import os
import subprocess
import sys

# It outlives a signal to the whole service, and its input closes however its parent dies.
_GUARD = """
import os, select, signal, sys
for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
    signal.signal(number, signal.SIG_IGN)
os.write(1, b"!")
select.select([0], [], [], float(sys.argv[3]))
os.write(int(sys.argv[1]), bytes.fromhex(sys.argv[2]))
"""


class LastWords:
    """A small process that writes `words` to `fd` when told to, when we die, or after `limit_s`."""

    def __init__(self, fd: int, words: bytes, limit_s: float) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-I", "-S", "-c", _GUARD, str(fd), words.hex(), str(limit_s)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            pass_fds=[fd],
            start_new_session=True,
        )
        assert self._process.stdout
        self._output = self._process.stdout
        os.set_blocking(self._output.fileno(), False)
        self._ready = False

    @property
    def on_guard(self) -> bool:
        self._ready = self._ready or bool(self._output.read(1))
        return self._ready and not self.gone

    @property
    def gone(self) -> bool:
        return self._process.poll() is not None

    def speak(self) -> None:
        """Does not wait for it."""
        assert self._process.stdin
        self._process.stdin.close()

    def withdraw(self) -> None:
        self._process.kill()
        with self._process:  # closes its pipes, and reaps it
            pass
