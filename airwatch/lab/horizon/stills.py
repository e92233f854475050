"""A folder of labelled horizons: `labels.csv`, `images/` and, optionally, `sky-masks/`."""

from pathlib import Path

from msgspec import Struct

from airwatch.core.arrays import Array
from airwatch.core.errors import InputError
from airwatch.drivers.images import read_picture, to_grey
from airwatch.lab.tables import read_table


class Still(Struct, frozen=True):
    image: str
    slope: float
    intercept: float
    flight: str = ""

    def picture(self, folder: Path) -> Array:
        return read_picture(folder / "images" / self.image)

    def mask_path(self, folder: Path) -> Path:
        return (folder / "sky-masks" / self.image).with_suffix(".png")

    def sky(self, folder: Path) -> Array:
        return to_grey(read_picture(self.mask_path(folder))) > 0


def holds_stills(folder: Path) -> bool:
    return (folder / "images").is_dir() and (folder / "labels.csv").exists()


def read_stills(folder: Path, flights: list[str] | None = None) -> list[Still]:
    """Those of the named flights, or all."""
    stills = read_table(folder / "labels.csv", Still)
    if unknown := set(flights or ()) - {still.flight for still in stills}:
        raise InputError(
            f"{folder / 'labels.csv'} has no flight {min(unknown)!r}; check its `flight` column."
        )
    if not stills:
        raise InputError(f"{folder / 'labels.csv'} has no rows; add one for each picture.")
    return [still for still in stills if not flights or still.flight in flights]
