import json
import socket
import struct

import numpy as np
import pytest
from numpy.lib.format import open_memmap

from airwatch.core.errors import DeviceError, InputError
from airwatch.core.settings.ranging import LidarSourceSettings
from airwatch.drivers.lidar import open_lidar
from airwatch.drivers.lidar_packets import OusterDecoder, VelodyneDecoder
from driver_rig import read_until
from support import real_data

OUSTER = [
    "OS-0-128-U1_v2.3.0_1024x10",
    "OS-0-32-U1_v2.2.0_1024x10",
    "OS-1-128_v2.3.0_1024x10_lb_n3",
    "OS-1-32-G_v2.1.1_1024x10",
]
CAPTURES = [f"ouster/{name}.pcap" for name in OUSTER] + [
    f"velodyne/{n}.pcap" for n in ("hdl32e_a", "hdl32e_b", "vlp16_gps")
]
POINTS = np.array([[1, 2, 3, 0.7], [0, 0, 0, 0], [np.nan, 1, 1, 0], [4, 5, 6, 0.2]], np.float32)


def scans_of(path, **settings):
    return list(open_lidar(LidarSourceSettings(source=str(path), **settings)).samples())


def needs(name):
    pytest.importorskip("ouster.sdk" if name.startswith("ouster") else "velodyne_decoder")


def vlp16_packet(number, range_m=10.0):
    """A VLP-16 at 600 rpm inside a sphere."""
    returns = struct.pack("<HB", round(range_m / 0.002), 50) * 32
    blocks = [
        struct.pack("<HH", 0xEEFF, (number * 12 + block) * 40 % 36_000) + returns for block in range(12)
    ]
    return b"".join(blocks) + struct.pack("<IBB", number * 1333, 0x37, 0x22)


def over_udp(packets, done, **settings):
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:
        sender.bind(("127.0.0.1", 0))
        address = sender.getsockname()
    source = open_lidar(LidarSourceSettings(source=f"udp://127.0.0.1:{address[1]}", **settings))
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as sender:

        def send_some(link):
            for _ in range(8):
                sender.sendto(next(packets), address)
            return done(link)

        return read_until(source, send_some)


@pytest.mark.parametrize("name", CAPTURES)
def test_real_captures_give_the_expected_scans(name):
    needs(name)
    path = real_data(f"lidar/{name}")
    scans = scans_of(path, metadata=path.with_suffix(".json") if name.startswith("ouster") else None)
    for scan, expected in zip(
        scans, json.loads(real_data("lidar/expected.json").read_text())[name]["frames"], strict=True
    ):
        assert len(scan.data) == expected["points"]
        assert scan.data[:, :3].mean(axis=0, dtype=float) == pytest.approx(expected["mean_xyz_m"], abs=1e-3)
        assert np.median(np.linalg.norm(scan.data[:, :3], axis=1)) == pytest.approx(
            expected["median_range_m"], abs=1e-3
        )
        assert -0.12 < scan.data[:, 3].min() < -0.04 < scan.data[:, 3].max() < 0.002


def test_velodyne_packets_over_udp_become_scans():
    needs("velodyne")
    link = over_udp(map(vlp16_packet, range(10**6)), lambda link: len(link.samples) >= 3)
    assert np.linalg.norm(link.samples[2].data[:, :3], axis=1) == pytest.approx(10, abs=0.02)
    assert len(link.samples[2].data) == pytest.approx(28_800, rel=0.05)


def test_lost_and_damaged_velodyne_packets_are_noticed_and_survived():
    needs("velodyne")
    decoder, rng, gaps = VelodyneDecoder(), np.random.default_rng(0), []
    for number in range(600):
        packet = b"\xff" + rng.bytes(1205) if 200 <= number < 300 else vlp16_packet(number)
        try:
            scan = None if number == 100 else decoder.feed(packet, number * 1_333_000)
        except ValueError:
            continue
        gaps += [scan.has_gaps] if scan else []
    assert (gaps[:2], gaps[-1]) == ([False, True], False)


def test_ouster_packets_fed_one_by_one_give_the_captures_scan():
    needs("ouster")
    from ouster.sdk import core, pcap

    path = real_data(f"lidar/ouster/{OUSTER[3]}.pcap")
    decoder, info = (
        OusterDecoder(path.with_suffix(".json")),
        core.SensorInfo(path.with_suffix(".json").read_text()),
    )
    packets = [
        bytes(p.buf)
        for _, p in pcap.PcapPacketSource(str(path), sensor_info=[info])
        if isinstance(p, core.LidarPacket)
    ]
    (scan,) = filter(None, (decoder.feed(packet, 5000 + count) for count, packet in enumerate(packets)))
    assert (scan.t_ns, scan.has_gaps, scan.points[..., :3].any(axis=2).sum()) == (5063, False, 27310)


def test_packets_of_another_sensor_are_named():
    needs("velodyne")
    with pytest.raises(DeviceError, match="for an Ouster, give its metadata"):
        over_udp(iter(lambda: bytes(6464), None), lambda _: False)


def test_a_capture_of_another_sensor_is_named():
    needs("ouster")
    needs("velodyne")
    first, second = (real_data(f"lidar/ouster/{name}.pcap") for name in OUSTER[:2])
    with pytest.raises(InputError, match="metadata"):
        scans_of(first)
    with pytest.raises(InputError, match="metadata"):
        scans_of(first, metadata=second.with_suffix(".json"))
    with pytest.raises(InputError, match="metadata"):
        scans_of(real_data("lidar/velodyne/hdl32e_b.pcap"), metadata=second.with_suffix(".json"))


def test_point_files_lose_their_padding_and_never_take_reflectance_for_time(tmp_path):
    POINTS.tofile(tmp_path / "0.bin")
    np.save(tmp_path / "1.npy", POINTS[:, :3].astype(float))
    np.savez(
        tmp_path / "flight.npz", t=[1.7e9, 1.7e9 + 0.5], start=[0, 4, 8], xyz=np.tile(POINTS[:, :3], (2, 1))
    )
    for path, second_s in ((tmp_path, 0.1), (tmp_path / "flight.npz", 0.5)):
        scans = scans_of(path)
        assert [scan.t_ns / 1e9 for scan in scans] == pytest.approx([0, second_s])
        assert [scan.data.tolist() for scan in scans] == [[[1, 2, 3, 0], [4, 5, 6, 0]]] * 2


def test_a_clock_that_is_set_during_a_recording_costs_one_period(tmp_path):
    t_s = [5, 5.5, 6, 1.7e9, 1.7e9 + 0.5, 3]
    np.savez(tmp_path / "a.npz", t=t_s, start=range(7), xyz=np.ones((6, 3)))
    assert [scan.t_ns / 1e9 for scan in scans_of(tmp_path / "a.npz")] == pytest.approx(
        [0, 0.5, 1, 1.1, 1.6, 1.7]
    )


def save(path, function, array):
    with path.open("wb") as file:  # or NumPy would correct the suffix
        function(file, array)


@pytest.mark.parametrize(
    ("name", "write", "words"),
    [
        ("a.bin", lambda path: path.write_bytes(bytes(20)), "not a whole KITTI scan"),
        ("a.npy", lambda path: np.save(path, POINTS[:, :2]), "rows of x, y, z"),
        ("a.npy", lambda path: np.save(path, np.full((2000, 3), 8000.0)), "in metres"),
        ("a.npy", lambda path: np.save(path, np.ones((600_001, 3), np.float32)), "thin it"),
        ("a.npz", lambda path: np.savez(path, xyz=POINTS), "not a sequence"),
        ("a.npz", lambda path: save(path, np.save, POINTS), "not a sequence"),
        ("a.npy", lambda path: save(path, np.savez, POINTS), "several arrays"),
        ("a.npy", lambda path: open_memmap(path, "w+", np.float32, (10**8, 3)), "too much for one sample"),
        ("a.npz", lambda path: np.savez(path, t=[0, 100], start=[0, 2, 4], xyz=POINTS), "`t` in seconds"),
        ("a.las", lambda path: path.write_bytes(b"LASF"), r"give \.pcap"),
        ("a.pcap", lambda path: path.write_bytes(b"text"), "capture|extra"),
    ],
)
def test_a_file_that_is_not_a_scan_is_refused(tmp_path, name, write, words):
    write(tmp_path / name)
    with pytest.raises(InputError, match=words):
        scans_of(tmp_path / name)
