from cyclopts import App

app = App(name="eval", help="Measure accuracy.")

for _kind, _help in {
    "thermal": "Score the thermal detector.",
    "visible": "Score the colour detector, its range and its lock.",
    "horizon": "Score the horizon finders.",
    "adsb": "Score the ADS-B demodulator.",
    "depth": "Score the drone detector on depth maps.",
    "lidar": "Score the drone detector on LIDAR scans.",
    "smoke": "Score the smoke detector.",
    "landing": "Fly simulated approaches to a smoke-marked site.",
    "tracking": "Score the track manager.",
    "leader": "Score gimbal pointing and formation flight.",
    "alerts": "Check the well-clear geometry against a table of encounters.",
    "encounters": "Fly simulated encounters, following the advice.",
}.items():
    app.command(f"airwatch.cli.evaluate.{_kind}:evaluate", name=_kind, help=_help)
