"""A 1090 MHz recording or log through its driver and engine, and then through hindsight."""

from collections.abc import Iterator

from airwatch.core.clock import SECOND
from airwatch.core.errors import InputError
from airwatch.core.messages import OwnshipState
from airwatch.core.observations.adsb import ModeSFrame
from airwatch.core.observations.base import Cue
from airwatch.core.settings.adsb import AdsbSettings
from airwatch.drivers.adsb_log import LogFile
from airwatch.drivers.base import FileSource
from airwatch.drivers.radio import open_radio
from airwatch.engines.adsb.engine import AdsbEngine
from airwatch.engines.adsb.hindsight import fill_in_positions

_HELD_FRAMES, _HINDSIGHT_FRAMES = 50_000, 10_000


class Decoding:
    """Leaves out fusion, which would make ten snapshots for each second of a log and change nothing here."""

    def __init__(self, settings: AdsbSettings, reference_deg: tuple[float, float] | None = None) -> None:
        source = open_radio(settings)
        if not isinstance(source, FileSource):
            raise InputError(f"{settings.source} is a device; give a file.")
        self._source, self.is_log = source, isinstance(source, LogFile)
        if self.is_log:
            source.period_ns = 10 * SECOND  # nothing waits on its heartbeats
        self._engine = AdsbEngine(settings, expect_iq=not self.is_log)
        self._cue = Cue(
            ownship=reference_deg and OwnshipState(lat_deg=reference_deg[0], lon_deg=reference_deg[1])
        )
        self.counters: dict[str, float] = {}
        self.faults: dict[str, str | None] = {}  # each state but `ok` that it was in, with the last reason

    def frames(self) -> Iterator[list[ModeSFrame]]:
        """All frames in order, some thousands at a time."""
        held: list[ModeSFrame] = []
        damage = None
        try:
            for sample in self._source.samples():
                heard = self._engine.observe(sample, self._cue)
                held += heard.frames
                self.counters = self._source.counters | heard.counters
                if heard.state != "ok":
                    self.faults[heard.state] = heard.reason
                if len(held) >= _HELD_FRAMES:
                    fill_in_positions(held)
                    yield held[:-_HINDSIGHT_FRAMES]
                    del held[:-_HINDSIGHT_FRAMES]
        except InputError as error:
            damage = error
        fill_in_positions(held)
        yield held
        if damage:
            raise damage
