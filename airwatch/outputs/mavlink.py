"""The picture, for an autopilot."""

from contextlib import ExitStack

from airwatch.core.clock import MS
from airwatch.core.messages import Leader, Message, Tracks
from airwatch.core.settings.links import MavlinkSettings
from airwatch.drivers.mavlink.codec import Packet
from airwatch.drivers.mavlink.link import link_to
from airwatch.outputs.adsb_vehicle import VehicleReports
from airwatch.outputs.base import Output
from airwatch.outputs.follow_target import FollowTargets
from airwatch.outputs.obstacles import ObstacleScans
from airwatch.outputs.status_text import StatusTexts, farewell
from airwatch.outputs.traffic import TargetList

_PERIOD_NS = 85 * MS  # just under the slowest pace of snapshots


class Composer:
    """Snapshots in, packets out, with no I/O."""

    def __init__(self, send: tuple[str, ...]) -> None:
        self._send, self._due_ns = send, 0
        self._targets, self._scans, self._texts = TargetList(), ObstacleScans(), StatusTexts()
        self.reports = VehicleReports()

    def compose(self, snapshot: Tracks) -> list[Packet]:
        if snapshot.t_ns < self._due_ns:
            return []
        self._due_ns = snapshot.t_ns + _PERIOD_NS
        targets, packets = self._targets.update(snapshot), []
        if "traffic" in self._send:
            packets += self.reports.due(snapshot.t_ns, targets, snapshot.ownship)
        if "obstacles" in self._send:
            packets += self._scans.due(snapshot, targets)
        if "text" in self._send:
            packets += self._texts.due(snapshot, self.reports.well_reported)
        return packets

    def start_over(self) -> None:
        """Nobody heard what was said, so say it again."""
        self._texts = StatusTexts()


class MavlinkOutput(Output):
    def __init__(self, settings: MavlinkSettings) -> None:
        assert settings.endpoint and settings.baud  # completed when the configuration is loaded
        self._send, self._composer = settings.send, Composer(settings.send)
        self._link = link_to(settings.endpoint, settings.baud, settings.system_id)
        self._lacks_msl = False
        self._leader, self._leader_system = FollowTargets(), settings.leader_system_id
        self._held = ExitStack()
        self._held.enter_context(self._link.held())

    def send(self, message: Message) -> None:
        if isinstance(message, Leader) and "follow" in self._send and not self._link.fault:
            self._link.send(self._leader.due(message), self._leader_system)
        if not isinstance(message, Tracks):
            return
        own = message.ownship
        self._lacks_msl = own is not None and own.lat_deg is not None and own.alt_msl_m is None
        if self._link.fault:
            self._composer.start_over()
        else:
            self._link.send(self._composer.compose(message))

    def close(self) -> None:
        if "text" in self._send and not self._link.fault:
            self._link.send([farewell()])
        self._held.close()

    @property
    def fault(self) -> str | None:
        if self._link.fault is None and self._lacks_msl and "traffic" in self._send:
            return "Traffic cannot be reported without own height above sea level; give `alt_msl_m`."
        if self._leader.unplaced:
            return "The leader cannot be reported without own position and height above sea level."
        if "follow" in self._send and (self._link.senders.autopilot or (0,))[0] == self._leader_system:
            return "`leader_system_id` is the autopilot's own; give the leader another."
        return self._link.fault

    @property
    def counters(self) -> dict[str, float]:
        counters = {**self._link.counters, "traffic_overflows": self._composer.reports.left_out}
        return {f"mavlink_{name}": value for name, value in counters.items()}
