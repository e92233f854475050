"""A folder of pictures with a `labels.csv` of boxes around their smoke."""

from collections import defaultdict
from pathlib import Path
from typing import Annotated, NamedTuple

import cv2
import numpy as np
from msgspec import Meta, Struct

from airwatch.core.arrays import Array
from airwatch.core.errors import InputError
from airwatch.core.files import check_readable
from airwatch.core.messages.base import Box
from airwatch.drivers.images import read_picture, to_colour, to_grey
from airwatch.lab.tables import read_table

_Extent = Annotated[float, Meta(gt=0, le=1e5)]
_Position = Annotated[float, Meta(ge=-1e5, le=1e5)]
_DRIFTS = ("left", "right", "up")


class Labelled(NamedTuple):
    path: Path
    boxes: list[Box]  # none for a clear picture
    mask: Path | None
    drift: str | None  # the way that the plume leans from its source

    def read(self) -> Array:
        image = to_colour(read_picture(self.path))
        height, width = image.shape[:2]
        for x, y, w, h in self.boxes:
            if max(w, h) <= 1 or x >= width or y >= height or min(x + w, y + h) <= 0:
                raise InputError(
                    f"The box {x:g},{y:g},{w:g},{h:g} covers nothing of {self.path}, which is {width}x{height}; "
                    "give boxes in pixels."
                )
        return image

    def outline(self) -> Array:
        """Two channels: 255 for smoke, and 255 where that is known. Without a mask, a box's rim is not."""
        shape = self.read().shape[:2]
        smoke, known = np.zeros(shape, np.uint8), np.full(shape, 255, np.uint8)
        for x, y, w, h in self.boxes:
            cv2.rectangle(known, (round(x), round(y), round(w), round(h)), 0, -1)
            cv2.ellipse(smoke, ((x + w / 2, y + h / 2), (0.6 * w, 0.6 * h), 0), 255, -1)
        if self.mask:
            smoke = (to_grey(read_picture(self.mask)) > 0).astype(np.uint8) * np.uint8(255)
            if smoke.shape != shape:
                raise InputError(f"{self.mask} is not the size of {self.path}; resize or remove it.")
        return np.dstack([smoke, known | smoke])


class _BoxRow(Struct):
    image: str
    x: _Position | None
    y: _Position | None
    w: _Extent | None
    h: _Extent | None


class _ImageRow(Struct):
    image: str
    mask: str | None = None
    drift: str | None = None


def read_labelled(folder: Path) -> list[Labelled]:
    """The pictures that `labels.csv` names. An `images.csv` may give their masks and drifts."""
    table, index = folder / "labels.csv", folder / "images.csv"
    boxes = defaultdict[Path, list[Box]](list)
    for row in read_table(table, _BoxRow):
        found = boxes[_file(folder, row.image)]
        if row.x is not None and row.y is not None and row.w and row.h:
            found.append((row.x, row.y, row.w, row.h))
        elif (row.x, row.y, row.w, row.h) != (None,) * 4:
            raise InputError(
                f"{table} has part of a box for {row.image!r}; give x, y, w and h, or none of them."
            )
    if not boxes:
        raise InputError(f"{table} names no picture; add a row for each.")
    notes = {_file(folder, row.image): row for row in read_table(index, _ImageRow)} if index.exists() else {}
    pictures = []
    for path, found in boxes.items():
        note = notes.get(path, _ImageRow(""))
        drift = note.drift and note.drift.lower()
        if drift and drift not in _DRIFTS:
            raise InputError(f"{index} has drift = {note.drift!r}; write {', '.join(_DRIFTS)} or nothing.")
        pictures.append(Labelled(path, found, _file(folder, note.mask) if note.mask else None, drift))
    return pictures


def _file(folder: Path, name: str) -> Path:
    path = folder / name.replace("\\", "/")
    check_readable(path)
    return path
