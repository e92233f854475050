"""A labelled folder: videos or pictures beside a `labels.csv` of boxes."""

import unicodedata
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, NamedTuple

import msgspec
import numpy as np

from airwatch.core.arrays import Floats
from airwatch.core.errors import InputError
from airwatch.drivers.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES, list_files
from airwatch.lab.tables import read_table

_Extent = Annotated[float, msgspec.Meta(gt=0, le=1e5)]
_Position = Annotated[float, msgspec.Meta(ge=-1e5, le=1e5)]


class Label(NamedTuple):
    box: tuple[float, float, float, float]
    name: str


@dataclass(frozen=True)
class Clip:
    path: Path
    labels: dict[int, list[Label]]  # by frame; a frame with no entry is empty sky
    distance_bin: str | None


class _LabelRow(msgspec.Struct):
    clip: str
    frame: Annotated[int, msgspec.Meta(ge=0)]
    name: str = msgspec.field(name="class")
    x: _Position
    y: _Position
    w: _Extent
    h: _Extent


class _ClipRow(msgspec.Struct):
    clip: str
    distance_bin: str | None = None


def read_clips(folder: Path) -> list[Clip]:
    """Every video and picture in the folder, with its labels."""
    rows = read_table(folder / "labels.csv", _LabelRow)
    paths = list_files(folder, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
    by_name = {path.stem: path for path in paths} | {path.name: path for path in paths}
    stems = Counter(path.stem for path in paths)
    labels: dict[Path, dict[int, list[Label]]] = {path: defaultdict(list) for path in paths}
    for row in rows:
        if row.clip not in by_name:
            raise InputError(
                f"labels.csv names the clip {row.clip!r}, which is not in {folder}; add or rename it."
            )
        if stems[row.clip] > 1:
            raise InputError(
                f"labels.csv names the clip {row.clip!r}, which fits several files; add its suffix."
            )
        path, name = by_name[row.clip], unicodedata.normalize("NFKC", row.name).lower().rstrip(".")
        if row.frame and path.suffix.lower() in IMAGE_SUFFIXES:
            raise InputError(
                f"labels.csv gives the picture {row.clip!r} a frame {row.frame}; count frames from 0."
            )
        labels[path][row.frame].append(Label((row.x, row.y, row.w, row.h), name))
    index = folder / "clips.csv"
    bins = (
        {by_name.get(row.clip): row.distance_bin for row in read_table(index, _ClipRow)}
        if index.exists()
        else {}
    )
    return [Clip(path, dict(labels[path]), (bins.get(path) or "").lower() or None) for path in paths]


def warp_labels(labels: list[Label], warp: Floats) -> list[Label]:
    """The labels of a picture after `cv2.warpAffine`. Some may then lie outside it."""
    moved = []
    for (x, y, w, h), name in labels:
        cx, cy = (warp @ (x + w / 2 - 0.5, y + h / 2 - 0.5, 1) + 0.5).tolist()
        w, h = np.sqrt(warp[:, :2] ** 2 @ (w * w, h * h)).tolist()  # the box around a turned ellipse
        moved.append(Label((cx - w / 2, cy - h / 2, w, h), name))
    return moved
