import math

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from airwatch.core.clock import MS, now_ns
from airwatch.core.observations.base import Aim, Cue
from airwatch.core.observations.gimbal import GimbalReading
from airwatch.core.samples import Sample, pack, unpack
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.drivers.gimbal import open_gimbal
from airwatch.drivers.maestro import Exchange
from airwatch.drivers.mavlink.link import COMPONENT
from airwatch.drivers.slew import Slew
from airwatch.engines.gimbal import GimbalEngine
from airwatch.sim import maestro
from airwatch.sim.gimbal_manager import GimbalManager
from airwatch.sim.scenarios import SCENARIOS
from driver_rig import reading, until

SERVOS = GimbalSettings(
    source="/dev/null",
    protocol="maestro",
    pan_deg=maestro.PAN_DEG,
    pan_us=maestro.PAN_US,
    tilt_deg=maestro.TILT_DEG,
    tilt_us=maestro.TILT_US,
)


def aim(pan_deg, tilt_deg):
    return Aim(now_ns(), (math.radians(pan_deg), math.radians(tilt_deg)), (0.0, 0.0))


def last_deg(link):
    _, tilt, pan = unpack(link.samples[-1][1], GimbalReading).euler_rad if link.samples else (0, 0, 0)
    return math.degrees(pan), math.degrees(tilt)


def test_set_target_is_the_makers_example():
    exchange = Exchange(replace(SERVOS, channels=(2, 3)))
    assert exchange.request(0, None) == bytes.fromhex("9002 9003 a1")
    assert exchange.reply(bytes(6)) is None
    assert bytes.fromhex("84 02 70 2e") in exchange.request(0, None)


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.floats(), st.floats(), st.integers(0, 500)), max_size=12))
def test_no_aim_breaks_the_travel_or_the_rate(steps):
    slew, t_ns, before = Slew(SERVOS), 0, [0.0, 0.0]
    for angle, rate, wait_ms in steps:
        t_ns += wait_ms * MS
        after = list(slew.step(t_ns, Aim(0, (angle, -angle), (rate, rate))))
        for was, now, (low, high) in zip(before, after, SERVOS.travel_rad, strict=True):
            assert low <= now <= high
            assert abs(now - was) <= math.radians(SERVOS.max_rate_dps) * min(wait_ms, 100) / 1000 + 1e-9
        before = after


def test_the_lag_model_knows_where_a_swinging_servo_is():
    board, exchange, engine = maestro.Board(), Exchange(SERVOS), GimbalEngine(SERVOS)
    states, modelled, commanded = [], [], []
    for step in range(300):
        t_ns = step * 20 * MS
        board.advance(t_ns / 1e9)
        wanted = Aim(t_ns, (0.5 * math.sin(step / 15), 0.0), (0.0, 0.0))
        if record := exchange.reply(board.feed(exchange.request(t_ns, wanted))):
            seen = engine.observe(Sample(t_ns, pack(record)), Cue())
            states.append(seen.state)
            board.advance(seen.t_ns / 1e9)
            if seen.reading:
                modelled.append(abs(math.degrees(seen.reading.euler_rad[2]) - board.pan.angle_deg))
                commanded.append(abs(math.degrees(record.euler_rad[2]) - board.pan.angle_deg))
    assert states[0] == "blind" and states[-1] == "ok"  # at first the servos may be anywhere
    assert max(modelled) < max(commanded) / 2.5


def test_a_maestro_that_clips_its_pulses_is_believed_and_reported():
    board, exchange = maestro.Board(limits_us=(992, 2000)), Exchange(SERVOS)  # as it leaves the factory
    for step in range(100):
        record = exchange.reply(board.feed(exchange.request(step * 20 * MS, aim(80, 0))))
    assert math.degrees(record.euler_rad[2]) == pytest.approx(45)
    assert "limits" in exchange.fault


def test_a_maestro_on_a_pty_turns_its_servos_and_its_silence_is_an_error():
    board = maestro.Board()
    with (
        maestro.MaestroPort.alone(board) as port,
        reading(open_gimbal(replace(SERVOS, source=port.source))) as link,
    ):
        link.cue = Cue(aim=aim(30, -20))
        until(lambda: abs(board.pan.angle_deg - 30) < 1 and abs(board.tilt.angle_deg + 20) < 1)
        until(lambda: last_deg(link) == pytest.approx((30, -20), abs=0.05))
        assert link.degraded is None
        board.feed(b"\x01")
        assert "0x0010" in until(lambda: link.degraded)
        port.silent = True
        assert "does not answer" in str(until(lambda: link.error))


def test_a_mavlink_gimbal_is_taken_pointed_yielded_and_released():
    state = SCENARIOS["traffic"].ownship(0)
    with GimbalManager(lambda _: state) as manager:
        config = GimbalSettings(
            source=manager.source, protocol="mavlink", pan_deg=(-60, 60), tilt_deg=(-90, 30)
        )
        with reading(open_gimbal(config)) as link:
            link.cue = Cue(aim=aim(100, -20))
            until(lambda: last_deg(link) == pytest.approx((60, -20), abs=0.3))
            assert manager.owner == (1, COMPONENT)
            assert unpack(link.samples[-1][1], GimbalReading).base == "heading"
            manager.reports_from_north = True
            until(lambda: unpack(link.samples[-1][1], GimbalReading).base == "ned")

            manager.failure_flags = 32
            assert "motor" in until(lambda: link.blind)
            manager.failure_flags, manager.owner = 0, (255, 190)
            until(lambda: link.blind is None and "255" in (link.degraded or ""))
            asked = len(manager.heard("COMMAND_LONG"))
            until(lambda: len(manager.heard("COMMAND_LONG")) > asked)
            assert manager.owner == (255, 190)
            manager.owner = (0, 0)
            until(lambda: link.degraded is None)
        until(lambda: manager.owner == (0, 0))
