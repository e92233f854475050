import logging

import pytest

from airwatch.core.clock import MS, SECOND
from airwatch.core.observations.base import Observation
from airwatch.daemon.health import Monitor
from airwatch.drivers.base import Source


def make_monitor(period_ns=20 * MS, newest_only=True):
    source = Source()
    source.period_ns = period_ns
    return Monitor("nose", "thermal", source, newest_only)


def flow(monitor, start_s, end_s, *, processed=True, drop_every=None, late_ns=0, **verdict):
    for count, t_ns in enumerate(range(int(start_s * SECOND), int(end_s * SECOND), 20 * MS)):
        monitor.received(t_ns)
        if drop_every and count % drop_every == 0:
            monitor.counters["dropped"] += 1
        elif processed:
            monitor.observed(Observation(t_ns=t_ns - late_ns, **verdict), t_ns)
        report = monitor.report(t_ns)
    return report


def test_a_sensor_is_not_ok_until_its_data_has_been_through_its_engine():
    monitor = make_monitor()
    assert monitor.report(0).state == "lost"
    assert flow(monitor, 0, 0.1, processed=False).state == "blind"
    report = flow(monitor, 0.1, 5)
    assert (report.state, report.reason, round(report.rate_hz)) == ("ok", None, 50)


def test_silence_is_lost_after_a_second_or_three_periods():
    fast, slow = make_monitor(), make_monitor(period_ns=2 * SECOND)
    for monitor, limit_ns in ((fast, SECOND), (slow, 6 * SECOND)):
        flow(monitor, 0, 0.02)
        assert [monitor.report(t_ns).state for t_ns in (limit_ns, limit_ns + 1)] == ["ok", "lost"]


def test_data_that_no_engine_looks_at_is_blind():
    monitor = make_monitor()
    flow(monitor, 0, 1)
    assert flow(monitor, 1, 2.1, processed=False).reason == "its engine has stalled"


def test_the_engines_verdict_is_passed_on():
    report = flow(make_monitor(), 0, 1, state="blind", reason="covered", counters={"blind_s": 1})
    assert (report.state, report.reason, report.counters["blind_s"]) == ("blind", "covered", 1)


def test_a_camera_may_skip_the_odd_frame_but_a_stream_may_lose_nothing():
    assert flow(make_monitor(), 0, 5, drop_every=40).state == "ok"
    assert flow(make_monitor(), 0, 1, drop_every=2).state == "degraded"
    radio = make_monitor(newest_only=False)
    assert flow(radio, 0, 1, drop_every=1000).state == "degraded"
    assert flow(radio, 1, 6).state == "ok"


@pytest.mark.parametrize(("late_ms", "state"), [(900, "ok"), (1100, "degraded"), (2600, "blind")])
def test_a_steady_flow_of_old_samples_is_not_ok(late_ms, state):
    monitor = make_monitor()
    assert flow(monitor, 10, 11, late_ns=late_ms * MS).state == state
    assert flow(monitor, 11, 12).state == "ok"


def test_an_engines_verdict_is_logged_when_it_changes_but_not_as_often_as_it_flickers(caplog):
    caplog.set_level(logging.DEBUG, "airwatch.daemon.health")
    monitor = make_monitor()
    for second in range(0, 8, 2):
        flow(monitor, second, second + 1)
        flow(monitor, second + 1, second + 2, state="blind", reason="covered")
    flow(monitor, 8, 30)
    assert caplog.messages == ["nose is blind: covered", "nose is ok"]
