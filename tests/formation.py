"""A camera that needs no picture, so that the formation's tests are quick."""

import math

import numpy as np

from airwatch.core.geometry import as_vector
from airwatch.core.observations.camera import CameraObservation, View
from airwatch.core.observations.leader import LeaderSighting
from airwatch.sim.formation import CAMERA

VIEW = View(camera=CAMERA, searched=["1"], range_m=1000.0)


class PlainEye:
    """Its ranges are `scale` times the truth, with a wandering error of 3% and a white one of 2%."""

    def __init__(self, scale=1.0):
        self.scale, self._rng, self._wander = scale, np.random.default_rng(0), 0.0

    def __call__(self, world, t_ns, cue):
        offset_m = (world.leader.position_ned_m - world.follower.position_ned_m) @ world.ned_from_camera
        range_m, (x, y) = math.hypot(*offset_m), CAMERA.pixels(offset_m)[0]
        self._wander = 0.97 * self._wander + self._rng.normal(0, 0.0073)
        sighting = cue.leader and LeaderSighting(selection=cue.leader.selection, lock="coast")
        if sighting and not world.hidden and 0 < x < CAMERA.width and 0 < y < CAMERA.height:
            sighting = LeaderSighting(
                selection=sighting.selection,
                lock="detect",
                direction_body=as_vector(offset_m / range_m + self._rng.normal(0, 0.002, 3)),
                sigma_rad=0.002,
                range_m=range_m * (self.scale + self._wander + self._rng.normal(0, 0.02)),
                range_sigma_m=0.07 * range_m,
            )
        return CameraObservation(t_ns=t_ns, frame=0, view=VIEW, leader=sighting)
