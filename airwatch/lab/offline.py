"""One sensor's file through the same pipeline that flies."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from airwatch.core.observations.base import Observation
from airwatch.core.samples import Sample
from airwatch.core.settings.base import SensorSettings
from airwatch.daemon.config import Config
from airwatch.daemon.lockstep import run_lockstep
from airwatch.drivers.images import IMAGE_SUFFIXES, VIDEO_SUFFIXES, list_files

NOMINAL_HFOV_DEG = 24.0  # for work that is scored in pixels


def observe_file[T: Observation](settings: SensorSettings, kind: type[T]) -> Iterator[tuple[Sample, T]]:
    for step in run_lockstep(Config(sensors={"input": settings})):
        assert isinstance(step.observation, kind)
        yield step.sample, step.observation


def source_of(path: Path) -> str:
    """A path as a `source`, such that no file name is mistaken for a device."""
    return str(path.absolute())


def input_files(paths: Sequence[Path], suffixes: frozenset[str]) -> list[Path]:
    """With each folder replaced by the files in it that have these suffixes."""
    return [found for path in paths for found in (list_files(path, suffixes) if path.is_dir() else [path])]


def image_inputs(paths: Sequence[Path]) -> list[Path]:
    return input_files(paths, IMAGE_SUFFIXES | VIDEO_SUFFIXES)
