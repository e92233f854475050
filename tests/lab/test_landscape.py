import cv2
import numpy as np
from msgspec.structs import replace

from airwatch.core.camera import Camera
from airwatch.lab.landing.backgrounds import read_countries
from airwatch.sim.approach import Approach, ApproachRenderer
from airwatch.sim.landscape import drawn_pictures
from airwatch.sim.plume import Smoke


def test_the_land_and_the_grenade_stay_put_as_the_camera_flies():
    rng, approach = np.random.default_rng(0), Approach(smoke=Smoke(), track_rad=2.0, aside_m=50.0)
    camera = replace(Camera.from_hfov(1200, 900, 30), mount_rad=(0.0, -0.17, 0.0))
    renderer, patches = ApproachRenderer(approach, camera, drawn_pictures(rng), rng), []
    square_m = (
        np.array([(-250, 80, 0), (-250, -20, 0), (-450, -20, 0), (-450, 80, 0)]) @ approach.ned_from_track.T
    )
    for t_s in (33, 37):
        (image, drawn), flight = renderer.frame(approach, t_s), approach.flight(t_s)
        *corners, origin = camera.pixels(
            (np.vstack([square_m, np.zeros(3)]) - flight.position_ned_m) @ flight.ned_from_body
        )
        assert np.allclose(drawn.origin_px, origin)
        warp = cv2.getPerspectiveTransform(
            np.float32(corners) - 0.5, np.float32([(0, 0), (200, 0), (200, 80), (0, 80)])
        )
        patches.append(cv2.warpPerspective(image, warp, (200, 80))[..., 1].ravel())
    assert np.corrcoef(patches)[0, 1] > 0.95


def test_each_folder_is_a_country_whose_sky_is_kept_off_the_ground(tmp_path):
    lands, (sky,) = drawn_pictures(np.random.default_rng(0))
    for name in ("hills", "moor"):
        (tmp_path / name).mkdir()
        cv2.imwrite(str(tmp_path / name / "a.png"), np.vstack([sky, lands[0] // 3 * 2]))
    countries = read_countries(tmp_path)
    (land,), (above,) = countries["moor"]
    assert list(countries) == ["hills", "moor"] and land[:5, :, 0].mean() < 100 < above[..., 0].mean()
