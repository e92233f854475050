import math

import cv2
import numpy as np
import pymap3d
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from airwatch.core import geodesy, geometry
from airwatch.core.camera import Camera, Lens
from airwatch.core.errors import InputError
from airwatch.core.settings.thermal import ThermalSettings

turn = st.floats(-math.pi, math.pi)
tilt = st.floats(-math.pi / 2, math.pi / 2)


@given(turn, tilt, turn)
def test_rotations_agree_with_scipy_and_survive_the_round_trip(roll, pitch, yaw):
    expected = Rotation.from_euler("ZYX", (yaw, pitch, roll))
    rotation = geometry.rotation_from_euler(roll, pitch, yaw)
    x, y, z, w = expected.as_quat()
    for other in (
        expected.as_matrix(),
        geometry.rotation_from_quaternion(w, x, y, z),
        geometry.rotation_from_vector(expected.as_rotvec()),
        geometry.rotation_from_euler(*geometry.euler_from_rotation(rotation)),
    ):
        np.testing.assert_allclose(rotation, other, atol=1e-7)


@given(st.tuples(*[st.floats(-1.7, 1.7)] * 3))
def test_a_turn_vector_survives_the_round_trip(vector):
    np.testing.assert_allclose(
        geometry.vector_from_rotation(geometry.rotation_from_vector(vector)), vector, atol=1e-9
    )


def test_east_is_clockwise_and_up_is_positive():
    assert geometry.angles_from_direction((0, 1, -1)) == pytest.approx((math.pi / 2, math.pi / 4))
    np.testing.assert_allclose(geometry.direction_from_angles(math.pi / 2, 0), (0, 1, 0), atol=1e-12)


@given(st.floats(-89, 89), st.floats(-180, 180), st.tuples(*[st.floats(-5000, 5000)] * 3))
def test_local_frames_agree_with_pymap3d(lat_deg, lon_deg, ned_m):
    ecef_m = (
        geodesy.ecef_from_geodetic(lat_deg, lon_deg, 100) + geodesy.ecef_from_ned(lat_deg, lon_deg) @ ned_m
    )
    np.testing.assert_allclose(ecef_m, pymap3d.ned2ecef(*ned_m, lat_deg, lon_deg, 100), atol=1e-6)
    np.testing.assert_allclose(
        geodesy.ecef_from_geodetic(*geodesy.geodetic_from_ecef(ecef_m)), ecef_m, atol=1e-3
    )


def test_pressure_altitude_follows_the_standard_atmosphere():
    assert geodesy.pressure_altitude_m(101_325) == 0
    assert geodesy.pressure_altitude_m(89_874.6) == pytest.approx(1000, abs=0.1)


def test_the_edge_of_the_image_is_half_the_field_of_view_from_where_the_camera_points():
    camera = Lens(ThermalSettings(source="x", hfov_deg=24, yaw_deg=90, pitch_deg=0)).camera(640, 512)
    right, top = map(geometry.angles_from_direction, camera.directions_body([(640, 256), (320, 0)]))
    assert np.degrees(right) == pytest.approx((102, 0))
    assert np.degrees(top) == pytest.approx((90, 9.65), abs=0.01)
    assert np.isnan(camera.pixels((0, -1, 0))).all()


@given(st.floats(0, 640), st.floats(0, 512), st.floats(-0.3, 0.1))
def test_pixels_survive_the_round_trip_through_a_distorting_lens(x, y, k1):
    camera = Camera(width=640, height=512, fx=800, fy=790, cx=315, cy=260, distortion=(k1, 0.05, 1e-3, 0, 0))
    np.testing.assert_allclose(camera.pixels(camera.directions_body((x, y))), [(x, y)], atol=0.05)


def test_a_direction_far_outside_a_distorting_lens_does_not_fold_back_into_the_image():
    camera = Camera(width=640, height=512, fx=800, fy=800, cx=320, cy=256, distortion=(-0.3, 0, 0, 0, 0))
    assert np.isnan(camera.pixels((1, 1.8, 0))).all()


def test_a_calibration_file_means_what_it_means_to_opencv(tmp_path):
    path = tmp_path / "lens.toml"
    path.write_text(
        "format=1\nwidth=640\nheight=512\nfx=700\nfy=710\ncx=310\ncy=250\ndistortion=[-0.2,0.1,0,0,0]\n"
    )
    lens, matrix = (
        Lens(ThermalSettings(source="x", calibration=path)),
        np.array([[700, 0, 310], [0, 710, 250], [0, 0, 1.0]]),
    )
    expected = cv2.projectPoints(
        np.array([[0.3, -0.2, 1]]), np.zeros(3), np.zeros(3), matrix, np.array([-0.2, 0.1, 0, 0])
    )
    np.testing.assert_allclose(lens.camera(640, 512).pixels((1, 0.3, -0.2)), expected[0][0] + 0.5)
    with pytest.raises(InputError, match="is for 640x512 images but the camera gives 320x256"):
        lens.camera(320, 256)
