"""A second core for a first start, when numba has everything to compile and can only use one."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from airwatch.daemon.config import Config

# It takes as long as all the other kernels together. Once it is cached, this ends before it is waited for.
_DEMODULATOR = "from airwatch.engines.adsb.demodulator import Demodulator; Demodulator(2_400_000)"


@contextmanager
def compile_demodulator(config: Config) -> Iterator[Callable[[], object]]:
    """Fill numba's cache from another process. Gives the call that waits for it."""
    if all(sensor.kind != "adsb" for sensor in config.sensors.values()):
        yield lambda: None
        return
    # Should it fail, the engine compiles for itself, and reports the error.
    with subprocess.Popen([sys.executable, "-P", "-c", _DEMODULATOR], stderr=subprocess.DEVNULL) as child:
        try:
            yield child.wait
        finally:
            child.kill()
