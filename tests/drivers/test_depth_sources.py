import cv2
import numpy as np
import pytest

from airwatch.core.clock import MS, now_ns
from airwatch.core.errors import DeviceError, InputError
from airwatch.core.ranging import split_depth_sample
from airwatch.core.settings.ranging import DepthSourceSettings
from airwatch.drivers.depth import open_depth
from airwatch.drivers.stereo_calibration import Rectifier
from airwatch.sim.devices import RingCamera
from driver_rig import read_until
from support import real_data

INTRINSICS = (70, 70, 32, 24)
EYES = {"LEFT": (350, 351, 345, 190, -0.17), "RIGHT": (348, 349, 335, 184, -0.16)}
TURN = (0.004, 0.02, -0.003)
CONF = "".join(
    f"[{side}_CAM_VGA]\nfx={e[0]}\nfy={e[1]}\ncx={e[2]}\ncy={e[3]}\nk1={e[4]}\nk2=0.025\n"
    for side, e in EYES.items()
)
CONF += "[STEREO]\nBaseline=120\nRX_VGA={}\nCV_VGA={}\nRZ_VGA={}\n".format(*TURN)


def depth_of(path, **settings):
    source = open_depth(DepthSourceSettings(source=str(path), **({"intrinsics": INTRINSICS} | settings)))
    return [split_depth_sample(sample.data)[0] for sample in source.samples()]


def wall_pair(depth_m):
    """A textured wall square to the left eye, as the two raw, distorted eyes of CONF see it."""
    texture = cv2.GaussianBlur(np.random.default_rng(0).integers(0, 256, (600, 1000), np.uint8), (0, 0), 1)
    pixels, views = np.mgrid[:376, :672][::-1].reshape(2, -1).T.astype(np.float32)[:, None], []
    for (fx, fy, cx, cy, k1), turn, shift_m in zip(
        EYES.values(), ((0.0, 0, 0), TURN), (0, -0.12), strict=True
    ):
        plane = cv2.undistortPoints(
            pixels, np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]]), np.array([k1, 0.025, 0, 0])
        )
        eye_from_left = cv2.Rodrigues(np.array(turn))[0]
        rays, origin = np.c_[plane[:, 0], np.ones(len(plane))] @ eye_from_left, -eye_from_left[0] * shift_m
        hits = origin + rays * (depth_m - origin[2]) / rays[:, 2:]
        texels = (hits[:, :2] / depth_m * 300 + (500, 300)).astype(np.float32).reshape(376, 672, 2)
        views.append(cv2.remap(texture, texels, None, cv2.INTER_LINEAR))
    return np.hstack(views)


def test_every_form_of_depth_file_gives_metres_and_one_way_to_say_unknown(tmp_path):
    millimetres, metres = np.full((48, 64), 2500, np.uint16), np.full((48, 64), 2.5, np.float32)
    millimetres[0, :6], metres[0, :6] = (0, 65535) * 3, (np.nan, np.inf, -np.inf, 0, 65535, -1)
    cv2.imwrite(str(tmp_path / "1.png"), millimetres)
    cv2.imwrite(str(tmp_path / "2.tiff"), metres)
    cv2.imwrite(str(tmp_path / "3.pfm"), metres)
    np.save(tmp_path / "4.npy", metres.astype(">f8"))
    np.save(tmp_path / "10.npy", millimetres[..., None].astype(np.int32))
    maps = depth_of(tmp_path)
    assert len(maps) == 5
    for depth_m in maps:
        assert np.isnan(depth_m).sum() == np.isnan(depth_m[0, :6]).sum() == 6
        assert depth_m[1:] == pytest.approx(2.5)
    assert depth_of(tmp_path / "1.png", depth_scale=0.0002)[0][1:] == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("array", "settings", "words"),
    [
        (np.full((48, 64), 2500.0), {}, "unit is wrong"),
        (np.full((48, 64), 2500, np.uint16), {"depth_scale": 1}, "unit is wrong"),
        (np.full((48, 64), 3, np.uint16), {}, "unit is wrong"),
        (np.full((48, 64), 2.5), {"depth_scale": 0.001}, "unit is wrong"),
        (np.full((72, 96), 2.5), {}, "do not fit the 96x72"),
        (np.full((48, 64), 2.5), {"intrinsics": (32, 24, 70, 70)}, "do not fit"),
        (np.full((48, 64), 2.5), {"intrinsics": None}, "need intrinsics"),
        (np.full((48, 64), 100, np.uint8), {}, "16-bit or float"),
        (np.full((48, 64, 3), 2.5), {}, "16-bit or float"),
        (np.array([{}]), {}, "not a whole NumPy file"),
    ],
)
def test_depth_that_would_mislead_is_refused_with_the_cause(tmp_path, array, settings, words):
    np.save(tmp_path / "depth.npy", array)
    with pytest.raises(InputError, match=words):
        depth_of(tmp_path / "depth.npy", **settings)


def test_every_page_of_a_tiff_is_a_depth_map(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tiff"), [np.full((48, 64), mm, np.uint16) for mm in (2000, 3000)])
    assert [depth_m.mean() for depth_m in depth_of(tmp_path / "a.tiff")] == pytest.approx([2, 3])


def test_maps_of_two_sizes_cannot_share_intrinsics(tmp_path):
    np.save(tmp_path / "0.npy", np.full((48, 64), 2.5))
    np.save(tmp_path / "1.npy", np.full((54, 72), 2.5))
    with pytest.raises(InputError, match="differ in size"):
        depth_of(tmp_path)


def test_a_ring_of_maps_larger_than_the_resolution_names_the_key(tmp_path):
    with RingCamera(
        lambda _: np.full((48, 64), 2500, np.uint16), 30 * MS, now_ns(), str(tmp_path / "r")
    ) as ring:
        source = open_depth(
            DepthSourceSettings(source=ring.source, intrinsics=INTRINSICS, resolution="32x32")
        )
        with pytest.raises(InputError, match='resolution = "64x48"'):
            read_until(source, lambda link: link.samples)


def test_a_real_factory_calibration_rectifies_as_expected():
    lens = Rectifier(real_data("zed/SN1267.conf"), (1280, 720)).lens
    assert lens == pytest.approx((682.8, 682.8, 670.1, 372.9, 0.12), rel=0.01)


def test_a_calibration_as_people_save_it_reads_the_same(tmp_path):
    path = tmp_path / "SN1.conf"

    def lens(text):
        path.write_bytes(text.encode())
        return Rectifier(path, (672, 376)).lens

    untidy = (
        "\ufeff; my camera\n"
        + CONF.lower().replace("=", " = ").replace("\n", " \r\n\r\n  ")
        + "TY=0 # none\n"
    )
    newer = (
        CONF.replace("k1=-0.1", "k3=0\nk1=-0.0")
        + "[LEFT_DISTO]\nk1=-0.17\nk2=0.025\nk6=0\n[RIGHT_DISTO]\nk1=-0.16\nk2=0.025\n"
    )
    assert lens(untidy) == lens(newer) == lens(CONF)
    for text, words in {
        CONF.replace("VGA", "HD"): r"no fx under \[LEFT_CAM_VGA\]",
        CONF.replace("=120", "=0.12"): "millimetres",
        CONF.replace("=350", "=350,5"): "fx = 350,5",
        CONF.replace("k2=0.025", ""): "do not hold out",
        CONF + "nonsense": "line 20",
    }.items():
        with pytest.raises(InputError, match=words):
            lens(text)


def test_a_raw_stereo_pair_gives_the_true_depth_from_a_file_and_live(tmp_path):
    (tmp_path / "SN1.conf").write_text(CONF)
    pair, stereo = wall_pair(3.0), {"calibration": tmp_path / "SN1.conf", "resolution": "VGA"}
    cv2.imwrite(str(tmp_path / "pair.png"), pair)
    (depth_m,) = depth_of(tmp_path / "pair.png", **stereo)
    assert np.isfinite(depth_m).mean() > 0.85
    assert np.nanpercentile(depth_m, (5, 95)) == pytest.approx(3.0, rel=0.04)
    with RingCamera(lambda _: pair, 30 * MS, now_ns(), str(tmp_path / "ring")) as camera:
        link = read_until(
            open_depth(DepthSourceSettings(source=camera.source, **stereo)), lambda link: link.samples
        )
    np.testing.assert_array_equal(split_depth_sample(link.samples[0].data)[0], depth_m)
    with pytest.raises(DeviceError, match="does not exist"):
        read_until(open_depth(DepthSourceSettings(source="/dev/v4l/by-id/absent", **stereo)), lambda _: False)


def test_a_covered_stereo_camera_measures_nothing(tmp_path):
    (tmp_path / "SN1.conf").write_text(CONF)
    cv2.imwrite(
        str(tmp_path / "dark.png"), np.random.default_rng(0).normal(12, 1.5, (376, 1344)).astype(np.uint8)
    )
    (depth_m,) = depth_of(tmp_path / "dark.png", calibration=tmp_path / "SN1.conf")
    assert np.isfinite(depth_m).mean() < 0.005
