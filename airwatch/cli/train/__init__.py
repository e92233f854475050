from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cyclopts import App

from airwatch.core.errors import InputError

app = App(name="train", help="Train a model. Needs the `train` extra.")

for _kind, _help in {
    "thermal": "Train the thermal detector.",
    "visible": "Train the colour detector.",
    "leader": "Train the network that reads a leader's width.",
    "horizon": "Train the horizon network.",
    "depth": "Train the drone detector of depth cameras and LIDARs.",
    "smoke": "Train the smoke detector.",
}.items():
    app.command(f"airwatch.cli.train.{_kind}:train", name=_kind, help=_help)


@contextmanager
def training(out: Path) -> Iterator[None]:
    """Refuse at the start, not after half an hour, to write where a model cannot or should not go."""
    if out.exists() or not out.parent.is_dir():
        raise InputError(f"{out} exists already, or its folder does not; give another --out.")
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"Training needs {error.name}; install airwatch with its `train` extra.") from None
    print(f"Wrote {out}.")
