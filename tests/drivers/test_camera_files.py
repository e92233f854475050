"""Videos and folders of pictures."""

import os

import cv2
import numpy as np
import pytest

from airwatch.core.clock import MS
from airwatch.core.errors import InputError
from airwatch.core.settings.thermal import ThermalSettings
from airwatch.drivers import images
from airwatch.drivers.camera import open_camera

COUNTS = np.random.default_rng(0).integers(7000, 9000, (20, 48, 64), np.uint16)


def samples(path, **keys):
    return list(open_camera(ThermalSettings(source=str(path), hfov_deg=24, **keys)).samples())


def write_ffv1(path):
    options = [cv2.VIDEOWRITER_PROP_DEPTH, cv2.CV_16U, cv2.VIDEOWRITER_PROP_IS_COLOR, 0]
    writer = cv2.VideoWriter(
        str(path), cv2.CAP_FFMPEG, cv2.VideoWriter.fourcc(*"FFV1"), 25, (64, 48), options
    )
    for frame in COUNTS:
        writer.write(frame)
    writer.release()
    return path


def write_with_av(path, codec, pixel_format, times_ms=(0, 40)):
    av = pytest.importorskip("av")
    with av.open(str(path), "w") as file:
        stream = file.add_stream(codec, 1000)
        coder = stream.codec_context
        coder.width, coder.height, coder.pix_fmt = 64, 48, pixel_format
        for t_ms, counts in zip(times_ms, COUNTS, strict=False):
            frame = av.VideoFrame.from_ndarray(counts, format="gray16le").reformat(format=pixel_format)
            frame.pts = t_ms
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


@pytest.mark.parametrize("name", ["raw.mkv", "raw.avi", "é 100%d.MKV"])
def test_16_bit_ffv1_is_read_exactly_at_its_own_times(tmp_path, name, caplog):
    read = samples(write_ffv1(tmp_path / f"a{name[-4:].lower()}").rename(tmp_path / name))
    assert np.array_equal([sample.data for sample in read], COUNTS)
    assert [(sample.seq, sample.t_ns) for sample in read] == [(n, n * 40 * MS) for n in range(20)]
    assert not caplog.records


def test_a_colour_video_becomes_grey_and_is_cropped(tmp_path):
    writer = cv2.VideoWriter(str(tmp_path / "a.mp4"), cv2.VideoWriter.fourcc(*"mp4v"), 10, (64, 48))
    for level in (40, 120, 200):
        writer.write(np.full((48, 64, 3), level, np.uint8))
    writer.release()
    read = samples(tmp_path / "a.mp4", crop=(8, 4, 32, 40), field="top")
    assert [sample.data.shape for sample in read] == [(20, 32)] * 3
    assert [sample.data.mean() for sample in read] == pytest.approx([40, 120, 200], abs=5)


def test_frames_that_a_recorder_dropped_leave_their_gap(tmp_path):
    read = samples(write_with_av(tmp_path / "a.mkv", "ffv1", "gray16le", (100, 140, 400, 440)))
    assert [sample.t_ns // MS for sample in read] == [0, 40, 300, 340]


def test_a_clock_that_is_set_during_a_video_leaves_no_gap_of_days(tmp_path):
    read = samples(write_with_av(tmp_path / "a.mkv", "ffv1", "gray16le", (0, 40, 10**9, 10**9 + 40)))
    assert len(read) == 4 and read[-1].t_ns < 1000 * MS


@pytest.mark.parametrize(
    ("name", "codec", "pixel_format"), [("a.mkv", "ffv1", "gray14le"), ("a.mov", "png", "gray16be")]
)
def test_counts_are_never_silently_cut_to_8_bits(tmp_path, name, codec, pixel_format):
    with pytest.raises(InputError, match="gray16le"):
        samples(write_with_av(tmp_path / name, codec, pixel_format))


def test_a_video_cut_short_gives_what_it_holds_and_says_so(tmp_path, caplog):
    path = write_ffv1(tmp_path / "a.mkv")
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    read = [sample.data for sample in samples(path)]
    assert 5 < len(read) < 20 and np.array_equal(read, COUNTS[: len(read)])
    assert "cut short" in caplog.text


def test_a_folder_is_read_in_natural_order_past_what_is_no_picture(tmp_path):
    for index, name in enumerate(["f1.png", "F2.PNG", "f10.tif", os.fsdecode(b"f11\xe9.pgm")]):
        (tmp_path / name).write_bytes(cv2.imencode(name[-4:].lower(), COUNTS[index])[1].tobytes())
    (tmp_path / "._f1.png").write_bytes(b"\0\5\26\7")
    (tmp_path / "Thumbs.db").write_bytes(b"x")
    (tmp_path / "f3.png").mkdir()
    read = samples(tmp_path, rate_hz=10)
    assert np.array_equal([sample.data for sample in read], COUNTS[:4])
    assert read[3].t_ns == 300 * MS


def test_every_page_of_a_tiff_is_a_frame(tmp_path):
    cv2.imwritemulti(str(tmp_path / "a.tiff"), list(COUNTS[:5]))
    assert np.array_equal([sample.data for sample in samples(tmp_path / "a.tiff")], COUNTS[:5])


def test_a_long_tiff_is_not_walked_through_again_for_each_page(tmp_path, monkeypatch):
    cv2.imwritemulti(str(tmp_path / "a.tiff"), list(COUNTS))
    starts, read = [], cv2.imreadmulti
    monkeypatch.setattr(images, "_BATCH_BYTES", 8 * COUNTS[0].nbytes)
    monkeypatch.setattr(cv2, "imreadmulti", lambda *a, **k: starts.append(a[1]) or read(*a, **k))
    assert np.array_equal(list(images.read_pages(tmp_path / "a.tiff")), COUNTS)
    assert starts == [0, 1, 9, 17]


def test_transparency_is_ignored(tmp_path):
    cv2.imwrite(str(tmp_path / "a.png"), np.full((32, 32, 4), (90, 90, 90, 255), np.uint8))
    assert np.array_equal(samples(tmp_path / "a.png")[0].data, np.full((32, 32), 90))


def encoded(suffix, image):
    return cv2.imencode(suffix, image)[1].tobytes()


@pytest.mark.parametrize(
    ("files", "source", "words"),
    [
        ({}, "", "holds no file"),
        ({}, "a.mp4", "Cannot read"),
        ({"a.mp4": b""}, "a.mp4", "is empty"),
        ({"a.mp4": b"not a video" * 99}, "a.mp4", "not a video"),
        ({os.fsdecode(b"\xe9.mp4"): b"x"}, os.fsdecode(b"\xe9.mp4"), "not UTF-8"),
        ({"a.jpg": encoded(".jpg", COUNTS[0].astype(np.uint8))[:1500]}, "", "not a picture"),
        ({"a.pgm": b"P5 60000 60000 255 x"}, "", "too many pixels"),
        ({"a.png": encoded(".png", COUNTS[0, :8])}, "", "is 64x8 pixels"),
        ({"a.tif": encoded(".tif", COUNTS[0].astype(np.float32))}, "", "float32 pixels"),
        ({"1.png": encoded(".png", COUNTS[0]), "2.png": encoded(".png", COUNTS[0].T)}, "", "Frame 1 of"),
    ],
    ids=lambda value: ascii(value) if isinstance(value, str) else "",
)
def test_a_bad_file_is_named(tmp_path, files, source, words):
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    with pytest.raises(InputError, match=words):
        samples(tmp_path / source)
