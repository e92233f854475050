import os
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter, validators

from airwatch.cli.text import Flag, Json, file_name, print_json, printable

_MARKS = {"ok": "ok", "warning": "note", "fault": "FAULT"}


def doctor(
    *,
    config: Annotated[Path, Parameter(alias="-c", env_var="AIRWATCH_CONFIG")] = Path("config.toml"),
    connect: Annotated[str | None, Parameter(env_var="AIRWATCH_ENDPOINT")] = None,
    wait: Annotated[float, Parameter(validator=validators.Number(gt=0, lte=3600))] = 10,
    build_caches: Flag = False,
    json: Json = False,
    root: Annotated[Path, Parameter(show=False)] = Path("/"),
) -> int:
    """Find and check the devices. The exit status is 0 for go, and 1 for no-go.

    It sends nothing to an autopilot and moves no gimbal. A running daemon is asked, not disturbed.

    Parameters
    ----------
    config
        The configuration to check. If there is no such file, a starter is written there.
    connect
        Where a running daemon publishes. By default, where the configuration says.
    wait
        Seconds that the sensors get to come up.
    build_caches
        Check nothing, but compile for every kind of sensor and build every TensorRT engine.
    """
    if build_caches:
        return _build_caches(config)
    from airwatch.lab.doctor.examination import examine

    faults = 0
    for finding in examine(config, connect, wait, root):
        faults += finding.result == "fault"
        check, text, fix = (
            file_name(finding.check),
            file_name(finding.text),
            finding.fix and file_name(finding.fix),
        )
        if json:
            print_json({"check": check, "result": finding.result, "text": text, "fix": fix})
        else:
            print(printable(f"{_MARKS[finding.result]:6}{check:18} {text}"), flush=True)
            if fix:
                print(printable(f"{'':25}fix: {fix}"), flush=True)
    if json:
        print_json({"verdict": "no-go" if faults else "go", "faults": faults})
    else:
        print(f"\nNO-GO: {faults} to fix." if faults else "\nGO")
    return int(faults > 0)


def _build_caches(path: Path) -> int:
    from airwatch.daemon.config import Config, load_config
    from airwatch.lab.doctor.caches import build_caches

    for step in build_caches(load_config(path) if os.path.lexists(path) else Config()):
        print(printable(f"Preparing {step}."), flush=True)
    return 0
