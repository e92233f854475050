"""A first configuration, from the devices that were found."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from airwatch.lab.doctor.devices import Device
from airwatch.lab.doctor.listening import Speaker

# No device tells its lens, and a guess would bend every bearing. So the file is not valid until this is filled in.
LENS_UNKNOWN = "# hfov_deg =   # NEEDED: degrees across the picture, from the lens's data sheet"
_MOUNTING = "# roll_deg, pitch_deg and yaw_deg turn it from looking along the nose"
_HEADING = (
    "# Written by `airwatch doctor`, which never changes it again. config.toml in the source shows every key."
)
_THERMAL = {"boson": "boson", "lepton": "lepton", "grabber": "analog"}


def starter_text(
    devices: Sequence[Device], speakers: Mapping[Path, Speaker | None], flights: Path
) -> str | None:
    """None if no device is of use. It sends nothing to an autopilot and moves no gimbal until it is edited."""
    tables, names, has_pose, usable = [], Counter[str](), False, False
    # An INS comes before an autopilot, whose attitude is the poorer.
    sbg = {name for name, speaker in speakers.items() if speaker and speaker.protocol == "sbg"}
    for device in sorted(devices, key=lambda device: device.port == "serial" and device.name not in sbg):
        if (table := _table(device, devices, speakers.get(device.name))) is None:
            continue
        name, lines, doubt = table
        if name == "ins" and not doubt:
            doubt, has_pose = "another source of own pose; use only one" if has_pose else None, True
        names[name] += 1
        lines = [f"[sensors.{name}{names[name] if names[name] > 1 else ''}]", *lines]
        tables.append(
            "\n".join([f"# Left out: {doubt}.", *(f"# {line}" for line in lines)] if doubt else lines)
        )
        usable |= not doubt
    return "\n\n".join([_HEADING, *tables, f"[record]\ndir = {_quoted(flights)}\n"]) if usable else None


def _table(
    device: Device, devices: Sequence[Device], speaker: Speaker | None
) -> tuple[str, list[str], str | None] | None:
    """Its name, its lines, and why it is commented out if it is."""
    source = f"source = {_quoted(device.name)}"
    if device.model == "rtlsdr":
        serials = [other.serial for other in devices if other.model == "rtlsdr"]
        twin = serials.count(device.serial) > 1
        source = f"source = {_quoted(f'rtlsdr:{device.serial}' if device.serial else 'rtlsdr')}"
        return (
            "radio",
            ['kind = "adsb"', source],
            "dongles share a serial number; change one with rtl_eeprom" * twin,
        )
    if device.model == "zed":
        if find_spec("pyzed"):
            return "zed", ['kind = "depth"', 'source = "zed"'], None
        lines = ['kind = "depth"', source, 'calibration = "SN12345.conf"']
        return "zed", lines, "without the ZED SDK it needs its calibration file (docs/range-sensors.md)"
    if device.port == "video" and device.model in _THERMAL:
        lines = ['kind = "thermal"', source, f'device = "{_THERMAL[device.model]}"']
        lines += [
            f"control = {_quoted(d.name)}" for d in devices if d.usb == device.usb and d.port == "serial"
        ]
        return "thermal", [*lines, LENS_UNKNOWN, _MOUNTING], None
    if device.port == "video":
        return "colour", ['kind = "visible"', source, LENS_UNKNOWN, _MOUNTING], None
    if device.model == "maestro":
        lines = [
            'kind = "gimbal"',
            'protocol = "maestro"',
            source,
            "pan_deg = [-90, 90]",
            "tilt_deg = [-45, 45]",
        ]
        return "gimbal", lines, "a wrong travel drives a camera into the airframe (docs/leader.md)"
    if device.model == "boson":
        return None  # it is its camera's `control`
    protocol, baud = speaker or ("mavlink" if device.model == "autopilot" else "sbg", 115_200)
    lines = ['kind = "ins"', source, f'protocol = "{protocol}"', f"baud = {baud}"]
    known = speaker or device.model == "autopilot"
    return "ins", lines, None if known else "neither an SBG nor an autopilot was heard on this port"


def _quoted(value: object) -> str:
    """A device names itself, so its words must stay inside their string."""
    return json.dumps(str(value).encode(errors="replace").decode(), ensure_ascii=False).replace(
        "\x7f", "\\u007f"
    )
