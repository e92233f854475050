"""The command line. Commands import what they need when they run, so that each starts quickly."""

import logging
import os
import signal
import sys

from cyclopts import App, CycloptsError

from airwatch.cli.text import printable
from airwatch.core.errors import AirwatchError
from airwatch.core.heap import keep_freed_memory

app = App(name="airwatch", help="Detect and avoid for small UAVs.", help_format="markdown")

for _name, _target, _help in (
    ("demo", "demo:demo", "Run the daemon on emulated devices, and watch it."),
    ("run", "run:run", "Run the daemon."),
    ("status", "status:status", "Show health and tracks once."),
    ("tail", "tail:tail", "Watch a running daemon."),
    ("web", "web:web", "Watch a running daemon in a browser."),
    ("ctl", "ctl:app", "Give one command to a running daemon."),
    ("replay", "replay:replay", "Run a recorded flight through the pipeline again."),
    ("export", "export:app", "Turn a recording into a file for viewers, or into labelled frames."),
    ("doctor", "doctor:doctor", "Find and check the devices, and write a starter configuration."),
    ("calibrate", "calibrate:app", "Measure a camera's lens, boresight and latency."),
    ("keys", "keys:keys", "Make the keys for subscribers on other machines."),
    ("detect", "detect:app", "Run one engine on files."),
    ("eval", "evaluate:app", "Measure accuracy."),
    ("train", "train:app", "Train a model."),
    ("bench", "bench:bench", "Measure speed."),
):
    app.command(f"airwatch.cli.{_target}", name=_name, help=_help)


def main() -> None:
    # Read by the libraries as they load. Their thread pools would spin on cores that the sensors need.
    for name in ("OPENBLAS_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"):
        os.environ.setdefault(name, "1")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "OFF")
    os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(4096 * 3072))  # so a huge one is never decoded
    keep_freed_memory()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("airwatch").setLevel(logging.INFO)
    try:
        app(exit_on_error=False, print_error=False)
    except (CycloptsError, AirwatchError) as error:
        print(printable(" ".join(str(error).split("\n"))), file=sys.stderr)
        sys.exit(error.exit_status if isinstance(error, AirwatchError) else 2)
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        about_file = f"Cannot use {error.filename} ({error.strerror}); check the path and its permissions."
        print(printable(about_file if error.filename else f"{error}."), file=sys.stderr)
        sys.exit(2 if error.filename else 1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
