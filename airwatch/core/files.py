"""Opening the user's files, with an error that says what is wrong."""

import os
from pathlib import Path
from typing import Any

from airwatch.core.errors import InputError


def check_readable(path: Path) -> None:
    """Raise unless `path` is a file with something in it."""
    try:
        if path.is_fifo():  # a look at its start would use that up
            raise InputError(f"{path} is a pipe; save what it carries to a file first.")
        with path.open("rb") as file:
            empty = not file.read(1)
    except OSError as error:
        raise InputError(
            f"Cannot read {path} ({error.strerror}); check the path and its permissions."
        ) from None
    if empty:
        raise InputError(f"{path} is empty; give a file that holds data.")


def read_text(path: Path) -> str:
    check_readable(path)
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None


def check_new(path: Path, fix: str = "give another name") -> None:
    """Raise unless a file can be made there. Call it before the work, and not after half an hour of it."""
    if os.path.lexists(path):
        raise InputError(f"{path} exists already; {fix}.")
    if not path.parent.is_dir():
        raise InputError(f"There is no folder {path.parent} for {path.name}; make it, or {fix}.")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"This user cannot write in {path.parent}; {fix}.")


def write_atomically(path: Path, data: bytes) -> None:
    """After a crash or a power cut, `path` holds either all of `data` or what it held before."""
    partial = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with partial.open("wb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_numpy(path: Path) -> Any:
    """The array of a .npy file, or the arrays of a .npz file by name. Never a pickle."""
    import numpy as np

    check_readable(path)
    try:
        loaded = np.load(path, allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else dict(loaded)
    except Exception:  # a damaged header can raise nearly anything
        raise InputError(f"{path} is not a whole NumPy file of numbers; save it with numpy.save.") from None
