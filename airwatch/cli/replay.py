import hashlib
import logging
import signal
import sys
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from cyclopts import Parameter, validators

from airwatch.cli.text import Flag, Json, print_message, printable
from airwatch.cli.web import serve_page
from airwatch.core.clock import SECOND, now_ns
from airwatch.core.errors import InputError
from airwatch.core.messages import DEFAULT_ENDPOINT, Alerts, Message
from airwatch.daemon.comparison import describe_alerts
from airwatch.daemon.pace import Pace
from airwatch.lab.progress import progress
from airwatch.outputs.base import Output

if TYPE_CHECKING:
    from airwatch.core.recording.reader import Recording
    from airwatch.daemon.config import Config
    from airwatch.daemon.replay import Replay

log = logging.getLogger(__name__)

REPLAY_ENDPOINT = "tcp://127.0.0.1:5566"  # not a daemon's, which could not start while a replay held it


def replay(
    file: Path,
    /,
    *,
    config: Annotated[Path | None, Parameter(alias="-c")] = None,
    assignments: Annotated[Sequence[str], Parameter(name="--set", negative="", json_list=False)] = (),
    engines: Flag = False,
    fast: Flag = False,
    start: Annotated[float, Parameter(validator=validators.Number(gte=0, lte=1e9))] = 0.0,
    bind: str | None = None,
    web: Flag = False,
    check: Flag = False,
    json: Json = False,
) -> int:
    """Run a recorded flight through the pipeline again, and say whether it gives what it gave then.

    Parameters
    ----------
    config
        Other settings. Each of its tables takes the place of the flight's. No device or link in it is opened.
    assignments
        One other setting, such as `alerts.reaction_s=3` or `sensors.nose.model=new.onnx`.
    engines
        Run the engines again wherever there are pixels or IQ. A sensor with other settings always does.
    fast
        Run flat out, instead of at the flight's pace. Nothing is then published without `--bind` or `--web`.
    start
        Show nothing of this many seconds, and hurry through them.
    bind
        Publish here, instead of at tcp://127.0.0.1:5566.
    web
        Also show it in a browser, at the address that is printed.
    check
        Exit with status 1 unless every snapshot is the flight's own.
    """
    from airwatch.core.recording.entries import Sampled
    from airwatch.core.recording.reader import Recording
    from airwatch.daemon.recorded import amend, changed_sensors, check_stored, flight_config
    from airwatch.daemon.replay import Replay, Views

    for number in (signal.SIGTERM, signal.SIGHUP):  # unwind, so that no ring is left behind
        signal.signal(number, signal.default_int_handler)
    recording = Recording(file)
    with ExitStack() as held:
        flown = held.enter_context(flight_config(recording.flight, file))
        settings = amend(flown, config, assignments)
        rerun = _to_run_again(recording, settings, changed_sensors(flown, settings), engines)
        check_stored(settings, rerun, file)
        audience, pace, views = _Audience(recording.start_ns, json), Pace(), None
        if bind or web or not fast:
            bind = bind or REPLAY_ENDPOINT
            audience.publisher = held.enter_context(closing(_publisher(bind)))
            prefix = "airwatch-replay-" + hashlib.sha256(bind.encode()).hexdigest()[:8]
            views = held.enter_context(closing(Views(prefix)))
            log.info("Publishing on %s; watch with `airwatch tail --connect %s`.", bind, bind)
            if web:
                log.info("The page is at %s", serve_page(bind, held))
        run = Replay(recording, settings, [audience], rerun, views)
        shown_from_ns, last_ns = recording.start_ns + round(start * SECOND), recording.start_ns
        entries = held.enter_context(closing(run.run()))
        for entry in progress(entries, "Replaying", recording.share_read) if fast and not json else entries:
            if not isinstance(entry, Sampled):  # which bears a device's time
                last_ns = max(last_ns, entry.now_ns)
            audience.present = last_ns >= shown_from_ns
            if audience.present and not fast and (wait_ns := pace.wait_ns(last_ns, now_ns())):
                time.sleep(wait_ns / SECOND)
    for line in _summary(recording, run, rerun, (last_ns - recording.start_ns) / SECOND):
        print(printable(line), file=sys.stderr if json else sys.stdout)
    recording.check_whole()
    if not audience.present:
        raise InputError(f"The flight ends before {start:g} s; give an earlier --start.")
    return int(check and not run.verdict.exact)


def _publisher(bind: str) -> Output:
    from airwatch.core.settings.publish import PublishSettings
    from airwatch.outputs.publisher import Publisher

    try:
        PublishSettings(bind=bind)
    except ValueError:
        raise InputError(
            f"--bind must be an ipc:// path or a loopback address such as {REPLAY_ENDPOINT}."
        ) from None
    if bind == DEFAULT_ENDPOINT:
        log.warning("No daemon can start at %s while this replay runs.", bind)
    return Publisher(bind)


def _to_run_again(recording: "Recording", config: "Config", changed: list[str], every: bool) -> list[str]:
    from airwatch.daemon.relations import camera_owners

    # A gimbal's settings are read by fusion, and neither it nor an INS has an engine worth running again.
    able = [name for name, s in config.sensors.items() if s.kind not in ("ins", "gimbal")]
    needed = [name for name in changed if config.sensors[name].kind != "gimbal"]
    wanted = [name for name in config.sensors if name in needed or (every and name in able)]
    holders = {name: {name, camera_owners(config.sensors).get(name, name)} for name in wanted}
    found = [name for name in wanted if any(next(recording.samples(h), None) for h in holders[name])]
    if lacking := [name for name in needed if name not in found]:
        raise InputError(
            f"{recording.path} holds no samples of {lacking[0]}, so other settings of that sensor would change "
            "nothing; leave them as flown, or record it `raw`."
        )
    if every and not found:
        raise InputError(
            f"{recording.path} holds no pixels or IQ; leave out --engines, or record them `raw`."
        )
    return found


class _Audience(Output):
    """The terminal, and subscribers."""

    def __init__(self, start_ns: int, json: bool) -> None:
        self._start_ns, self._json = start_ns, json
        self._told: str | None = None
        self.publisher: Output | None = None
        self.present = False

    def send(self, message: Message) -> None:
        if not self.present:
            return
        if self.publisher:
            self.publisher.send(message)
        if self._json:
            print_message(message)
        elif isinstance(message, Alerts) and (news := describe_alerts(message)) != self._told:
            self._told = news
            print(printable(f"{(message.t_ns - self._start_ns) / SECOND:9.1f} s  {news}"), flush=True)

    def close(self) -> None:
        pass


def _summary(recording: "Recording", run: "Replay", rerun: list[str], duration_s: float) -> list[str]:
    flight, verdict = recording.flight, run.verdict
    lines = [f"Replayed {duration_s:.1f} s, recorded by airwatch {flight.version} on {flight.machine}."]
    if recording.cut:
        lines.append("The recording was cut short, as by a kill, a power cut or a full disk.")
    if recording.missing:
        lines.append(f"It lacks {recording.missing} entries, so what follows them may differ.")
    lines += [
        f"The engine of {name} ran again for {run.observed_again[name]} of its {run.observations[name]} observations."
        for name in rerun
    ]
    if verdict.exact:
        return [*lines, f"Exact: all {verdict.snapshots} snapshots are the flight's own, to the bit."]
    if verdict.first_difference_s is None:
        return [*lines, "It holds no snapshot to compare with."]
    return [
        *lines,
        f"Not exact: {verdict.snapshots - verdict.identical} of {verdict.snapshots} snapshots differ from the "
        f"flight's, the first at {verdict.first_difference_s:.1f} s.",
        f"Of the {verdict.stored} that are stored whole, {verdict.same_alerts} have the same alerts and "
        f"{verdict.same_tracks} the same tracks, which moved by up to {verdict.largest_shift_m:.3g} m and "
        f"{verdict.largest_turn_deg:.3g} degrees.",
    ]
