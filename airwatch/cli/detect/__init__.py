from cyclopts import App

app = App(name="detect", help="Run one engine on files.")

for _kind, _help in {
    "thermal": "Find aircraft in thermal videos and pictures.",
    "visible": "Find drones and other aircraft in colour videos and pictures.",
    "horizon": "Find the horizon in thermal or colour videos and pictures.",
    "adsb": "Decode 1090 MHz recordings.",
    "depth": "Find and locate drones in depth maps.",
    "lidar": "Find and locate drones in LIDAR scans.",
    "smoke": "Find smoke plumes in colour videos and pictures, and read the wind.",
}.items():
    app.command(f"airwatch.cli.detect.{_kind}:detect", name=_kind, help=_help)
