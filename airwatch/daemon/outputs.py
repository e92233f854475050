"""The table of outputs that a configuration turns on."""

import logging
from contextlib import ExitStack, closing

from airwatch.core.clock import SECOND
from airwatch.core.messages import Message
from airwatch.daemon.config import Config
from airwatch.daemon.recorded import describe_flight
from airwatch.daemon.sensors import KINDS
from airwatch.outputs.base import Output
from airwatch.outputs.publisher import Publisher
from airwatch.outputs.recorder import Recorder

log = logging.getLogger(__name__)

_ERROR_SHOWN_NS = 5 * SECOND


def open_outputs(config: Config, held: ExitStack, *, flying: bool) -> list[Output]:
    """Only a `flying` daemon, one that `airwatch run` started in real time, talks to anything but subscribers.

    Even that one does not if a sensor plays a file, or an autopilot would dodge yesterday's traffic.
    """
    publisher = Publisher(config.publish.bind, config.publish.for_subscribers)
    outputs: list[Output] = [held.enter_context(closing(publisher))]
    if config.record:
        # A search for smoke raises no alert, so its pictures would explain none.
        imaging = {n: KINDS[s.kind].newest_only and s.kind != "smoke" for n, s in config.sensors.items()}
        recorder = Recorder(config.record, describe_flight(config), imaging)
        outputs.append(held.enter_context(closing(recorder)))
    if not flying or not (config.mavlink or config.gdl90):
        return outputs
    if recorded := config.recorded_sensors:
        reason = f"Nothing is sent by MAVLink or GDL 90, because sensor {recorded[0]} plays a recorded file."
        log.warning("%s", reason)
        return [*outputs, _Withheld(reason)]
    if config.mavlink:
        from airwatch.outputs.mavlink import MavlinkOutput  # pymavlink is slow to import

        outputs.append(held.enter_context(closing(_Fenced("MAVLink", MavlinkOutput(config.mavlink)))))
    if config.gdl90:
        from airwatch.outputs.gdl90 import Gdl90Output

        outputs.append(held.enter_context(closing(_Fenced("GDL 90", Gdl90Output(config.gdl90)))))
    return outputs


class _Fenced(Output):
    """An output that raises costs one message and a warning, not the picture that subscribers rely on."""

    def __init__(self, name: str, output: Output) -> None:
        self._name, self._output = name, output
        self._error: str | None = None
        self._error_ns = 0

    def send(self, message: Message) -> None:
        if message.t_ns - self._error_ns > _ERROR_SHOWN_NS:
            self._error = None
        try:
            self._output.send(message)
        except Exception as error:
            if self._error is None:
                log.exception("The %s output failed.", self._name)
            self._error, self._error_ns = f"{type(error).__name__}: {error}", message.t_ns

    def close(self) -> None:
        self._output.close()

    @property
    def fault(self) -> str | None:
        return (fault := self._error or self._output.fault) and f"{self._name} output: {fault}"

    @property
    def counters(self) -> dict[str, float]:
        return self._output.counters


class _Withheld(Output):
    """Stands in for the links that stay shut, so that the health report says so."""

    def __init__(self, reason: str) -> None:
        self._reason = reason

    def send(self, message: Message) -> None:
        pass

    def close(self) -> None:
        pass

    @property
    def fault(self) -> str:
        return self._reason
