"""The picture, for cockpit traffic displays: GDL 90 over UDP."""

import math
import socket
from typing import Any

from airwatch.core.clock import MS, SECOND, utc_offset_ns
from airwatch.core.messages import Message, OwnshipState, Tracks
from airwatch.core.messages.base import Vector
from airwatch.core.mode_s import NAC_P_RADII_M, SIGMAS_IN_95
from airwatch.core.settings.links import Gdl90Settings
from airwatch.outputs import gdl90_codec as codec
from airwatch.outputs.base import Output
from airwatch.outputs.traffic import Target, TargetList

MAX_TRAFFIC = 32
_PERIOD_NS = 950 * MS  # with the wait for the next snapshot, a second
_FAULT_NS = 3 * SECOND  # a refusal shows only on the next send, so one good send proves nothing
_OWN_ADDRESS, _UAV = 0xFDFFFF, 14
_EXTRAPOLATED_S = 1.5
# The containment radii of categories 1 to 11.
_NIC_M = (37_040, 14_816, 7408, 3704, 1852, 1111.2, 370.4, 185.2, 75, 25, 7.5)


class Composer:
    """Snapshots in, messages out, with no I/O."""

    def __init__(self) -> None:
        self._targets, self._due_ns = TargetList(), 0
        self.left_out = 0

    def compose(self, snapshot: Tracks, utc_offset_ns: int) -> list[bytes]:
        """Nothing while blind. A display shows a silent receiver as lost, but an idle one as an empty sky."""
        hearing = any(c.kind == "adsb" and c.state in ("ok", "degraded") for c in snapshot.coverage)
        if snapshot.t_ns < self._due_ns or (snapshot.alerting == "unavailable" and not hearing):
            return []
        self._due_ns = snapshot.t_ns + _PERIOD_NS
        own = snapshot.ownship or OwnshipState()
        targets = [target for target in self._targets.update(snapshot) if target.track.lat_deg is not None]
        self.left_out += len(targets) > MAX_TRAFFIC
        messages = [
            codec.heartbeat(
                (snapshot.t_ns + utc_offset_ns) // SECOND,
                has_position=own.lat_deg is not None,
                needs_attention=snapshot.alerting != "full",
            ),
            codec.report(codec.OWNSHIP, _own_report(own)),
        ]
        if own.alt_ellipsoid_m is not None:
            sigma_m = own.position_sigma_m[2] if own.position_sigma_m else None
            messages.append(codec.geometric_altitude(own.alt_ellipsoid_m, sigma_m))
        return messages + [
            codec.report(codec.TRAFFIC, _traffic_report(t, own)) for t in targets[:MAX_TRAFFIC]
        ]


def _own_report(own: OwnshipState) -> codec.Report:
    return codec.Report(
        address=_OWN_ADDRESS,
        address_type=codec.SELF_ASSIGNED_ADDRESS,
        alt_pressure_m=own.alt_pressure_m,
        emitter=_UAV,
        callsign="AIRWATCH",
        **_place(own.lat_deg, own.lon_deg, max(own.position_sigma_m[:2]) if own.position_sigma_m else None),
        **_motion(own.velocity_ned_mps),
    )


def _traffic_report(target: Target, own: OwnshipState) -> codec.Report:
    track, covariance = target.track, target.track.position_covariance_m2
    alt_pressure_m = track.alt_pressure_m
    if alt_pressure_m is None and own.alt_pressure_m is not None and target.above_m is not None:
        alt_pressure_m = own.alt_pressure_m + target.above_m
    sigma_m = math.sqrt(max(covariance[0][0], covariance[1][1])) if covariance else None
    return codec.Report(
        address=target.address,
        address_type=codec.ICAO_ADDRESS if target.is_broadcast else codec.TRACK_FILE_ADDRESS,
        alt_pressure_m=alt_pressure_m,
        emitter=target.emitter,
        callsign=target.callsign,
        airborne=not target.is_grounded,
        extrapolated=track.age_s > _EXTRAPOLATED_S,
        alert=target.level > 0,
        emergency=track.emergency,
        **_place(track.lat_deg, track.lon_deg, sigma_m),
        **_motion(track.velocity_ned_mps),
    )


def _place(lat_deg: float | None, lon_deg: float | None, sigma_m: float | None) -> dict[str, Any]:
    if lat_deg is None:
        return {}
    sigma_m = math.inf if sigma_m is None else sigma_m
    nacp, nic = sum(SIGMAS_IN_95 * sigma_m < r for r in NAC_P_RADII_M), sum(6 * sigma_m < r for r in _NIC_M)
    # A display may drop a report whose NIC is 0, so a position of unknown quality gets the worst that is not.
    return {"lat_deg": lat_deg, "lon_deg": lon_deg, "nacp": nacp, "nic": max(nic, 1)}


def _motion(velocity_ned_mps: Vector | None) -> dict[str, Any]:
    if velocity_ned_mps is None:
        return {}
    north, east, down = velocity_ned_mps
    speed_mps = math.hypot(north, east)
    track_deg = math.degrees(math.atan2(east, north)) if speed_mps > 0.5 else None  # in a hover it is noise
    return {"speed_mps": speed_mps, "track_deg": track_deg, "climb_mps": -down}


class Gdl90Output(Output):
    def __init__(self, settings: Gdl90Settings) -> None:
        self._address, self._composer = (settings.host, settings.port), Composer()
        self._socket: socket.socket | None = None
        self._fault: str | None = None
        self._fault_until_ns = self._sent = self._unsent = 0

    def send(self, message: Message) -> None:
        if not isinstance(message, Tracks):
            return
        if message.t_ns > self._fault_until_ns:
            self._fault = None
        for datagram in self._composer.compose(message, utc_offset_ns()):
            try:
                self._connected().send(datagram)
                self._sent += 1
            except OSError as error:
                self.close()  # the network may come back with another address
                host, port = self._address
                self._fault = f"Cannot reach {host}:{port} ({error.strerror}); check the display."
                self._fault_until_ns = message.t_ns + _FAULT_NS
                self._unsent += 1

    def _connected(self) -> socket.socket:
        """Only a connected socket learns that nothing is listening."""
        if self._socket is None:
            self._socket = socket.socket(socket.AF_INET, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK)
            self._socket.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
            self._socket.connect(self._address)
        return self._socket

    def close(self) -> None:
        if self._socket:
            self._socket.close()
        self._socket = None

    @property
    def fault(self) -> str | None:
        return self._fault

    @property
    def counters(self) -> dict[str, float]:
        return {
            "gdl90_sent": self._sent,
            "gdl90_unsent": self._unsent,
            "gdl90_traffic_overflows": self._composer.left_out,
        }
