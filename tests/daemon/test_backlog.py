from collections import Counter

from airwatch.core.clock import MS
from airwatch.core.observations.base import Observation
from airwatch.daemon.backlog import MAX_WAIT_NS, Backlog


def serve(periods_ms, costs_ms, starts_ms=None, seconds=20):
    """Each sensor's longest wait, the time that it was given, and what it was refused."""
    backlog, longest_ms, given_ms, refused, free_ms = Backlog(periods_ms), Counter(), Counter(), Counter(), 0
    for t_ms in range(seconds * 1000):
        for sensor, period_ms in periods_ms.items():
            if t_ms % period_ms == 0 and t_ms >= (starts_ms or {}).get(sensor, 0):
                refused[sensor] += not backlog.add(sensor, Observation(t_ns=t_ms * MS), t_ms * MS)
        if backlog and t_ms >= free_ms:
            sensor, observation = backlog.take()
            backlog.charge(sensor, costs_ms[sensor] * MS)
            free_ms = t_ms + costs_ms[sensor]
            longest_ms[sensor] = max(longest_ms[sensor], t_ms - observation.t_ns // MS)
            given_ms[sensor] += costs_ms[sensor]
    return longest_ms, given_ms, +refused


def test_a_sensor_that_floods_fusion_delays_only_itself():
    longest_ms, _, refused = serve({"radio": 50, "ins": 10, "nose": 17}, {"radio": 80, "ins": 1, "nose": 2})
    assert max(longest_ms["ins"], longest_ms["nose"]) < 100
    assert longest_ms["radio"] < 3 * MAX_WAIT_NS / MS
    assert set(refused) == {"radio"}


def test_a_sensor_that_was_idle_is_owed_nothing():
    _, given_ms, _ = serve({"early": 5, "late": 5}, {"early": 10, "late": 10}, {"late": 10_000})
    assert abs(given_ms["late"] - 5000) < 50


def test_while_fusion_keeps_up_observations_go_in_order_of_arrival():
    backlog = Backlog(["a", "b", "c"])
    for t_ns, sensor in enumerate("cab"):
        backlog.add(sensor, Observation(t_ns=t_ns), t_ns)
    assert [backlog.take()[0] for _ in range(3)] == list("cab")
    assert not backlog
