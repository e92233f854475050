"""A real recording through the whole pipeline."""

from typing import NamedTuple

from airwatch.core.messages import Message, Track, Tracks
from airwatch.core.observations.ranging import RangeObservation
from airwatch.core.settings.depth import DepthSettings, LidarSettings
from airwatch.daemon.config import Config
from airwatch.daemon.lockstep import run_lockstep
from airwatch.outputs.base import Output


class Run(NamedTuple):
    observations: list[RangeObservation]
    tracks: dict[int, list[tuple[int, Track]]]  # by id: its state in each snapshot, with the time


class _Tracks(Output):
    def __init__(self) -> None:
        self.by_id: dict[int, list[tuple[int, Track]]] = {}

    def send(self, message: Message) -> None:
        if isinstance(message, Tracks):
            for track in message.tracks:
                self.by_id.setdefault(track.id, []).append((message.t_ns, track))

    def close(self) -> None:
        """It holds nothing open."""


def run_recording(settings: DepthSettings | LidarSettings) -> Run:
    tracks = _Tracks()
    seen = [step.observation for step in run_lockstep(Config(sensors={"input": settings}), [tracks])]
    return Run(
        [observation for observation in seen if isinstance(observation, RangeObservation)], tracks.by_id
    )
