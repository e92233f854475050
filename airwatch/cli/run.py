import logging
import os
import signal
import threading
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from airwatch.cli.text import Flag


def run(
    *,
    config: Annotated[Path, Parameter(alias="-c")] = Path("config.toml"),
    fast: Flag = False,
    demo: Annotated[bool, Parameter(show=False)] = False,
) -> None:
    """Run the daemon. It exits once all its sources are files and have ended.

    Parameters
    ----------
    config
        The configuration file.
    fast
        Play files flat out and drop nothing, instead of at their own pace.
    """
    # Until the event loop takes the signal over, it must still unwind, so that no ring is left behind.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as held:
        from airwatch.daemon.config import load_config
        from airwatch.daemon.live import run_live
        from airwatch.daemon.lockstep import run_lockstep
        from airwatch.daemon.outputs import open_outputs
        from airwatch.lab.progress import progress

        if demo:
            threading.Thread(target=_stop_with_parent, daemon=True).start()
        else:  # there may be no subscriber to tell that a sensor is blind
            logging.getLogger("airwatch.daemon.health").setLevel(logging.DEBUG)
        settings = load_config(config)
        if fast:
            outputs = open_outputs(settings, held, flying=False)
            for _ in progress(held.enter_context(closing(run_lockstep(settings, outputs))), "Samples"):
                pass
        else:
            run_live(settings, "demo" if demo else "live")


def _stop_with_parent() -> None:
    """A demo holds our standard input open for as long as it lives, however it dies."""
    os.read(0, 1)
    os.kill(os.getpid(), signal.SIGTERM)
