import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import msgspec
from cyclopts import App, Parameter

from airwatch.cli.text import Json, file_name, print_json, print_scores, printable
from airwatch.core.errors import AirwatchError, InputError
from airwatch.core.files import check_new, write_atomically

if TYPE_CHECKING:
    from airwatch.core.arrays import Array
    from airwatch.core.settings.camera import CameraSettings

Replace = Annotated[bool, Parameter(negative="", help="Write over the file, if it exists.")]

_VIDEO_PERIOD_S = 0.3  # nearer frames show the same view

app = App(name="calibrate", help="Measure a camera's lens, boresight and latency.")


@app.command
def lens(
    inputs: list[Path],
    /,
    *,
    board: str,
    pattern: Literal["chessboard", "circles", "staggered-circles"] = "chessboard",
    crop: Annotated[tuple[int, int, int, int] | None, Parameter(negative="")] = None,
    field: Literal["both", "top", "bottom"] = "both",
    out: Path = Path("lens.toml"),
    replace: Replace = False,
    json: Json = False,
) -> None:
    """Measure focal length, centre and distortion from views of a board.

    Parameters
    ----------
    inputs
        Videos, pictures, or folders of them, from a thermal or colour camera.
    board
        Inner corners or circles, across and down, such as 9x6.
    pattern
        What the board shows.
    crop
        The camera's `crop` in the configuration: x, y, width and height.
    field
        The camera's `field` in the configuration.
    out
        The file for the camera's `calibration` key.
    """
    from airwatch.core.settings.camera import CameraSettings
    from airwatch.lab.calibration.boards import Board
    from airwatch.lab.calibration.lens import calibrate_lens
    from airwatch.lab.progress import progress

    counts = re.fullmatch(r"\s*(\d{1,2})\s*[xX*,\N{MULTIPLICATION SIGN}]\s*(\d{1,2})\s*", board)
    if not counts or min(int(counts[1]), int(counts[2])) < 3:
        raise InputError(
            f"--board {board} is no size; give points across and down, each 3 to 99, such as 9x6."
        )
    if crop and min(crop) < 0:
        raise InputError("--crop has a negative number; give x, y, width and height.")
    _check_free(out, replace, inputs)
    settings = CameraSettings(source="files", hfov_deg=1, crop=crop, field=field)
    pictures = progress(_pictures(inputs, settings), "Pictures searched for the board")
    report = calibrate_lens(pictures, Board(pattern, int(counts[1]), int(counts[2])))
    if report.calibration:
        _save(report.calibration, out, replace)
    figures = msgspec.to_builtins(report)
    _conclude(figures, figures | (figures["calibration"] or {}), "calibration", out, json)


@app.command
def mount(
    recording: Path,
    /,
    *,
    sensor: str | None = None,
    out: Path = Path("mount.toml"),
    replace: Replace = False,
    json: Json = False,
) -> None:
    """Measure a camera's roll, pitch, yaw and latency against the INS, from a recorded flight.

    Parameters
    ----------
    recording
        A flight with the horizon and ADS-B aircraft in view. It needs no pixels.
    sensor
        The camera's name, if the flight had several.
    out
        The file for the camera's `mount` key.
    """
    from airwatch.lab.calibration.mount import calibrate_mount

    _check_free(out, replace, [recording])
    report = calibrate_mount(recording, sensor)
    if report.verdict != "failed":
        _save(report.mount(), out, replace)
    figures = msgspec.to_builtins(report)
    words = {
        key: f"{'not measured' if e.value is None else f'{e.value} +- {e.sigma}'} (flown with {e.flown})"
        for key, e in report.estimates.items()
    }
    _conclude(figures, figures | words, "mount", out, json)


def _pictures(inputs: list[Path], settings: "CameraSettings") -> Iterator["Array"]:
    from airwatch.drivers.camera import prepare_frame
    from airwatch.drivers.images import read_frames
    from airwatch.lab.offline import image_inputs

    shape = None
    for path in image_inputs(inputs):
        due_s = 0.0
        for t_s, image in read_frames(path, 1):
            if t_s >= due_s:
                picture = prepare_frame(image, msgspec.structs.replace(settings, source=str(path)))
                due_s, shape = t_s + _VIDEO_PERIOD_S, shape or picture.shape
                if picture.shape != shape:
                    raise InputError(f"{path} differs in size from the pictures before it; leave it out.")
                yield picture


def _check_free(out: Path, replace: bool, inputs: list[Path]) -> None:
    if out.is_dir() or out.resolve() in [path.resolve() for path in inputs]:
        raise InputError(f"{out} is a folder or an input; give another --out.")
    if not (replace and out.exists()):
        check_new(out, "give another --out" + ", or --replace to write over it" * out.exists())


def _save(table: msgspec.Struct, out: Path, replace: bool) -> None:
    _check_free(out, replace, [])  # again, for the work took a while
    values = {key: value for key, value in msgspec.structs.asdict(table).items() if value is not None}
    lines = [
        f"{key} = {list(value) if isinstance(value, tuple) else value}\n" for key, value in values.items()
    ]
    write_atomically(out.resolve(), "".join(lines).encode())


def _conclude(figures: dict[str, object], shown: dict[str, object], key: str, out: Path, json: bool) -> None:
    failed, advice = figures["verdict"] == "failed", figures["advice"]
    assert isinstance(advice, list)
    if json:
        print_json(figures | {"file": None if failed else file_name(out)})
    else:
        hidden = ("advice", "calibration", "estimates", "format")
        print_scores({name: value for name, value in shown.items() if name not in hidden}, json=False)
        path = msgspec.json.encode(file_name(out.absolute())).decode()
        for line in [*advice, *([] if failed else [f"In the camera's table, write {key} = {path}"])]:
            print(printable(line))
    if failed:
        raise AirwatchError(f"The calibration failed, so {out} was not written. {advice[0]}")
