"""What gives away a covered lens on any camera."""

from airwatch.core.arrays import Floats
from airwatch.core.camera import Camera

NO_SCENE = "the picture shows no scene; the lens may be covered"
NO_GROUND = "ground should be in view and is not; the lens may be covered, or in cloud"

_GROUND_DOWN = 0.03  # the sine of a depression that is surely below the horizon


def expects_ground(camera: Camera, attitude: Floats | None) -> bool:
    if attitude is None:
        return False
    corners = [(x * camera.width, y * camera.height) for x in (0.1, 0.9) for y in (0.1, 0.9)]
    return bool((camera.directions_body(corners) @ attitude[2]).max() > _GROUND_DOWN)
