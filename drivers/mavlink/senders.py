"""Which of the senders on a link is our autopilot."""

from airwatch.core.clock import SECOND
from airwatch.drivers.mavlink.codec import Frame, dialect

SILENCE_NS = 3 * SECOND  # three missed heartbeats


class SenderFilter:
    """Radios, cameras, ground stations and other aircraft share a link, and only a heartbeat tells them apart."""

    def __init__(self, system_id: int | None) -> None:
        self._system_id = system_id
        self._heard_ns: int | None = None
        self.autopilot: tuple[int, int] | None = None
        self.firmware = 0  # a MAV_AUTOPILOT
        self.conflict: str | None = None

    def accepts(self, frame: Frame, t_ns: int) -> bool:
        if frame.id == dialect.MAVLINK_MSG_ID_HEARTBEAT and self._system_id in (None, frame.sender[0]):
            self._heartbeat(frame)
        if frame.sender != self.autopilot or self.conflict:
            return False
        self._heard_ns = t_ns
        return True

    def is_aboard(self, frame: Frame) -> bool:
        """Whether it comes from any component of our aircraft."""
        return not self.conflict and self.autopilot is not None and frame.sender[0] == self.autopilot[0]

    def is_heard(self, t_ns: int) -> bool:
        return not self.conflict and self._heard_ns is not None and t_ns - self._heard_ns < SILENCE_NS

    def _heartbeat(self, frame: Frame) -> None:
        beat = frame.decode()
        # Some gimbals and companions claim a firmware too, but never the autopilot's component id.
        if (
            frame.sender[1] != dialect.MAV_COMP_ID_AUTOPILOT1
            or beat.autopilot == dialect.MAV_AUTOPILOT_INVALID
            or beat.type in (dialect.MAV_TYPE_GCS, dialect.MAV_TYPE_ANTENNA_TRACKER)
        ):
            return
        if self.autopilot is None:
            self.autopilot, self.firmware = frame.sender, beat.autopilot
        elif frame.sender != self.autopilot and not self.conflict:
            # For good: if either falls silent, the one that is left may be the other aircraft.
            first, second = sorted((self.autopilot[0], frame.sender[0]))
            self.conflict = f"carries autopilots {first} and {second}; set `system_id` to this aircraft's"
