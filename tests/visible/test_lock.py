"""The lock's logic, on made-up candidates over pictures of coloured blobs."""

import math

import cv2
import numpy as np
import pytest

from airwatch.core.camera import Camera
from airwatch.core.clock import SECOND
from airwatch.core.geometry import as_vector, rotation_from_euler
from airwatch.core.observations.leader import LeaderCue
from airwatch.engines.imaging.candidates import Candidate
from airwatch.engines.imaging.motion import MotionMeter
from airwatch.engines.visible.contrast import colour_pyramid
from airwatch.engines.visible.lock import LeaderLock
from airwatch.engines.visible.ranging import measure_range

CAMERA = Camera.from_hfov(320, 240, 60)
DRONE, BIRD = np.array([0, 0, 1.0, 0]), np.array([0, 0, 0, 1.0])
BLACK, RED = (30, 30, 30), (30, 30, 200)
LEVEL = np.eye(3)


def thing(x, y=120.0, width_px=30.0, kind=DRONE, paint=BLACK, detected=True):
    return (
        Candidate(x, y, width_px, width_px / 3, 8.0, kind, (x, y), width_px=width_px, width_sigma=0.05),
        paint,
        detected,
    )


class Rig:
    def __init__(self, **cue):
        self.lock, self._meter, self._frame = LeaderLock(1, CAMERA), MotionMeter(), 0
        self.cue = LeaderCue(selection=1, width_m=0.6, **cue)

    def step(self, *things, attitude=LEVEL):
        self._frame += 1
        t_ns, image = self._frame * SECOND // 30, np.full((240, 320, 3), (220, 180, 140), np.uint8)
        for seen, paint, _ in things:
            cv2.ellipse(image, ((seen.x, seen.y), (seen.w, seen.h), 0), paint, -1)
        pyramid = colour_pyramid(image)
        self.lock.predict(t_ns, 1 / 30, self._meter.measure(pyramid, CAMERA, attitude), self.cue, attitude)
        return self.lock.update(t_ns, [seen for seen, _, detected in things if detected], pyramid, self.cue)[
            0
        ]

    def steps(self, count, *things):
        return [self.step(*things).lock for _ in range(count)]


def locked(*things):
    rig = Rig()
    assert rig.steps(10, *things)[-1] == "detect"
    return rig


def centre_x(sighting):
    return sighting.box[0] + sighting.box[2] / 2 - 0.5


def test_a_lock_needs_three_sightings():
    rig = Rig()
    assert rig.steps(1) + rig.steps(4, thing(160)) == ["search", "confirm", "confirm", "detect", "detect"]


def test_a_glimpse_starts_no_lock():
    rig = Rig()
    assert rig.steps(1, thing(160)) + rig.steps(3) == ["confirm", "confirm", "confirm", "search"]


def test_the_drone_nearest_the_centre_is_taken_and_never_a_bird():
    things = thing(60), thing(160, kind=BIRD), thing(220)
    assert centre_x(locked(*things).step(*things)) == pytest.approx(220)
    assert set(Rig().steps(10, thing(160, kind=BIRD))) == {"search"}


def test_a_cue_says_which_drone_and_bars_the_others():
    towards = as_vector(CAMERA.directions_body((60, 120))[0])
    rig = Rig(direction_ned=towards, sigma_rad=0.01)
    assert set(rig.steps(10, thing(160))) == {"search"}
    rig.steps(3, thing(160), thing(60))
    assert centre_x(rig.step(thing(160), thing(60))) == pytest.approx(60)


def test_the_image_tracker_stands_in_for_a_while_and_carries_the_range():
    rig = locked(thing(160))
    sightings = [rig.step(thing(160 + n / 2, detected=False)) for n in range(90)]
    assert [sightings[n].lock for n in (0, 40, 50, 89)] == ["track", "track", "coast", "lost"]
    assert centre_x(sightings[40]) == pytest.approx(180, abs=1.5)
    assert sightings[40].range_m == pytest.approx(locked(thing(160)).step(thing(160)).range_m, rel=0.05)
    assert sightings[50].range_m is None


def test_a_hidden_leader_is_coasted_on_lost_and_regained():
    rig = locked(thing(160))
    hidden = [rig.step() for _ in range(60)]
    assert (hidden[0].lock, hidden[-1].lock) == ("coast", "lost")
    assert all(sighting.direction_body is None for sighting in hidden)
    assert rig.steps(3, thing(200)) == ["confirm", "confirm", "detect"]


@pytest.mark.parametrize(
    "other",
    [thing(165, paint=RED), thing(165, kind=BIRD), thing(165, width_px=200)],
    ids=["paint", "bird", "size"],
)
def test_something_unlike_a_hidden_leader_does_not_take_its_place(other):
    rig = locked(thing(160))
    rig.steps(15)
    assert set(rig.steps(40, other)) <= {"coast", "lost"}


def test_a_twin_that_flew_beside_the_leader_does_not_take_its_place():
    rig = locked(thing(160), thing(230))
    assert {rig.step(thing(230 - n)).lock for n in range(70)} == {"coast", "lost"}


@pytest.mark.parametrize("px_per_frame", [2, 4, 9])
def test_a_twin_crossing_in_front_does_not_steal_the_lock(px_per_frame):
    rig = locked(thing(160), thing(40))
    for x in range(40, 290, px_per_frame):
        sighting = rig.step(*[thing(160)] * (abs(x - 160) > 15), thing(x))
        assert sighting.box is None or centre_x(sighting) == pytest.approx(160, abs=px_per_frame + 4)
    assert sighting.lock == "detect"


def crossing(offsets_px):
    """While the two overlap they are seen as one, which is wider than either and lies between them."""
    rig = locked(thing(160), thing(160 + offsets_px[0]))
    for offset_px in offsets_px:
        merged = [thing(160 + offset_px / 2, width_px=30 + abs(offset_px))]
        yield rig.step(*(merged if abs(offset_px) < 24 else [thing(160), thing(160 + offset_px)]))


@pytest.mark.parametrize("px_per_frame", [1.5, 3, 6])
def test_the_leader_is_picked_out_after_merging_with_its_twin(px_per_frame):
    sightings = list(crossing(np.arange(-60.0, 60, px_per_frame).tolist()))
    assert all(centre_x(s) == pytest.approx(160) for s in sightings if s.box)
    assert sightings[-1].lock == "detect"


@pytest.mark.parametrize("frames, side", [(60, -1), (60, 1), (100, 1)])
def test_neither_leads_after_a_twin_has_stayed_merged_for_long(frames, side):
    sightings = list(crossing([*range(-60, 0, 2), *[0] * frames, *range(0, side * 100, side * 2)]))
    assert {s.lock for s in sightings[60:]} == {"lost"}


def test_a_jolt_of_the_gimbal_does_not_make_the_leader_a_rival():
    rig = locked(thing(160, width_px=60))
    assert set(rig.steps(20, thing(185, width_px=60))) == {"detect"}


def test_a_twin_first_seen_while_the_leader_is_hidden_is_not_taken_for_it():
    rig = locked(thing(160))
    assert set(rig.steps(60, thing(230))) == {"coast", "lost"}
    rig.steps(3, thing(230), thing(120))
    assert centre_x(rig.step(thing(230), thing(120))) == pytest.approx(120)


def test_a_faint_sighting_holds_the_lock_only_if_it_looks_like_the_leader():
    def faint(paint):
        seen, *rest = thing(160, paint=paint)
        return seen._replace(logit=0.5), *rest

    assert set(locked(thing(160)).steps(10, faint(BLACK))) == {"detect"}
    assert set(locked(thing(160)).steps(10, faint((30, 85, 30)))) == {"coast"}


def test_the_prediction_turns_with_the_camera():
    rig = locked(thing(200, 100))
    towards = CAMERA.directions_body((200.5, 100.5))[0]
    attitude = rotation_from_euler(0.6, 0.15, 0.35)
    x, y = CAMERA.pixels(towards @ attitude)[0] - 0.5
    sighting = rig.step(thing(200, 100), thing(x, y), attitude=attitude)
    assert abs(rig.lock.region.centre - complex(x, y)) < 0.1
    assert sighting.direction_body == pytest.approx(towards @ attitude)


def test_a_leader_left_behind_the_camera_is_lost():
    rig = locked(thing(160))
    assert [rig.step(thing(160), attitude=rotation_from_euler(0, 0, 3)).lock for _ in range(40)][::39] == [
        "coast",
        "lost",
    ]


def test_blind_frames_end_in_a_lost_lock():
    lock = locked(thing(160)).lock
    assert [lock.blind(t_ns).lock for t_ns in (SECOND // 2, 2 * SECOND)] == ["coast", "lost"]


@pytest.mark.parametrize("azimuth_deg", [0, 10, -22])
def test_range_is_along_the_ray_anywhere_in_the_picture(azimuth_deg):
    edges_rad = math.radians(azimuth_deg) + math.atan(0.3 / 6) * np.array([-1, 1])
    left, right = CAMERA.cx + CAMERA.fx * np.tan(edges_rad)
    range_m, sigma_m = measure_range(thing((left + right - 1) / 2, width_px=right - left)[0], 0.6, CAMERA)
    assert range_m == pytest.approx(6, rel=1e-3)
    assert 0.3 < sigma_m < 0.4


def test_a_cut_or_tiny_contour_gives_no_range():
    assert measure_range(thing(8)[0], 0.6, CAMERA) is None
    assert measure_range(thing(160, width_px=6)[0], 0.6, CAMERA) is None
