"""A smoke sensor's frames, as the rest of the pipeline needs them."""

from msgspec.structs import replace

from airwatch.core.geometry import as_vector
from airwatch.core.messages import Detection, Detections, OwnshipState
from airwatch.core.observations.camera import CameraObservation, View
from airwatch.core.observations.smoke import SmokeObservation
from airwatch.fusion.director import Director


def smoke_detections(sensor: str, seen: SmokeObservation) -> Detections | None:
    """None for a frame that was passed over, where an empty list would say that there is no smoke."""
    if seen.camera is None and seen.state != "blind":
        return None
    return Detections(
        t_ns=seen.t_ns, sensor=sensor, state=seen.state, frame=seen.frame, detections=_detections(seen)
    )


def in_body(
    director: Director, sensor: str, seen: SmokeObservation, own: OwnshipState | None
) -> SmokeObservation:
    """From a camera on a gimbal, in the airframe's axes."""
    if seen.camera is None:
        return seen
    view = View(camera=seen.camera, searched=[], range_m=0.0)
    alike = CameraObservation(t_ns=seen.t_ns, frame=seen.frame, view=view, detections=_detections(seen))
    if (turned := director.in_body(sensor, alike, own)) is alike:
        return seen
    if turned.view is None:
        return replace(seen, state="blind", reason=turned.reason, camera=None, plumes=[])
    turn = turned.view.camera.body_from_camera @ seen.camera.body_from_camera.T
    plumes = [
        replace(
            plume,
            origin_body=found.direction_body,
            tip_body=as_vector(turn @ plume.tip_body),
            sides_body=(as_vector(turn @ plume.sides_body[0]), as_vector(turn @ plume.sides_body[1])),
            sigma_rad=found.sigma_rad,
        )
        for plume, found in zip(seen.plumes, turned.detections, strict=True)
    ]
    return replace(seen, camera=turned.view.camera, plumes=plumes)


def _detections(seen: SmokeObservation) -> list[Detection]:
    focal_px = seen.camera.fx if seen.camera else 1.0
    return [
        Detection(
            box=plume.box,
            label="smoke",
            score=plume.score,
            direction_body=plume.origin_body,
            sigma_rad=plume.sigma_rad,
            size_rad=max(plume.box[2:]) / focal_px,
        )
        for plume in seen.plumes
    ]
