"""What an engine is."""

from abc import ABC, abstractmethod

from airwatch.core.observations.base import Cue, Observation
from airwatch.core.samples import Sample


class Engine(ABC):
    """Made ready by its constructor, compiled code included, and then used by one thread."""

    backend: str | None = None  # what runs its model, if it has one

    @abstractmethod
    def observe(self, sample: Sample, cue: Cue) -> Observation: ...

    def close(self) -> None:  # noqa: B027 - most engines hold nothing
        pass
