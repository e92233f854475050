"""A second core for a first start, when numba has everything to compile and can only use one."""

import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from airwatch.daemon.config import Config

# It takes as long as all the other kernels together.
_DEMODULATOR = "from airwatch.engines.adsb.demodulator import Demodulator; Demodulator(2_400_000)"
_SOURCES = Path(__file__).parents[1] / "engines/adsb/signal"


@contextmanager
def compile_demodulator(config: Config) -> Iterator[Callable[[], object]]:
    """Fill numba's cache from another process. Gives the call that waits for it."""
    if all(sensor.kind != "adsb" for sensor in config.sensors.values()) or _seems_cached():
        yield lambda: None
        return
    # Should it fail, the engine compiles for itself, and reports the error.
    with subprocess.Popen([sys.executable, "-P", "-c", _DEMODULATOR], stderr=subprocess.DEVNULL) as child:
        try:
            yield child.wait
        finally:
            child.kill()


def _seems_cached() -> bool:
    """A second process would then only slow a restart. A wrong guess either way costs time, and nothing else."""
    folder = os.environ.get("NUMBA_CACHE_DIR")
    indexes = (
        Path(folder).glob("signal_*/search.*.nbi") if folder else _SOURCES.glob("__pycache__/search.*.nbi")
    )
    edited_s = max(path.stat().st_mtime for path in _SOURCES.glob("*.py"))
    return any(path.stat().st_mtime > edited_s for path in indexes)
