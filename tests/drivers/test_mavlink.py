"""Own pose from an autopilot: frames, poses, clocks, logs, and the live link."""

import math
import socket

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from airwatch.core.clock import MS, SECOND, now_ns
from airwatch.core.errors import InputError
from airwatch.core.messages import Ownship, OwnshipState
from airwatch.core.samples import unpack
from airwatch.core.settings.ins import InsSettings
from airwatch.daemon.config import Config
from airwatch.daemon.lockstep import run_lockstep
from airwatch.drivers.ins import open_ins
from airwatch.drivers.mavlink import ownship
from airwatch.drivers.mavlink.clock import AutopilotClock
from airwatch.drivers.mavlink.codec import Encoder, Framer, dialect
from airwatch.drivers.mavlink.link import MAX_WAITING_PACKETS, link_to
from airwatch.drivers.mavlink.pose import PoseAssembler
from airwatch.drivers.mavlink.requests import StreamRequests
from airwatch.outputs.base import Output
from airwatch.sim.autopilot import Autopilot, describe
from airwatch.sim.devices import SerialDevice
from airwatch.sim.scenarios import SCENARIOS
from driver_rig import reading, until
from support import PATIENCE_S, real_data

TRUTH = SCENARIOS["traffic"].ownship(1.0)
HEARTBEAT, GNSS, PRESSURE, ATTITUDE, POSITION, ESTIMATOR = 0, 24, 29, 30, 33, 193


def epoch(boot_ms=5000, state=TRUTH, changes=None):
    """One of each message. `changes` maps a message's id to new fields, or to None to leave it out."""
    packets = describe(state, boot_ms)
    for key, fields in (changes or {}).items():
        if fields is None:
            del packets[key]
        else:
            vars(packets[key]).update(fields)
    return list(packets.values())


def wire(packets, system=1, component=1, v1=False):
    return [Encoder(component).encode(packet, system, v1=v1) for packet in packets]


def pose_of(packets, assembler=None, arrival_ns=0):
    assembler = assembler or PoseAssembler()
    poses = [assembler.add(frame, arrival_ns) for frame in Framer().feed(b"".join(wire(packets)))]
    return next((pose for pose in reversed(poses) if pose), None)


def write_tlog(path, records):
    path.write_bytes(
        b"".join((1_600_000_000_000_000 + t_ms * 1000).to_bytes(8) + raw for t_ms, raw in records)
    )
    return path


def read_tlog(path, **keys):
    return [
        (s.t_ns, unpack(s.data, OwnshipState))
        for s in open_ins(InsSettings(source=str(path), **keys)).samples()
    ]


@given(
    st.binary(max_size=20) | st.just(b"\xfd\xff\x00\x00\x00\x01\x01\x1e\x00\x00"),
    st.integers(1, 80),
    st.booleans(),
)
def test_no_good_frame_is_lost_to_noise_or_chunking(noise, chunk, v1):
    frames = wire(epoch(changes={GNSS: None, PRESSURE: None, ESTIMATOR: None}), v1=v1)
    stream, framer = noise.join([frames[1][:-3], *frames, bytes(300)]), Framer()
    assert [
        f.raw for at in range(0, len(stream), chunk) for f in framer.feed(stream[at : at + chunk])
    ] == frames
    assert framer.bad_frames >= 1


def test_a_signed_frame_is_read():
    sender = dialect.MAVLink(None, 1, 1)
    sender.signing.secret_key, sender.signing.sign_outgoing = bytes(32), True
    (frame,) = Framer().feed(epoch()[-1].pack(sender))
    assert frame.decode().roll == pytest.approx(TRUTH.roll_rad)


def test_a_whole_pose_has_the_truths_values_and_an_autopilots_uncertainty():
    pose = pose_of(epoch())
    for name in (
        "roll_rad",
        "pitch_rad",
        "yaw_rad",
        "rate_body_radps",
        "lat_deg",
        "lon_deg",
        "velocity_ned_mps",
    ):
        assert getattr(pose, name) == pytest.approx(getattr(TRUTH, name), abs=1e-6), name
    for name in ("alt_msl_m", "alt_ellipsoid_m", "alt_pressure_m", "position_sigma_m"):
        assert getattr(pose, name) == pytest.approx(getattr(TRUTH, name), abs=0.02), name
    assert (pose.tilt_sigma_rad, pose.yaw_sigma_rad) == pytest.approx((math.radians(1), math.radians(5)))
    assert pose_of(epoch(), PoseAssembler(0.5)).yaw_sigma_rad == pytest.approx(math.radians(0.5))


@pytest.mark.parametrize(
    ("changes", "unknown"),
    [
        ({GNSS: {"fix_type": 2}}, {"lat_deg", "alt_ellipsoid_m"}),
        ({GNSS: None}, {"lat_deg", "alt_ellipsoid_m"}),
        ({POSITION: {"lat": 0, "lon": 0}}, {"lat_deg", "alt_ellipsoid_m"}),
        ({POSITION: {"lat": 2**31 - 1}}, {"lat_deg", "alt_ellipsoid_m"}),
        ({GNSS: {"alt_ellipsoid": 0}}, {"alt_ellipsoid_m"}),
        ({GNSS: {"alt_ellipsoid": 552_000, "alt": 552_000}}, {"alt_ellipsoid_m"}),
        ({PRESSURE: {"press_abs": 0}}, {"alt_pressure_m"}),
        ({PRESSURE: {"press_abs": math.nan}}, {"alt_pressure_m"}),
        ({ATTITUDE: {"yaw": math.nan}}, {"roll_rad"}),
        ({ATTITUDE: None}, {"roll_rad"}),
        ({ESTIMATOR: {"flags": 0}}, {"roll_rad"}),
        ({HEARTBEAT: {"system_status": dialect.MAV_STATE_CALIBRATING}}, {"roll_rad"}),
        ({ESTIMATOR: {"compass_variance": math.nan}}, set()),
    ],
)
def test_what_the_autopilot_does_not_know_is_null(changes, unknown):
    assembler = PoseAssembler()
    pose_of(epoch(4980, changes=changes), assembler)
    pose = pose_of(epoch(changes=changes), assembler)
    names = ("lat_deg", "alt_ellipsoid_m", "alt_pressure_m", "roll_rad")
    assert {name for name in names if getattr(pose, name) is None} == unknown


def test_a_quaternion_serves_as_well_and_makes_no_second_pose():
    assembler, half = PoseAssembler(), 0.4
    quaternion = dialect.MAVLink_attitude_quaternion_message(
        5000, math.cos(half), 0, 0, math.sin(half), 0, 0, 0
    )
    assert pose_of([quaternion], assembler).yaw_rad == pytest.approx(2 * half)
    assert pose_of(epoch(), assembler) is None


def test_a_second_receiver_stands_in_for_the_first():
    gnss = describe(TRUTH, 0)[GNSS]
    second = dialect.MAVLink_gps2_raw_message(0, 3, gnss.lat, gnss.lon, gnss.alt, 80, 120, 0, 0, 9, 0, 0)
    assert pose_of([second, *epoch(changes={GNSS: {"fix_type": 0}})]).lat_deg == pytest.approx(TRUTH.lat_deg)


def test_a_position_is_carried_over_the_antimeridian_and_then_expires():
    assembler = PoseAssembler()
    pose_of(
        epoch(state=replace(TRUTH, lat_deg=0.0, lon_deg=179.9999, velocity_ned_mps=(0, 30, 0))), assembler
    )
    carried = pose_of(epoch(6000)[-1:], assembler, SECOND)
    assert carried.lon_deg == pytest.approx(-179.99983, abs=1e-5) and 1.2 < carried.position_sigma_m[0] < 3
    assert pose_of(epoch(7000)[-1:], assembler, 2 * SECOND).lat_deg is None


def test_a_receivers_jump_and_a_drifting_barometer_widen_the_position():
    gnss = describe(TRUTH, 0)[GNSS]
    pose = pose_of(epoch(changes={GNSS: {"lat": gnss.lat + 18_000, "alt": gnss.alt + 40_000}}))
    assert pose.position_sigma_m == pytest.approx((196, 196, 40), abs=2)


def test_height_above_the_ground_is_never_taken_for_msl():
    pose = pose_of(epoch(changes={POSITION: {"alt": 1250, "relative_alt": 1250}}))
    assert pose.alt_msl_m == pytest.approx(TRUTH.alt_msl_m, abs=0.01)


def test_a_heading_reset_widens_yaw_for_a_while_but_a_fast_turn_does_not():
    assembler, sigmas = PoseAssembler(), []
    for step in range(150):
        yaw = math.remainder(3 * step * 0.02 + (0.6 if step >= 20 else 0), math.tau)
        state = replace(TRUTH, roll_rad=0.0, pitch_rad=0.0, yaw_rad=yaw, rate_body_radps=(0, 0, 3))
        sigmas.append(pose_of(epoch(5000 + 20 * step, state)[-1:], assembler, step * 20 * MS).yaw_sigma_rad)
    assert max(sigmas[:20]) == sigmas[-1] < 0.1 and min(sigmas[20:100]) > 0.6
    assert assembler.counters["heading_resets"] == 1


def test_a_reboot_forgets_the_old_position():
    assembler = PoseAssembler()
    pose_of(epoch(279_320), assembler)
    assert pose_of(epoch(18_925)[-1:], assembler).lat_deg is None
    assert assembler.counters["reboots"] == 1


def test_timesync_removes_the_fixed_latency_that_the_fallback_cannot_see():
    clock, boot_ns = AutopilotClock(), 500 * SECOND

    def error_ms(t_s):
        return (clock.map(t_s * SECOND, boot_ns + t_s * SECOND + 40 * MS) - boot_ns - t_s * SECOND) / MS

    def exchange(t_s, back_ms=40, step_ns=0, ours=True):
        asked_ns = boot_ns + t_s * SECOND
        if ours:
            clock.ask(asked_ns)
        clock.answer(asked_ns, t_s * SECOND + 40 * MS + step_ns, asked_ns + (40 + back_ms) * MS)

    exchange(1, ours=False)
    assert error_ms(2) == 40
    exchange(2)
    exchange(3, back_ms=400)
    assert error_ms(4) == 0
    assert error_ms(20) == 40  # the answers have stopped
    exchange(21, step_ns=10**18)  # a bridge that answers in Unix time
    assert error_ms(22) == 40 and clock.round_trip_ns is None


def test_only_slow_streams_are_asked_for_and_not_for_ever():
    requests, asked = StreamRequests(baud=19_200), []
    for step in range(2000):
        requests.note(POSITION)
        asked += [
            (int(p.param1), p.param2) for p in requests.due(step * 20 * MS, (1, 1), dialect.MAV_AUTOPILOT_PX4)
        ]
    assert {key for key, _ in asked} == {ATTITUDE, GNSS, PRESSURE, dialect.MAVLINK_MSG_ID_ESTIMATOR_STATUS}
    assert [interval_us for key, interval_us in asked if key == ATTITUDE] == pytest.approx([1e6 / 19.2] * 4)


def test_a_log_is_filtered_by_sender_and_two_aircraft_are_never_mixed(tmp_path):
    other, records = replace(TRUTH, lat_deg=-20.0), []
    for t_ms in range(0, 500, 100):
        raws = wire(epoch(t_ms, other), 1, 154) + wire(epoch(t_ms), 1) + wire(epoch(t_ms, other), 2)
        records += [(t_ms, raw) for raw in raws]
    path = write_tlog(tmp_path / "two.TLOG", records)
    for system, lat_deg in ((1, TRUTH.lat_deg), (2, -20)):
        assert [pose.lat_deg for _, pose in read_tlog(path, system_id=system)] == pytest.approx([lat_deg] * 5)
    with pytest.raises(InputError, match="autopilots 1 and 2; set `system_id`"):
        read_tlog(path)
    with pytest.raises(InputError, match="no attitude or position from autopilot 3"):
        read_tlog(path, system_id=3)


def test_a_logs_time_goes_forward_while_the_ground_stations_clock_is_set(tmp_path):
    stamps_ms = [0, 100, 10**9, 10**9 + 100, 400, 500]
    records = [(t_ms, raw) for n, t_ms in enumerate(stamps_ms) for raw in wire(epoch(n * 100))]
    times = [t_ns for t_ns, _ in read_tlog(write_tlog(tmp_path / "a.tlog", records))]
    assert len(set(times)) == 6 and times == sorted(times) and times[-1] <= 500 * MS


def test_a_capture_without_times_is_refused(tmp_path):
    (tmp_path / "raw.tlog").write_bytes(b"".join(wire(epoch()) * 3))
    with pytest.raises(InputError, match="as a ground station saves it"):
        read_tlog(tmp_path / "raw.tlog")


class Poses(Output):
    def __init__(self):
        self.states = []

    def send(self, message):
        if isinstance(message, Ownship):
            self.states.append(message.state)

    def close(self):
        pass


def test_a_real_flight_with_a_reboot_and_lost_fixes_goes_through_the_pipeline():
    config, published = (
        Config(sensors={"fc": InsSettings(source=str(real_data("ins/arducopter_flight.tlog")))}),
        Poses(),
    )
    poses = [step.observation.pose for step in run_lockstep(config, [published])]
    times = [pose.t_ns for pose in poses]
    assert times == sorted(set(times)) and 2829 <= len(poses) < 2850
    last = poses[-1]
    assert (last.roll_rad, last.pitch_rad, last.yaw_rad) == pytest.approx(
        (-0.007908, 0.027329, -1.543331), abs=1e-6
    )
    assert last.alt_pressure_m == pytest.approx(493.6, abs=1)
    assert all(pose.lat_deg is None for pose in poses if pose.t_ns < 66 * SECOND)
    placed = [state for state in published.states if state and state.lat_deg is not None]
    assert len(placed) > 10_000 and None in published.states
    assert all(abs(s.lat_deg + 35.3622) < 0.002 and abs(s.lon_deg - 149.1655) < 0.002 for s in placed)
    assert all(575 < s.alt_msl_m < 610 and s.alt_ellipsoid_m is None for s in placed)
    flown = max(pose.alt_msl_m or 0 for pose in poses if pose.t_ns > 270 * SECOND)
    assert flown == pytest.approx(602.94, abs=0.2)


def free_port():
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def clocked(t_ns):
    """A state whose pitch tells when it held."""
    return replace(TRUTH, pitch_rad=t_ns % (100 * SECOND) / (100 * SECOND))


@pytest.mark.parametrize("kind", ["serial", "udpin", "udpout"])
def test_a_quiet_autopilot_is_asked_for_its_streams_and_again_after_a_reboot(kind):
    def located(link, since=0):
        return [t_ns for t_ns, data in link.samples[since:] if unpack(data, OwnshipState).lat_deg]

    with Autopilot(clocked, kind, free_port() if kind == "udpin" else 0, system=7) as autopilot:
        source = open_ins(InsSettings(source=autopilot.source, protocol="mavlink"))
        with reading(source) as link:
            until(lambda: located(link) and "timesync_round_trip_s" in source.counters)
            bound_s, (t_ns, data) = source.counters["timesync_round_trip_s"] / 2, link.samples[-1]
            error_s = (clocked(t_ns).pitch_rad - unpack(data, OwnshipState).pitch_rad) * 100
            assert abs(error_s) <= bound_s + 0.002
            autopilot.answers_timesync = False
            autopilot.reboot()
            until(lambda: source.counters["reboots"] == 1 and "timesync_round_trip_s" not in source.counters)
            since, started_ns = len(link.samples), now_ns()
            assert started_ns - SECOND < until(lambda: located(link, since))[0] <= now_ns()
        assert link.error is None
        beat = autopilot.heard("HEARTBEAT")[-1]
        assert (beat.get_srcSystem(), beat.get_srcComponent()) == (7, dialect.MAV_COMP_ID_OBSTACLE_AVOIDANCE)


def test_a_second_aircraft_on_the_link_stops_own_pose():
    port = free_port()
    with (
        Autopilot(clocked, "udpin", port) as ours,
        Autopilot(clocked, "udpin", port, system=2),
        reading(open_ins(InsSettings(source=ours.source))) as link,
    ):
        assert "autopilots 1 and 2; set `system_id`" in str(until(lambda: link.error))


def test_a_port_that_takes_nothing_never_blocks_a_sender():
    with SerialDevice(lambda _: wire(epoch())[0], 100 * MS, now_ns()) as deaf:
        link = link_to(deaf.source, 115_200, None)
        with link.held():
            scan = dialect.MAVLink_obstacle_distance_message(0, 0, [1] * 72, 5, 1, 1)
            until(
                lambda: link.send([scan] * (MAX_WAITING_PACKETS + 1)) or "flow control" in (link.fault or "")
            )
    assert link.counters["unsent"] > 0


def test_an_autopilot_that_cannot_hear_us_is_named(monkeypatch):
    monkeypatch.setattr(ownship, "_UNANSWERED_NS", 500 * MS)
    with (
        SerialDevice(lambda _: wire(epoch())[0], 100 * MS, now_ns()) as deaf,
        reading(open_ins(InsSettings(source=deaf.source, protocol="mavlink"))) as link,
    ):
        assert "sends no attitude although asked" in str(until(lambda: link.error))


def test_a_tcp_server_that_hangs_up_is_called_again():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(PATIENCE_S)
        link = link_to(f"tcp:127.0.0.1:{server.getsockname()[1]}", 0, None)
        with link.held():
            server.accept()[0].close()
            with server.accept()[0] as connection:
                connection.sendall(wire(epoch())[0])
                until(lambda: link.fault is None)
                assert Framer().feed(connection.recv(99))[0].id == HEARTBEAT
