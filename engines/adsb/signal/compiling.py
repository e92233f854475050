"""How the demodulator's kernels are compiled: like `core.arrays.kernel`, but leaner, as there are many of them."""

import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
from numba.extending import register_jitable

# These kernels never allocate, so they do without numba's runtime and its atomic count on every view of an array.
_OPTIONS = {
    "fastmath": {"nsz", "arcp", "contract", "afn", "reassoc"},
    "error_model": "numpy",
    "_nrt": False,
    "no_rewrites": True,
}


def entry[T: Callable[..., Any]](function: T) -> T:
    """A kernel that Python calls."""
    # numba's cache watches only the kernel's own file, not those of its steps. The name makes up for that.
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    function.__qualname__ += f"_{zlib.crc32(sources):08x}"
    return cast(T, numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **_OPTIONS)(function))


def step[T: Callable[..., Any]](function: T) -> T:
    """A kernel that only kernels call, which saves compiling a wrapper. Called from Python, it runs as Python."""
    return cast(T, register_jitable(no_cfunc_wrapper=True, **_OPTIONS)(function))
