from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from airwatch.cli.text import Flag, printable
from airwatch.core.keys import make_keys


def keys(
    name: str,
    /,
    *,
    folder: Annotated[Path, Parameter(name="--dir", env_var="AIRWATCH_KEYS_DIR")] = Path("keys"),
    command: Flag = False,
) -> None:
    """Admit a subscriber on another machine, and write its key here as NAME.key.

    Parameters
    ----------
    name
        Of that machine or its user, such as `laptop`.
    folder
        The daemon's keys: the folder that `keys` names under [publish].
    command
        Let it give commands too. Without this it can only watch.
    """
    out = Path(f"{name}.key")
    make_keys(folder, name, out, may_command=command)
    lines = [
        f"{name} may now {'watch and command' if command else 'watch'}. The daemon's [publish] table needs:",
        '  remote_bind = "tcp://0.0.0.0:5557"',
        f'  keys = "{folder.absolute()}"',
        *["  remote_commands = true"] * command,
        f"{out} is secret. Move it to the other machine, and there run:",
        f"  AIRWATCH_KEY={out} airwatch status --connect tcp://HOST:5557",
    ]
    print("\n".join(map(printable, lines)))
