"""What is plugged in, read from /sys and /dev. Nothing is opened."""

from collections.abc import Iterator
from pathlib import Path
from typing import Literal, NamedTuple

Model = Literal["boson", "lepton", "grabber", "zed", "camera", "rtlsdr", "maestro", "autopilot", "serial"]

# By vendor, or by vendor and product.
_CAMERAS: dict[str, Model] = {"09cb": "boson", "1e4e:0100": "lepton", "2b03": "zed"}
_CAMERAS |= dict.fromkeys(("534d:0021", "1b71:3002", "05e1:0408", "eb1a:2861"), "grabber")
_PORTS: dict[str, Model] = {"09cb": "boson", "1ffb": "maestro"}
_PORTS |= dict.fromkeys(("1209:5740", "1209:5741", "2dae", "3162", "26ac", "3185"), "autopilot")
_RADIOS = ("0bda:2832", "0bda:2838")


class Device(NamedTuple):
    model: Model
    port: Literal["video", "serial", "usb"]
    node: Path  # such as /dev/video0, which changes with the order of plugging
    name: Path  # the most stable one that it has
    sysfs: Path  # of the node
    usb: Path  # in sysfs: the USB device, which a Boson's two ports share

    @property
    def product(self) -> str:
        return attribute(self.usb, "product") or _usb_id(self.usb)

    @property
    def serial(self) -> str:
        return attribute(self.usb, "serial")


def find_devices(root: Path) -> list[Device]:
    """USB cameras, serial ports and radios. `root` holds /sys and /dev."""
    return [*_cameras(root), *_ports(root), *_radios(root)]


def attribute(folder: Path, name: str) -> str:
    """Empty if there is none, as for a device that has just been unplugged."""
    try:
        return (folder / name).read_text(errors="replace").strip()
    except OSError:
        return ""


def _cameras(root: Path) -> Iterator[Device]:
    for entry in sorted(root.glob("sys/class/video4linux/video*")):
        # A UVC camera's second node carries only metadata.
        if attribute(entry, "index") == "0" and (usb := _ancestor(entry, "idVendor")):
            node = root / "dev" / entry.name
            model = _look_up(_CAMERAS, usb) or "camera"
            yield Device(model, "video", node, _stable_name(root, "v4l", node, usb), entry, usb)


def _ports(root: Path) -> Iterator[Device]:
    for entry in sorted(root.glob("sys/class/tty/tty[AU][CS][MB]*")):
        if usb := _ancestor(entry, "idVendor"):
            node, model = root / "dev" / entry.name, _look_up(_PORTS, usb) or "serial"
            interface = _ancestor(entry, "bInterfaceNumber")
            second = interface is not None and attribute(interface, "bInterfaceNumber") != "00"
            if not (second and model in ("maestro", "autopilot")):  # a TTL port, or SLCAN
                yield Device(model, "serial", node, _stable_name(root, "serial", node, usb), entry, usb)


def _radios(root: Path) -> Iterator[Device]:
    for entry in sorted(root.glob("sys/bus/usb/devices/*")):
        if _usb_id(entry) in _RADIOS:
            node = (
                root
                / "dev/bus/usb"
                / attribute(entry, "busnum").zfill(3)
                / attribute(entry, "devnum").zfill(3)
            )
            yield Device("rtlsdr", "usb", node, node, entry, entry.resolve())


def _ancestor(entry: Path, holding: str) -> Path | None:
    device = (entry / "device").resolve()
    return next((folder for folder in (device, *device.parents) if (folder / holding).exists()), None)


def _usb_id(usb: Path) -> str:
    return f"{attribute(usb, 'idVendor')}:{attribute(usb, 'idProduct')}"


def _look_up(models: dict[str, Model], usb: Path) -> Model | None:
    return models.get(_usb_id(usb)) or models.get(attribute(usb, "idVendor"))


def _stable_name(root: Path, subsystem: str, node: Path, usb: Path) -> Path:
    """Twins with one serial number, or none, take turns at one id. Only their sockets tell them apart."""
    identity = _usb_id(usb), attribute(usb, "serial")
    alike = sum(
        (_usb_id(other), attribute(other, "serial")) == identity
        for other in root.glob("sys/bus/usb/devices/*")
    )
    for folder in ("by-path",) if alike > 1 else ("by-id", "by-path"):
        for link in sorted(root.glob(f"dev/{subsystem}/{folder}/*")):
            if link.resolve() == node.resolve():
                return link
    return node
