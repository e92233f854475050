"""The health of one sensor, judged by the data that flows from it."""

import logging
from collections import Counter, deque
from typing import Literal

from airwatch.core.clock import MS, SECOND
from airwatch.core.messages import SensorHealth, SensorState
from airwatch.core.observations.base import Observation
from airwatch.drivers.base import Source

log = logging.getLogger(__name__)

_LOSS_WINDOW_NS = 2 * SECOND
_TOLERATED_SKIPS = 0.1  # a camera that skips an occasional frame still sees everything
_LATE_NS, _USELESS_NS = SECOND, 2500 * MS  # from capture to fusion; the tracker takes no older frame
_BEHIND_NS = 300 * MS  # an engine at half speed is this far behind its stream after 0.6 s
_STALL = 0.75  # of a sensor's time limit, so that a hang is published within it
_OVERRUNS = 5  # in a second
_LOG_PERIOD_NS = 10 * SECOND

Shed = Literal["half", "all"]


class Monitor:
    """Time is an argument. The driver's thread and the fusion thread each write their own fields."""

    def __init__(self, name: str, kind: str, source: Source, newest_only: bool) -> None:
        self.name, self.kind, self._source = name, kind, source
        self.timeout_ns = max(SECOND, 3 * source.period_ns)
        self._tolerated_loss = _TOLERATED_SKIPS if newest_only else 0.0
        self.backend: str | None = None
        self.ring: str | None = None
        self.counters = Counter[str](dict.fromkeys(("samples", "processed", "dropped"), 0))
        self.device_fault: str | None = None
        self.device_blind: str | None = None
        self.device_degraded: str | None = None
        self.engine_fault: str | None = None
        self.shed: Shed | None = None
        self.ended = False
        self.received_ns: int | None = None
        self._flowing_since_ns = 0
        self._observed_ns = 0
        self._unanswered_ns: int | None = None  # when the first sample since the last observation came
        self._behind = False
        self._overruns_ns = deque[int](maxlen=_OVERRUNS)
        self._last: Observation | None = None
        self._window = (0, 0, 0)  # its start, and the samples and drops counted by then
        self._rate_hz: float | None = None
        self._lossy = False
        self._logged_state, self._log_due_ns = "ok", 0

    def received(self, now_ns: int) -> None:
        if self.received_ns is None or now_ns - self.received_ns > self.timeout_ns:
            self._flowing_since_ns = now_ns
        self.received_ns, self.device_fault = now_ns, None
        self.counters["samples"] += 1
        if self.device_blind or self.shed == "all":  # no answer is due
            self._unanswered_ns, self._flowing_since_ns = None, now_ns
        elif self._unanswered_ns is None:
            self._unanswered_ns = now_ns

    def taken(self, now_ns: int, skipped: int, waiting: int) -> None:
        """The engine has taken a sample, passing over some before it and leaving some after it."""
        self._behind = waiting * self._source.period_ns > _BEHIND_NS and not self._tolerated_loss
        self._overruns_ns.extend([now_ns] * min(skipped, _OVERRUNS))

    def overrun(self, now_ns: int) -> bool:
        """Its engine is short of time, as opposed to its device losing samples."""
        skipping = len(self._overruns_ns) == _OVERRUNS and now_ns - self._overruns_ns[0] < SECOND
        return skipping or (self._behind and now_ns - self._observed_ns < SECOND)

    def observed(self, observation: Observation, now_ns: int) -> None:
        self._last, self._observed_ns, self._unanswered_ns = observation, now_ns, None
        self.counters["processed"] += 1
        if observation.state != self._logged_state and now_ns >= self._log_due_ns:
            self._logged_state, self._log_due_ns = observation.state, now_ns + _LOG_PERIOD_NS
            log.debug("%s is %s", self.name, ": ".join(filter(None, (observation.state, observation.reason))))

    def report(self, now_ns: int) -> SensorHealth:
        self._roll_window(now_ns)
        state, reason = self._judge(now_ns)
        return SensorHealth(
            name=self.name,
            kind=self.kind,
            state=state,
            reason=reason,
            age_s=None if self.received_ns is None else max(now_ns - self.received_ns, 0) / SECOND,
            rate_hz=self._rate_hz,
            backend=self.backend,
            ring=self.ring,
            counters={
                **dict(self.counters),
                **self._source.counters,
                **(self._last.counters if self._last else {}),
            },
        )

    def _judge(self, now_ns: int) -> tuple[SensorState, str | None]:
        if self.ended:
            return "ended", None
        if self.device_fault or self.received_ns is None:
            return "lost", self.device_fault or "no data yet"
        if now_ns - self.received_ns > self.timeout_ns:
            return "lost", f"no data for over {self.timeout_ns / SECOND:g} s"
        if fault := self.device_blind or self.engine_fault:
            return "blind", fault
        if self.shed == "all":
            return "blind", "the processor is overloaded, so its frames are shed"
        if self._last is None or self._observed_ns < self._flowing_since_ns:
            return "blind", "no sample has been processed yet"
        unanswered_ns = self._unanswered_ns
        if now_ns - self._observed_ns > self.timeout_ns or (
            unanswered_ns is not None and now_ns - unanswered_ns > _STALL * self.timeout_ns
        ):
            return "blind", "its engine has stalled"
        age_ns = self._observed_ns - self._last.t_ns
        if age_ns > _USELESS_NS:
            return "blind", f"its samples are over {_USELESS_NS / SECOND:g} s old"
        if self._last.state == "ok" and (shortfall := self._shortfall(age_ns)):
            return "degraded", shortfall
        return self._last.state, self._last.reason

    def _shortfall(self, age_ns: int) -> str | None:
        if age_ns > _LATE_NS:
            return f"its samples are over {_LATE_NS / SECOND:g} s old"
        if self.shed:
            return "the processor is overloaded, so half its frames are shed"
        if self._lossy or self._window_is_lossy():
            return "samples are being dropped"
        return "its engine is falling behind" if self._behind else self.device_degraded

    def _window_is_lossy(self, at_least: int = 30) -> bool:
        _, samples, dropped = self._window
        return self.counters["dropped"] - dropped > self._tolerated_loss * max(
            self.counters["samples"] - samples, at_least
        )

    def _roll_window(self, now_ns: int) -> None:
        start_ns, samples, _ = self._window
        if now_ns - start_ns >= _LOSS_WINDOW_NS:
            self._lossy = self._window_is_lossy(at_least=0)
            if now_ns - start_ns < 2 * _LOSS_WINDOW_NS:
                self._rate_hz = (self.counters["samples"] - samples) * SECOND / (now_ns - start_ns)
            self._window = (now_ns, self.counters["samples"], self.counters["dropped"])
