import base64
import json
from collections import defaultdict

import cv2
import numpy as np
import pytest
from flights import INTRUDER, RATE_HZ, WORLD
from mcap.reader import make_reader
from msgspec.structs import replace

from airwatch.cli import export
from airwatch.core.camera import Camera
from airwatch.core.errors import InputError
from airwatch.core.messages import TOPICS, Detections, Tracks
from airwatch.core.observations.camera import View
from airwatch.core.recording.reader import Recording
from airwatch.drivers.images import read_picture
from airwatch.lab.export import frames
from airwatch.lab.export.frames import match_aircraft
from airwatch.lab.export.schemas import form_of
from airwatch.lab.labels import read_clips
from airwatch.sim.payload import HFOV_DEG
from support import airwatch

CAMERA = Camera.from_hfov(320, 256, HFOV_DEG)
TYPES = {"boolean": bool, "string": str, "integer": int, "number": int | float, "array": list, "object": dict}


def check_plain(schema):
    """What Lichtblick's parser takes."""
    assert schema.keys() <= {"type", "properties", "items", "contentEncoding"} and schema["type"] in TYPES
    if schema["type"] == "array":
        assert schema["items"]["type"] != "array"
        check_plain(schema["items"])
    for inner in schema["properties"].values() if schema["type"] == "object" else ():
        check_plain(inner)


def check_fits(value, schema):
    assert isinstance(value, TYPES[schema["type"]])
    for key, inner in value.items() if isinstance(value, dict) else ():
        check_fits(inner, schema["properties"][key])
    for inner in value if isinstance(value, list) else ():
        check_fits(inner, schema["items"])


@pytest.mark.parametrize("topic", TOPICS)
def test_every_topic_has_a_plain_schema(topic):
    check_plain(form_of(TOPICS[topic]).schema)


def test_the_file_for_viewers_holds_the_flight(flown, tmp_path):
    export.viewer(flown.plain, tmp_path / "v.mcap")
    channels, names = defaultdict(list), {}
    with (tmp_path / "v.mcap").open("rb") as file:
        for schema, channel, message in make_reader(file, validate_crcs=True).iter_messages():
            assert (schema.encoding, channel.message_encoding) == ("jsonschema", "json")
            check_plain(json.loads(schema.data))
            check_fits(value := json.loads(message.data), json.loads(schema.data))
            channels[channel.topic].append(value)
            names[channel.topic] = schema.name
    assert (names["/scene"], names["/tracks"]) == ("foxglove.SceneUpdate", "airwatch.Tracks")
    (track,), (feature,) = (
        channels["/tracks"][-2]["tracks"],
        json.loads(channels["/map/traffic"][-2]["geojson"])["features"],
    )
    assert (
        feature["geometry"]["coordinates"]
        == [track["lon_deg"], track["lat_deg"]]
        == pytest.approx([8, 47], abs=0.02)
    )
    assert len(track["position_covariance_m2"]) == 9
    text = channels["/scene"][-2]["entities"][0]["texts"][1]
    assert list(text["pose"]["position"].values()) == pytest.approx([60, 1080, 70], abs=30)
    assert any("level" in log["message"] and log["level"] == 4 for log in channels["/log"])
    picture, boxes = channels["/camera/nose/image"][-1], channels["/camera/nose/boxes"][-1]
    assert cv2.imdecode(np.frombuffer(base64.b64decode(picture["data"]), np.uint8), 0).shape == (256, 320)
    assert boxes["points"][0]["timestamp"] == picture["timestamp"]

    before = flown.plain.read_bytes()
    with pytest.raises(InputError, match="exists already"):
        export.viewer(flown.plain, flown.plain)
    assert flown.plain.read_bytes() == before


def test_labelled_frames_read_back_with_the_aircraft_in_each_box(flown, tmp_path):
    result = airwatch("export", "frames", flown.raw, tmp_path / "set")
    clips = read_clips(tmp_path / "set")
    assert f"Wrote {len(clips)} pictures" in result.stdout and 8 <= len(clips) <= 20
    samples = {entry.stored.seq: entry.stored for entry in Recording(flown.raw).samples("nose")}
    for clip in clips:
        number = int(clip.path.stem.rpartition("-")[2])
        flight, [((x, y, w, h), name)] = WORLD.flight(number / RATE_HZ), clip.labels[0]
        offset_m = INTRUDER.position_ned_m(number / RATE_HZ) - flight.position_ned_m
        true_x, true_y = CAMERA.pixels(offset_m @ flight.ned_from_body)[0]
        assert name == "airplane" and x < true_x < x + w and y < true_y < y + h
        assert np.array_equal(read_picture(clip.path), samples[number].load().data)
    with pytest.raises(InputError, match="exists already"):
        export.frames(flown.raw, tmp_path / "set")
    assert len(read_clips(tmp_path / "set")) == len(clips)


def test_a_doubtful_match_labels_nothing(flown):
    seen = flown.published.of(Detections)[30]
    snapshot = next(snapshot for snapshot in flown.published.of(Tracks) if snapshot.t_ns == seen.t_ns)
    view, (found,), (track,) = (
        View(camera=CAMERA, searched=[], range_m=3000),
        seen.detections,
        snapshot.tracks,
    )
    far = replace(found, direction_body=(0.98, -0.2, 0))

    def outcome(detections, tracks):
        matches, missed = match_aircraft(
            replace(seen, detections=detections), view, replace(snapshot, tracks=tracks)
        )
        return [aircraft is not None for _, aircraft in matches], missed

    assert outcome([found, far], [track]) == ([True, False], False)
    assert outcome([far], [track]) == ([False], True)
    assert outcome([found, found], [track]) == ([False, False], True)
    assert outcome([found], [track, replace(track, address="ABCDEF")]) == ([False], False)
    assert outcome([found], [replace(track, visual=None)]) == ([False], True)


def test_an_address_is_never_a_formula(flown, tmp_path, monkeypatch):
    def forged(*arguments):
        matches, missed = match_aircraft(*arguments)
        return [(found, track and replace(track, address="=A1+1")) for found, track in matches], missed

    monkeypatch.setattr(frames, "match_aircraft", forged)
    export.frames(flown.plain, tmp_path / "set")
    assert ",A11," in (text := (tmp_path / "set/labels.csv").read_text()) and "=" not in text
