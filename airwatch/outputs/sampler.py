"""Which samples are recorded: pixels around each alert, and all of a sensor's on request."""

import math
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from airwatch.core.clock import SECOND
from airwatch.core.errors import DeviceError, InputError
from airwatch.core.messages import Alert
from airwatch.core.messages.commands import Record
from airwatch.core.recording.samples import StoredSample, store
from airwatch.core.ring import RingReader
from airwatch.core.samples import Sample
from airwatch.core.settings.record import RecordSettings

_LONGEST_ALERT_NS = 60 * SECOND  # pixels follow one level of one alert for this long
_SILENT_ENGINE_NS = SECOND


class Sampler:
    """Time is an argument. `watch` and `obey` may be called from a second thread."""

    def __init__(
        self,
        settings: RecordSettings,
        imaging: Mapping[str, bool],
        keep: Callable[[str, StoredSample], None],
        shed: Callable[[int], None],
    ) -> None:
        """`imaging` says of each sensor whether its samples are wanted around an alert."""
        self._settings, self._sensors, self._keep, self._shed = settings, list(imaging), keep, shed
        self._margin_ns = round(settings.alert_margin_s * SECOND)
        self._due_ns = {name: 0 for name, pictures in imaging.items() if pictures and settings.alert_mb_per_s}
        self._recent = deque[tuple[int, str, StoredSample]]()
        self._alerts: dict[tuple[int, int], int] = {}  # since when, by track and level
        self._until_ns = -1
        self._raw = dict.fromkeys(self._named(settings.raw), math.inf)  # until when
        self._raw_paid_ns = 0  # by when `raw_mb_per_s` will have paid for what was kept

    def obey(self, order: Record, now_ns: int) -> str:
        until_ns = now_ns + (order.duration_s or math.inf) * SECOND if order.on else 0
        self._raw = self._raw | dict.fromkeys(self._named(order.sensors) or self._sensors, until_ns)
        return f"Raw samples are recorded of: {', '.join(self.raw(now_ns)) or 'no sensor'}."

    def watch(self, alerts: Sequence[Alert], now_ns: int) -> None:
        self._alerts = {(key := (a.track_id, a.level)): self._alerts.get(key, now_ns) for a in alerts}
        if any(now_ns - since_ns < _LONGEST_ALERT_NS for since_ns in self._alerts.values()):
            self._until_ns = now_ns + self._margin_ns

    def raw(self, now_ns: int) -> list[str]:
        return [name for name, until_ns in self._raw.items() if now_ns < until_ns]

    def due(self, now_ns: int) -> list[str]:
        """The cameras whose next picture is wanted, in case of an alert."""
        return [name for name, due_ns in self._due_ns.items() if now_ns >= due_ns]

    def offer(self, sensor: str, sample: Sample, now_ns: int) -> None:
        if sensor in self.raw(now_ns):
            if self._raw_paid_ns - now_ns > SECOND:
                return self._shed(1)
            self._keep(sensor, stored := store(sample))
            cost_ns = _cost_ns(stored, self._settings.raw_mb_per_s)
            self._raw_paid_ns = max(self._raw_paid_ns, now_ns) + cost_ns
        elif sensor in self.due(now_ns):
            self._recent.append((now_ns, sensor, stored := store(sample, exact=False)))
            share_mb_per_s = self._settings.alert_mb_per_s / len(self._due_ns)
            self._due_ns[sensor] = now_ns + _cost_ns(stored, share_mb_per_s)
        return None

    def settle(self, now_ns: int) -> None:
        """Keep the pictures that an alert has claimed, and forget those that none can claim any more."""
        while self._recent and self._recent[0][0] <= self._until_ns:
            self._keep(*self._recent.popleft()[1:])
        while self._recent and self._recent[0][0] < now_ns - self._margin_ns:
            self._recent.popleft()

    def _named(self, sensors: Sequence[str]) -> Sequence[str]:
        if unknown := set(sensors) - set(self._sensors):
            raise InputError(
                f"No sensor {min(unknown)!r} can be recorded raw; the sensors are: {', '.join(self._sensors)}."
            )
        return sensors


def _cost_ns(stored: StoredSample, mb_per_s: float) -> int:
    return math.ceil(len(stored.data) * 1000 / mb_per_s)


class RingTap:
    """Offers a sampler what it wants from the sensors' rings, to which it attaches read-only.

    Around an alert it takes the frames that the engine examined, since only those have detections. A late
    engine's have left the ring by then, so the engine's thread hands them to `examined`.
    """

    def __init__(self, sampler: Sampler, shed: Callable[[int], None]) -> None:
        self._sampler, self._shed = sampler, shed
        self._in_order: dict[str, RingReader] = {}
        self._newest: dict[str, RingReader] = {}
        self._examined: dict[str, Sample] = {}
        self._examined_ns: dict[str, int] = {}

    def examined(self, sensor: str, sample: Sample) -> None:
        self._examined[sensor] = sample

    def poll(self, rings: Mapping[str, str], now_ns: int) -> None:
        raw = self._sampler.raw(now_ns)
        for name in self._in_order.keys() - raw:
            self._in_order.pop(name).close()
        for name in rings.keys() & raw:
            if ring := _attached(self._in_order, name, rings[name]):
                missed = ring.missed
                for _ in range(ring.slots):  # and no more, or a fast sensor would starve the others
                    if (sample := ring.read_next()) is None:
                        break
                    self._sampler.offer(name, sample, now_ns)
                self._shed(ring.missed - missed)
        for name in (rings.keys() & self._sampler.due(now_ns)) - set(raw):
            if sample := self._picture(name, rings[name], now_ns):
                self._sampler.offer(name, sample, now_ns)
        self._sampler.settle(now_ns)

    def _picture(self, sensor: str, ring: str, now_ns: int) -> Sample | None:
        if sample := self._examined.pop(sensor, None):
            self._examined_ns[sensor] = now_ns
            return sample
        silent = now_ns - self._examined_ns.setdefault(sensor, now_ns) > _SILENT_ENGINE_NS
        return reader.read_newest() if silent and (reader := _attached(self._newest, sensor, ring)) else None

    def close(self) -> None:
        for ring in (*self._in_order.values(), *self._newest.values()):
            ring.close()


def _attached(readers: dict[str, RingReader], sensor: str, ring: str) -> RingReader | None:
    if sensor not in readers:
        with suppress(DeviceError):  # the daemon is stopping
            readers[sensor] = RingReader(ring)
    return readers.get(sensor)
