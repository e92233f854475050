"""The leader and the gimbals, for the terminal view."""

import math

from rich.text import Text

from airwatch.cli.text import printable
from airwatch.core.messages import Gimbal, Leader


def formation_line(message: Leader | Gimbal) -> Text:
    if isinstance(message, Gimbal):
        parts = [f"gimbal {message.sensor}", message.pointing]
        if message.pan_rad is None or message.tilt_rad is None:
            return Text(printable("  ".join([*parts, "angles unknown"])), "yellow")
        parts.append(
            f"pan {math.degrees(message.pan_rad):+.1f}°  tilt {math.degrees(message.tilt_rad):+.1f}°"
        )
        return Text(printable("  ".join(parts + ["at its limit"] * message.at_limit)))
    parts = ["leader", message.state]
    if message.range_m is not None and message.station_ned_m is not None:
        parts.append(f"{message.range_m:.1f} m by {message.range_source}")
        parts.append(f"{math.hypot(*message.station_ned_m):.1f} m off station")
    line, following = Text(printable("  ".join([*parts, ""]))), message.command == "follow"
    style = "green" if following else "bold white on red" if message.following else "yellow"
    return line.append("FOLLOW" if following else printable(f"HOLD: {message.reason}"), style)
