"""What an output is."""

from abc import ABC, abstractmethod

from airwatch.core.messages import Message


class Output(ABC):
    """Gets every message, on the fusion thread, and so must never block."""

    @abstractmethod
    def send(self, message: Message) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @property
    def fault(self) -> str | None:
        """What is wrong with it now, for the health report."""
        return None

    @property
    def counters(self) -> dict[str, float]:
        return {}
