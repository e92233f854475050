"""Everything on the wire. docs/wire.md is generated from these types, and fields are only ever added."""

from airwatch.core.messages.alerts import Advice, Alert, Alerts
from airwatch.core.messages.base import FORMAT_VERSION, Message, Mode, SensorState
from airwatch.core.messages.detections import Detection, Detections
from airwatch.core.messages.health import Health, SensorHealth
from airwatch.core.messages.landing import Candidate, Landing, Site
from airwatch.core.messages.leader import Gimbal, Leader, SetPoint
from airwatch.core.messages.ownship import Ownship, OwnshipState
from airwatch.core.messages.tracks import Coverage, Track, Tracks

TOPICS: dict[str, type[Message]] = {
    kind.topic: kind for kind in (Tracks, Alerts, Detections, Ownship, Leader, Gimbal, Landing, Health)
}

DEFAULT_ENDPOINT = "tcp://127.0.0.1:5556"

__all__ = [
    "DEFAULT_ENDPOINT",
    "FORMAT_VERSION",
    "TOPICS",
    "Advice",
    "Alert",
    "Alerts",
    "Candidate",
    "Coverage",
    "Detection",
    "Detections",
    "Gimbal",
    "Health",
    "Landing",
    "Leader",
    "Message",
    "Mode",
    "Ownship",
    "OwnshipState",
    "SensorHealth",
    "SensorState",
    "SetPoint",
    "Site",
    "Track",
    "Tracks",
]
