"""A replay with another lens for a camera that a smoke sensor shares."""

import cv2
import pytest
from flights import record_offline, record_table, replayed
from smoke_scenes import HFOV_DEG, with_plume

from airwatch.cli.replay import replay
from airwatch.core.errors import InputError
from airwatch.core.messages import Detections
from airwatch.core.recording.reader import Recording
from airwatch.daemon.recorded import amend, flight_config


@pytest.fixture(scope="module")
def flight(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shared")
    cv2.imwrite(str(folder / "eye.bmp"), with_plume(range_m=120, depression_deg=15, density=2)[0])
    tables = (
        f'[sensors.eye]\nkind = "visible"\nsource = "eye.bmp"\nhfov_deg = {HFOV_DEG}\n'
        '[sensors.marker]\nkind = "smoke"\nsource = "sensor:eye"\n'
    )
    return record_offline(folder, tables + record_table('raw = ["eye"]'))[0]


def test_the_smoke_is_searched_again_in_its_owners_pictures(flight, capsys):
    def direction(*assignments):
        _, kept = replayed(flight, *assignments, engines=["marker"])
        return next(m for m in kept.of(Detections) if m.sensor == "marker").detections[0].direction_body

    forward, right, down = direction()
    assert direction("sensors.eye.yaw_deg=90") == pytest.approx((-right, forward, down))
    replay(flight, assignments=["sensors.eye.hfov_deg=20"], fast=True)
    assert "The engine of marker ran again for 1 of its 1" in capsys.readouterr().out


@pytest.mark.parametrize("source", [None, "sensor:eye"])  # as a file and a device are recorded
def test_the_lens_is_the_owners_alone(flight, source):
    flown = Recording(flight).flight
    flown.config["sensors"]["marker"] |= {"source": source} if source else {}
    with flight_config(flown, flight) as config:
        assert amend(config, None, ["sensors.eye.hfov_deg=20"]).sensors["marker"].hfov_deg == 20
        with pytest.raises(InputError, match="marker shares the camera of eye"):
            amend(config, None, ["sensors.marker.hfov_deg=20"])
