import os
import re
import tomllib

import msgspec
import pytest

from airwatch.core.errors import InputError
from airwatch.core.settings.camera import CameraSettings
from airwatch.daemon.config import Config, load_config
from airwatch.daemon.sensors import KINDS
from support import ROOT, airwatch, assert_refused

CAMERA = '[sensors.nose]\nkind = "thermal"\nsource = "clip.mp4"\nhfov_deg = 24\n'
REFERENCE = (ROOT / "config.toml").read_text()


def load(tmp_path, text):
    (tmp_path / "c.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_config(tmp_path / "c.toml")


def uncommented(keep=lambda line: True):
    """The reference with its commented tables and keys switched on."""
    lines = re.findall(r"^(?:# )?(\[[\w.]+\].*|\w+ = .*)$", REFERENCE, re.MULTILINE)
    return tomllib.loads("\n".join(filter(keep, lines)))


def table_types():
    for field in msgspec.structs.fields(Config):
        if field.name != "sensors":
            yield field.name, getattr(field.type, "__args__", [field.type])[0]


def test_the_reference_loads():
    assert {sensor.kind for sensor in load_config(ROOT / "config.toml").sensors.values()} >= {
        "thermal",
        "adsb",
        "ins",
    }


def test_the_reference_shows_every_key_and_no_other():
    shown = uncommented()
    assert set(shown) == set(Config.__struct_fields__)
    for name, kind in table_types():
        assert set(shown[name]) == set(kind.__struct_fields__), name
    for name, kind in KINDS.items():
        keys = {key for table in shown["sensors"].values() if table["kind"] == name for key in table}
        if name == "smoke":  # the reference points to the colour camera's
            keys |= {*CameraSettings.__struct_fields__, "encoding"}
        assert keys | {"latency_s", "offset_s"} == {"kind", *kind.settings.__struct_fields__}, name


def test_the_defaults_that_the_reference_shows_are_the_real_ones():
    shown, written = (
        uncommented(lambda line: "# example" not in line or line[0] == "["),
        tomllib.loads(REFERENCE),
    )
    tables = [(shown[name], written.get(name, {}), kind) for name, kind in table_types()]
    for name, table in shown["sensors"].items():
        tables.append((table, written["sensors"].get(name, {}), KINDS[table["kind"]].settings))
    checked = 0
    for table, explicit, kind in tables:
        for field in msgspec.structs.fields(kind):
            if field.name in table and field.name not in explicit and not field.required:
                default = field.default_factory() if field.default is msgspec.NODEFAULT else field.default
                assert msgspec.convert(table[field.name], field.type) == default, field.name
                checked += 1
    assert checked >= 20


def test_relative_paths_start_at_the_file(tmp_path):
    config = load(
        tmp_path, CAMERA + 'model = "models/m.onnx"\n[sensors.radio]\nkind = "adsb"\nsource = "rtlsdr:7"'
    )
    assert config.sensors["nose"].source == str(tmp_path / "clip.mp4")
    assert config.sensors["nose"].model == tmp_path / "models/m.onnx"
    assert config.sensors["radio"].source == "rtlsdr:7"


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    assert load(tmp_path, b"\xef\xbb\xbf" + CAMERA.replace("\n", "  \r\n\r\n").encode()) == load(
        tmp_path, CAMERA
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (CAMERA + "hfov = 3", "[sensors.nose] has no key `hfov`; write `hfov_deg`"),
        (CAMERA.replace("24", '"24"'), "`sensors.nose.hfov_deg` is wrong: expected `float`, got `str`"),
        (CAMERA.replace("24", "nan"), "`sensors.nose.hfov_deg` is wrong"),
        (CAMERA.replace("hfov_deg = 24", ""), "give exactly one of `hfov_deg` and `calibration`"),
        (CAMERA.replace('source = "clip.mp4"', ""), "[sensors.nose] needs the key `source`"),
        (CAMERA.replace("thermal", "Thermal"), "has kind = 'Thermal'; set `kind` to one of thermal"),
        (CAMERA + 'field = "odd"', "'odd' is not one of 'both'"),
        (CAMERA + "model = 3", "`sensors.nose.model` is wrong: expected a path"),
        (CAMERA + "[pubish]", "write `publish`"),
        (CAMERA.replace("sensors.", "sensor."), "write `sensors`"),
        (CAMERA + '[publish]\nbind = "tcp://0.0.0.0:5556"', "loopback"),
        (CAMERA + '[publish]\nbind = "tcp://*:5556"', "loopback"),
        (CAMERA + '[publish]\ncommand_bind = "tcp://127.0.0.1:5557"', "ipc://"),
        (CAMERA.replace("nose", '"../nose"'), "plain name"),
        (CAMERA + "oops\n", "line 5"),
        ('[sensors.here]\nkind = "ins"\nsource = "fixed"\nlat_deg = 1', "needs all of `lat_deg`"),
        (
            '[sensors.r]\nkind = "adsb"\nsource = "a"\nformat = "cu8"',
            "'cu8' is not one of 'f32', 's16', 'u8'",
        ),
        (CAMERA.replace("clip", "~no-such-user/clip"), "names no user"),
        (CAMERA.replace("clip", "a\\u0000"), "NUL"),
        pytest.param(CAMERA + "x = " + "[" * 3000, "not valid TOML", id="deep"),
        pytest.param(CAMERA + "x = " + "1" * 5000, "not valid TOML", id="long"),
        ("[publish]", "must name 1 to 16 sensors"),
        ("", "is empty"),
        (CAMERA.encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(InputError, match=re.escape(words)):
        load(tmp_path, text)


@pytest.mark.parametrize("kind", ["thermal", "adsb", "ins"])
@pytest.mark.parametrize(("content", "words"), [(None, "No such file"), (b"", "is empty")])
def test_run_refuses_a_missing_or_empty_file_in_one_sentence(tmp_path, kind, content, words):
    if content is not None:
        (tmp_path / "input").write_bytes(content)
    lens = "hfov_deg = 24" * (kind == "thermal")
    tables = f'[sensors.a]\nkind = "{kind}"\nsource = "input"\n{lens}\n[publish]\nbind = "ipc://{tmp_path}/p"'
    (tmp_path / "c.toml").write_text(tables)
    assert_refused(airwatch("run", "-c", tmp_path / "c.toml"), str(tmp_path / "input"), words)


def test_a_pipe_is_refused_before_its_start_is_lost(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="is a pipe"):
        load_config(tmp_path / "pipe")


def test_bad_usage_is_one_sentence(tmp_path):
    assert_refused(airwatch("run", cwd=tmp_path), "config.toml", "No such file")
    assert_refused(airwatch("run", "--quickly"), "--quickly")
    assert_refused(airwatch("tail", "trucks"), "trucks", "tracks")
    assert_refused(airwatch("demo", "moon"), "moon", "traffic")
