import shutil
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter, validators

from airwatch.cli.text import Flag, printable
from airwatch.core.errors import InputError
from airwatch.core.files import check_new

app = App(name="export", help="Turn a recording into a file for viewers, or into labelled frames.")


@app.command
def viewer(file: Path, out: Path, /) -> None:
    """Write an MCAP file of JSON channels, which Foxglove and Lichtblick open.

    Parameters
    ----------
    file
        The recording.
    out
        The new file.
    """
    from airwatch.core.recording.reader import Recording
    from airwatch.lab.export.viewers import export_for_viewers

    recording = Recording(file)
    check_new(out)
    with out.open("xb") as written:
        try:
            count = export_for_viewers(recording, written)
        except BaseException:
            out.unlink()
            raise
    print(printable(f"Wrote {count} messages to {out}."))
    recording.check_whole()


@app.command
def frames(
    file: Path,
    out: Path,
    /,
    *,
    sensor: str | None = None,
    every: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=1e6))] = 0.2,
    others: Flag = False,
) -> None:
    """Write the pictures in which an ADS-B aircraft was seen, with labels that `airwatch train` reads.

    Parameters
    ----------
    file
        The recording.
    out
        The new folder.
    sensor
        The camera, if there are several.
    every
        The least time between two pictures, in seconds.
    others
        Also take pictures with objects that ADS-B does not explain, and label those `unknown`.
    """
    from airwatch.core.recording.reader import Recording
    from airwatch.daemon.recorded import flight_config
    from airwatch.lab.export.frames import export_frames

    recording = Recording(file)
    check_new(out)
    with flight_config(recording.flight, file) as config:
        cameras = [name for name, s in config.sensors.items() if s.kind in ("thermal", "visible")]
        sensor = cameras[0] if sensor is None and len(cameras) == 1 else sensor
        if sensor is None or sensor not in cameras:
            raise InputError(
                f"Name a camera with --sensor; the flight's are: {', '.join(cameras) or 'none'}."
            )
        out.mkdir()
        try:
            counts = export_frames(recording, config, sensor, out, every_s=every, others=others)
            written = counts.pop("written", 0)
            rest = ", ".join(f"{count} {reason}" for reason, count in counts.items())
            if not written:
                raise InputError(
                    f"No picture of {sensor} can be labelled: there are {rest}."
                    if rest
                    else f"{file} holds no pictures of {sensor}; record that camera `raw`."
                )
        except BaseException:
            shutil.rmtree(out)
            raise
    print(printable(f"Wrote {written} pictures to {out}." + (rest and f" Left out {rest}.")))
    recording.check_whole()
