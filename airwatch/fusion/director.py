"""What the operator directs: the gimbals, and the formation behind a leader."""

import math
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from airwatch.core.clock import MS
from airwatch.core.errors import InputError
from airwatch.core.geometry import angles_from_direction
from airwatch.core.messages import Gimbal, Message, OwnshipState, SensorHealth, Track
from airwatch.core.messages.commands import Follow, Order, Point, Release, Select
from airwatch.core.observations.base import Cue
from airwatch.core.observations.camera import CameraObservation
from airwatch.core.observations.gimbal import GimbalObservation
from airwatch.core.settings.base import SensorSettings
from airwatch.core.settings.camera import CameraSettings
from airwatch.core.settings.gimbal import GimbalSettings
from airwatch.core.settings.leader import LeaderSettings
from airwatch.fusion.gimbals import Mount
from airwatch.fusion.leader.following import Following
from airwatch.fusion.pointing import Pointer

_GIMBAL_PERIOD_NS = 85 * MS  # just under the slowest pace of snapshots


class Director:
    def __init__(self, sensors: Mapping[str, SensorSettings], leader: LeaderSettings | None) -> None:
        gimbals = {name: s for name, s in sensors.items() if isinstance(s, GimbalSettings)}
        self._mounts = {name: Mount(name, settings) for name, settings in gimbals.items()}
        self._pointers = {name: Pointer(settings) for name, settings in gimbals.items()}
        self._carriers = {
            name: s.gimbal for name, s in sensors.items() if isinstance(s, CameraSettings) and s.gimbal
        }
        self.following = Following(leader) if leader else None
        self._leader_gimbal = self._carriers.get(self.following.camera) if self.following else None
        self._tracks: Sequence[Track] = ()
        self._gimbals_due_ns = 0

    def add_gimbal(self, sensor: str, observation: GimbalObservation) -> None:
        self._mounts[sensor].add(observation)

    def in_body(self, sensor: str, seen: CameraObservation, own: OwnshipState | None) -> CameraObservation:
        gimbal = self._carriers.get(sensor)
        return self._mounts[gimbal].in_body(seen, own) if gimbal else seen

    def cues(self, t_ns: int, own: OwnshipState | None, common: Cue) -> dict[str, Cue]:
        """For the sensors whose cue is not the common one."""
        order, sight = self.following.cue(t_ns, own) if self.following else (None, None)
        cues = {name: replace(common, aim=p.aim(t_ns, own, sight)) for name, p in self._pointers.items()}
        for camera, gimbal in self._carriers.items():
            cues[camera] = replace(common, ownship=self._mounts[gimbal].carried(common.ownship))
        if self.following and order:
            camera = self.following.camera
            cues[camera] = replace(cues.get(camera, common), leader=order)
        return cues

    def report(
        self, t_ns: int, own: OwnshipState | None, tracks: Sequence[Track], sensors: Sequence[SensorHealth]
    ) -> list[Message]:
        self._tracks = tracks
        messages: list[Message] = (
            [self.following.report(t_ns, own, tracks, sensors)] if self.following else []
        )
        for pointer in self._pointers.values():
            pointer.watch(t_ns, tracks)
            if pointer.order.mode == "leader" and not (self.following and self.following.selected):
                pointer.rest(t_ns)
        if t_ns >= self._gimbals_due_ns:
            self._gimbals_due_ns = t_ns + _GIMBAL_PERIOD_NS
            messages += [self._describe(name, t_ns, own) for name in self._pointers]
        return messages

    def obey(self, t_ns: int, order: Order) -> str:
        """Says what was done, or raises InputError."""
        if isinstance(order, Point):
            return self._point(t_ns, order)
        if self.following is None:
            raise InputError("No leader is configured; add a [leader] table, and restart the daemon.")
        match order:
            case Select(track):
                self.following.select(t_ns, None if track is None else self._track(track))
                if self._leader_gimbal:
                    self._pointers[self._leader_gimbal].obey(t_ns, Point(mode="leader"))
                which = "the drone nearest the middle of the picture" if track is None else f"track {track}"
                return f"Locking on {which}. Following is off."
            case Release():
                self.following.release()
                return "No leader is selected. Following is off."
            case Follow(on):
                self.following.follow(on)
                if on and self._leader_gimbal:
                    self._pointers[self._leader_gimbal].obey(t_ns, Point(mode="leader"))
                return f"Following is {'on' if on else 'off'}."

    def _point(self, t_ns: int, order: Point) -> str:
        name = order.gimbal or (next(iter(self._pointers)) if len(self._pointers) == 1 else None)
        if name not in self._pointers:
            raise InputError(
                f"Name a gimbal with --gimbal; the gimbals are: {', '.join(self._pointers) or 'none'}."
            )
        assert name is not None
        if order.mode == "leader":
            if not (self.following and self.following.selected):
                raise InputError("No leader is selected; select one with `airwatch ctl leader`.")
        elif name == self._leader_gimbal and self.following and self.following.on:
            raise InputError(f"Gimbal {name} keeps the leader in view; turn following off first.")
        if order.mode in ("track", "confirm"):
            track = self._aircraft(order.aircraft) if order.track is None else self._track(order.track)
            if track.azimuth_rad is None:
                raise InputError(
                    f"The direction of track {track.id} is not known, so nothing can point at it."
                )
            order = replace(order, track=track.id)
        self._pointers[name].obey(t_ns, order)
        self._pointers[name].watch(t_ns, self._tracks)
        return f"Gimbal {name}: {order.mode}" + ("." if order.track is None else f", on track {order.track}.")

    def _track(self, number: int) -> Track:
        if track := next((track for track in self._tracks if track.id == number), None):
            return track
        raise InputError(f"There is no track {number}; `airwatch status` lists the tracks.")

    def _aircraft(self, name: str | None) -> Track:
        wanted = (name or "").strip().upper()
        found = [
            t
            for t in self._tracks
            if wanted in [text.strip().upper() for text in (t.icao, t.callsign) if text]
        ]
        if len(found) != 1:
            count = "More than one" if found else "No"
            raise InputError(f"{count} aircraft has the address or callsign {wanted!r}; give a track's id.")
        return found[0]

    def _describe(self, name: str, t_ns: int, own: OwnshipState | None) -> Gimbal:
        pointer, mount = self._pointers[name], self._mounts[name]
        message = Gimbal(
            t_ns=t_ns,
            sensor=name,
            pointing=pointer.order.mode,
            track_id=pointer.order.track,
            at_limit=pointer.at_limit,
        )
        if platform := mount.at(t_ns, own):
            message.pan_rad, message.tilt_rad = angles_from_direction(platform.body_from_platform[:, 0])
            message.sigma_rad = math.hypot(mount.sigma_rad, platform.sigma_rad)
        return message
