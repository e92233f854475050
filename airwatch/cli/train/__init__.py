from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cyclopts import App

from airwatch.core.errors import InputError
from airwatch.core.files import check_new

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
    check_new(out, "give another --out")
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(f"Training needs {error.name}; install airwatch with its `train` extra.") from None
    print(f"Wrote {out}.")
