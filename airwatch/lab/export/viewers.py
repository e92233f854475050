"""What a flight published, as an MCAP file of JSON channels for Foxglove and Lichtblick."""

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np
from mcap.writer import Writer
from msgspec import Struct

from airwatch.core.arrays import Floats
from airwatch.core.encoding import to_json
from airwatch.core.geometry import direction_from_angles
from airwatch.core.messages import Alerts, Detections, Health, Message, Track, Tracks
from airwatch.core.observations.adsb import AdsbObservation
from airwatch.core.recording.entries import Commanded, Entry, Observed, Published, Sampled
from airwatch.core.recording.reader import Recording
from airwatch.daemon.comparison import describe_alerts
from airwatch.lab.export import foxglove as fox
from airwatch.lab.export.schemas import Form, form_of
from airwatch.lab.progress import progress
from airwatch.outputs.web.frames import to_jpeg

_LEVEL_COLOURS = ("#4fc3f7", "#ffee58", "#ffa726", "#ef5350")  # from no alert to a warning
_OWN, _COVERAGE = fox.Color(1, 1, 1), fox.Color(0.4, 0.8, 0.4, 0.6)
_RAY_M = 2000.0  # how far a bearing without a range is drawn
_LEAD_S = 20.0  # how far ahead a velocity is drawn

_Posted = Iterator[tuple[str, Struct]]


class AdsbFrame(Struct):
    t_ns: int
    hex: str | None
    icao: str
    corrected_bits: int


def export_for_viewers(recording: Recording, file: BinaryIO) -> int:
    """Returns how many messages were written."""
    # One offset for the whole flight, or a step of the wall clock would reorder it. The last is the best set.
    reports = progress(recording.published(Health), "Reading", recording.share_read)
    offsets = deque((health.utc_offset_ns or 0 for health in reports), maxlen=1)
    scenes = _Scenes(max(sum(offsets), -recording.start_ns))
    writer, count = Writer(file), 0
    channels: dict[str, tuple[int, Form]] = {}
    writer.start()
    for entry in progress(recording.entries(), "Writing", recording.share_read):
        t_ns = entry.now_ns + scenes.offset_ns
        for topic, message in scenes.show(entry, fox.Time.at(max(t_ns, 0))):
            if topic not in channels:
                kind, form = type(message), form_of(type(message))
                name = f"{'foxglove' if kind.__module__ == fox.__name__ else 'airwatch'}.{kind.__name__}"
                schema = writer.register_schema(name, "jsonschema", to_json(form.schema))
                channels[topic] = writer.register_channel(topic, "json", schema), form
            channel, form = channels[topic]
            writer.add_message(channel, max(t_ns, 0), to_json(form.convert(message)), max(t_ns, 0))
            count += 1
    writer.finish()
    return count


class _Scenes:
    def __init__(self, offset_ns: int) -> None:
        self.offset_ns = offset_ns
        self._pictures = defaultdict[str, deque[tuple[int, fox.Time]]](lambda: deque(maxlen=64))
        self._told: dict[str, str] = {}

    def show(self, entry: Entry, time: fox.Time) -> _Posted:
        match entry:
            case Published(_, message):
                own_sensor = getattr(message, "sensor", None)
                yield f"/{message.topic}" + (f"/{own_sensor}" if own_sensor else ""), message
                yield from self._draw(message, time)
            case Observed(_, sensor, AdsbObservation(frames=frames)):
                for frame in frames:
                    yield (
                        f"/adsb/{sensor}",
                        AdsbFrame(frame.t_ns, frame.hex, frame.icao, frame.corrected_bits),
                    )
            case Commanded(_, command):
                yield "/log", fox.Log(timestamp=time, level=2, message=repr(command), name="commands")
            case Sampled(_, sensor, stored) if _is_picture(stored.shape, stored.dtype):
                self._pictures[sensor].append((stored.seq, time))
                data = stored.data
                if stored.encoding != "jpeg":
                    kind = "depth" if stored.dtype == "<f4" else "camera"
                    data = to_jpeg(stored.load().data, kind, max_width_px=stored.shape[1])
                yield (
                    f"/camera/{sensor}/image",
                    fox.CompressedImage(timestamp=time, frame_id=sensor, data=data),
                )

    def _draw(self, message: Message, time: fox.Time) -> _Posted:
        match message:
            case Tracks():
                yield from _maps(message, time)
                yield "/scene", _scene(message, time)
            case Detections() if captured := dict(self._pictures[message.sensor]).get(message.frame):
                yield f"/camera/{message.sensor}/boxes", _boxes(message, captured)
            case Alerts():
                level = 4 if message.alerts else 2 if message.alerting == "full" else 3
                yield from self._log("alerts", describe_alerts(message), level, time)
            case Health():
                level = 3 if message.warnings else 2
                yield from self._log("health", " ".join(message.warnings) or "no warning", level, time)

    def _log(self, name: str, text: str, level: int, time: fox.Time) -> _Posted:
        if self._told.get(name) != text:
            self._told[name] = text
            yield "/log", fox.Log(timestamp=time, level=level, message=text, name=name)


def _is_picture(shape: tuple[int, ...], dtype: str) -> bool:
    grey_or_colour = len(shape) == 2 or (shape[2:] == (3,) and dtype == "|u1")
    return grey_or_colour and min(shape[:2]) >= 16


def _colours(snapshot: Tracks) -> dict[int, str]:
    levels = {alert.track_id: alert.level for alert in snapshot.alerts}
    return {track.id: _LEVEL_COLOURS[min(max(levels.get(track.id, 0), 0), 3)] for track in snapshot.tracks}


def _name(track: Track) -> str:
    """Only letters and digits of a callsign, since a map's tooltip may take markup."""
    return f"{track.id} {''.join(filter(str.isalnum, track.callsign or track.icao or track.label))}"


def _maps(snapshot: Tracks, time: fox.Time) -> _Posted:
    own, colours = snapshot.ownship, _colours(snapshot)
    if own and own.lat_deg is not None and own.lon_deg is not None:
        fix = fox.LocationFix(
            timestamp=time,
            frame_id="ownship",
            latitude=own.lat_deg,
            longitude=own.lon_deg,
            altitude=own.alt_ellipsoid_m,
        )
        yield "/map/ownship", fix
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [track.lon_deg, track.lat_deg]},
            "properties": {"name": _name(track), "style": {"color": colours[track.id]}},
        }
        for track in snapshot.tracks
        if track.lat_deg is not None and track.lon_deg is not None
    ]
    yield "/map/traffic", fox.GeoJSON(to_json({"type": "FeatureCollection", "features": features}).decode())


def _scene(snapshot: Tracks, time: fox.Time) -> fox.SceneUpdate:
    """East, north and up from own-ship. Without attitude: right, forward and up."""
    own, here, colours = snapshot.ownship, np.zeros(3), _colours(snapshot)
    lines, texts = (
        [],
        [fox.TextPrimitive(pose=fox.Pose(), color=_OWN, text=f"own-ship: alerting {snapshot.alerting}")],
    )
    if own and own.velocity_ned_mps:
        lines.append(_line(_OWN, here, _LEAD_S * np.array(own.velocity_ned_mps)))
    for view in snapshot.coverage:
        if corners := [(view.range_m or _RAY_M) * direction_from_angles(*c) for c in view.corners_rad or ()]:
            lines += [_line(_COVERAGE, *corners, corners[0]), *(_line(_COVERAGE, here, c) for c in corners)]
    for track in snapshot.tracks:
        if track.azimuth_rad is None or track.elevation_rad is None:
            continue
        red, green, blue = (byte / 255 for byte in bytes.fromhex(colours[track.id][1:]))
        colour, name = fox.Color(red, green, blue), _name(track)
        place = (track.range_m or _RAY_M) * direction_from_angles(track.azimuth_rad, track.elevation_rad)
        if track.range_m is None:
            lines.append(_line(colour, here, place))
            name += ", bearing only"
        elif track.velocity_ned_mps:
            lines.append(_line(colour, place, place + _LEAD_S * np.array(track.velocity_ned_mps)))
        texts.append(fox.TextPrimitive(pose=fox.Pose(_point(place)), color=colour, text=name))
    entity = fox.SceneEntity(timestamp=time, frame_id="ownship", id="picture", lines=lines, texts=texts)
    return fox.SceneUpdate(entities=[entity])


def _point(ned_m: Floats) -> fox.Point3:
    north, east, down = ned_m.tolist()
    return fox.Point3(east, north, -down)


def _line(colour: fox.Color, *points_ned_m: Floats) -> fox.LinePrimitive:
    return fox.LinePrimitive(points=list(map(_point, points_ned_m)), color=colour)


def _boxes(seen: Detections, time: fox.Time) -> fox.ImageAnnotations:
    drawn, colour = fox.ImageAnnotations(points=[], texts=[]), fox.Color(0.3, 1, 0.3)
    for found in seen.detections:
        x, y, w, h = found.box
        corners = [fox.Point2(*corner) for corner in ((x, y), (x + w, y), (x + w, y + h), (x, y + h))]
        drawn.points.append(fox.PointsAnnotation(timestamp=time, points=corners, outline_color=colour))
        text = f"{found.label} {found.score:.2f}"
        drawn.texts.append(
            fox.TextAnnotation(timestamp=time, position=fox.Point2(x, y - 3), text=text, text_color=colour)
        )
    return drawn
