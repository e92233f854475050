"""Real recordings with no drone in them, as the drivers read them."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from airwatch.core.arrays import Array, Floats32
from airwatch.core.errors import InputError
from airwatch.core.files import read_text
from airwatch.core.ranging import split_depth_sample
from airwatch.core.settings.depth import DepthSettings, LidarSettings
from airwatch.drivers.base import FileSource, Source
from airwatch.drivers.depth import open_depth
from airwatch.drivers.images import read_picture, to_grey
from airwatch.drivers.lidar import SCAN_SUFFIXES, SEQUENCE_SUFFIXES, open_lidar
from airwatch.lab.offline import source_of
from airwatch.sim.stereo import StereoRig


class Backdrop(NamedTuple):
    rig: StereoRig
    depth_m: Floats32
    pair: tuple[Array, Array] | None  # grey levels, if the depth came from matching them


def _folders(paths: Sequence[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            raise InputError(f"{path} is not a folder; give folders of recordings.")
        yield from [path, *sorted(child for child in path.iterdir() if child.is_dir())]


def depth_scenes(paths: Sequence[Path]) -> list[DepthSettings]:
    """Each folder, here or one level down, that holds depth/ and a camera.json."""
    scenes = []
    for folder in _folders(paths):
        if (path := folder / "camera.json").exists():
            try:
                camera = json.loads(read_text(path))
                fx, fy, cx, cy = (float(camera[key]) for key in ("fx", "fy", "cx", "cy"))
                scale = float(camera.get("depth_unit_m", 0.001))
                baseline_m = float(camera.get("baseline_m", 0.12))
            except (ValueError, KeyError, TypeError):
                raise InputError(
                    f"{path} is not a camera; give JSON with the numbers fx, fy, cx and cy."
                ) from None
            source = source_of(folder / "depth")
            scenes.append(
                DepthSettings(
                    source=source, intrinsics=(fx, fy, cx, cy), depth_scale=scale, baseline_m=baseline_m
                )
            )
    return scenes


def lidar_recordings(paths: Sequence[Path]) -> list[LidarSettings]:
    """Each capture or sequence, here or one level down, and each folder of single scans."""
    recordings = []
    for folder in _folders(paths):
        files = sorted(folder.iterdir())
        for file in files:
            if file.suffix.lower() in SEQUENCE_SUFFIXES:
                metadata = file.with_suffix(".json")
                recordings.append(
                    LidarSettings(source=source_of(file), metadata=metadata if metadata.exists() else None)
                )
        if any(file.suffix.lower() in SCAN_SUFFIXES for file in files):
            recordings.append(LidarSettings(source=source_of(folder)))
    return recordings


def read_backdrops(scene: DepthSettings) -> list[Backdrop]:
    eyes = [sorted(Path(scene.source).with_name(side).glob("*.*")) for side in ("left", "right")]
    backdrops = []
    for index, data in enumerate(_samples(open_depth(scene))):
        depth_m, lens = split_depth_sample(data)
        pair = [to_grey(read_picture(eye[index])) for eye in eyes if index < len(eye)]
        rig = StereoRig(lens, depth_m.shape[1], depth_m.shape[0])
        backdrops.append(Backdrop(rig, depth_m, (pair[0], pair[1]) if len(pair) == 2 else None))
    return backdrops


def read_scans(recording: LidarSettings) -> list[Floats32]:
    return _samples(open_lidar(recording))


def _samples(source: Source) -> list[Array]:
    assert isinstance(source, FileSource)
    return [sample.data for sample in source.samples()]
