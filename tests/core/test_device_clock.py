import numpy as np
import pytest

from airwatch.core.clock import MS, SECOND
from airwatch.core.device_clock import DeviceClock


@pytest.mark.parametrize("drift", [-100e-6, 0, 100e-6])
def test_jitter_and_drift_are_taken_out(drift):
    rng, clock = np.random.default_rng(0), DeviceClock()
    true_ns = 7 * SECOND + np.arange(20_000) * 10 * MS
    arrival_ns = np.maximum.accumulate(true_ns + rng.exponential(5 * MS, len(true_ns)).astype(int))
    mapped_ns = [
        clock.map(int(t * (1 + drift)) - 5 * SECOND, int(a)) for t, a in zip(true_ns, arrival_ns, strict=True)
    ]
    assert np.abs(mapped_ns - true_ns)[200:].max() < MS


def test_a_backlog_keeps_its_capture_times():
    clock = DeviceClock()
    clock.map(0, SECOND)
    assert clock.map(10 * MS, SECOND + 600 * MS) == pytest.approx(SECOND + 10 * MS, abs=MS)


@pytest.mark.parametrize("step_ns", [-3600 * SECOND, -400 * MS, 3600 * SECOND])
def test_a_step_of_the_device_clock_is_followed(step_ns):
    clock = DeviceClock()
    for t_ns in range(0, 4 * SECOND, 10 * MS):
        mapped_ns = clock.map(t_ns + step_ns * (t_ns > 2 * SECOND), t_ns)
        assert mapped_ns <= t_ns
    assert mapped_ns == t_ns
