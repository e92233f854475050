import sys
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from airwatch.cli.text import Json, file_name, printable
from airwatch.core.errors import InputError
from airwatch.core.observations.adsb import ModeSFrame
from airwatch.core.settings.adsb import AdsbSettings, IqFormat

if TYPE_CHECKING:
    from airwatch.lab.adsb.decoding import Decoding

_SHOWN = {
    "callsign": "{}",
    "squawk": "squawk {}",
    "lat_deg": "{:.5f}",
    "lon_deg": "{:.5f}",
    "alt_pressure_m": "{:.0f} m pressure",
    "alt_ellipsoid_m": "{:.0f} m GNSS",
    "speed_mps": "{:.1f} m/s",
    "track_deg": "track {:.0f}",
}
_SKIPPED = {
    "records_unreadable": "unreadable",
    "frames_bad": "with bad parity or format",
    "records_repeated": "repeated",
    "records_mode_ac": "Mode A/C",
    "replies_unmatched": "from unknown addresses",
}


def detect(
    inputs: list[Path],
    /,
    *,
    rate: float = 2_400_000,
    format: IqFormat | None = None,
    reference: str | None = None,
    render: Path | None = None,
    json: Json = False,
) -> None:
    """Decode 1090 MHz recordings. A summary of each goes to standard error.

    Parameters
    ----------
    inputs
        IQ files, or Beast, AVR or SBS logs, plain or gzipped.
    rate
        Samples a second, for IQ.
    format
        The type of I and Q. By default it follows the file's suffix, or is u8.
    reference
        Where the receiver stood, as LAT,LON in degrees. It places aircraft that were heard only once, or only
        on the ground.
    render
        A PNG or JPEG to draw all positions in, as seen from above.
    """
    from airwatch.lab.adsb.decoding import Decoding

    reference_deg, blind = _place(reference) if reference else None, []
    view = None
    if render:
        from airwatch.lab.adsb.plan_view import PlanView

        view = PlanView(render)
    for path in inputs:
        try:
            settings = AdsbSettings(source=str(path.absolute()), rate_hz=rate, format=format)
        except ValueError:
            raise InputError(
                f"Cannot decode {rate:.0f} samples a second; give --rate 2000000 or 2400000."
            ) from None
        decoding, name = Decoding(settings, reference_deg), file_name(path)
        positions = unplaced = 0
        for frames in decoding.frames():
            if view:
                view.add(frames)
            positions += sum("lat_deg" in frame.fields for frame in frames)
            unplaced += sum("cpr_odd" in frame.fields and "lat_deg" not in frame.fields for frame in frames)
            sys.stdout.buffer.write(
                _json_lines(name, frames) if json else "".join(map(_text, frames)).encode()
            )
            sys.stdout.buffer.flush()
        hint = f"; could not place {unplaced}, for which --reference may help"
        summary = printable(
            f"{name}: {_summary(decoding, positions)}{hint if unplaced and not reference else ''}."
        )
        if not decoding.counters.get("messages") and (decoding.is_log or "blind" in decoding.faults):
            blind.append(summary)
        else:
            print(summary, file=sys.stderr)
    if view:
        view.save()
    if blind:
        raise InputError(" ".join(blind))


def _place(text: str) -> tuple[float, float]:
    try:
        lat_deg, lon_deg = map(float, text.split(","))
        if abs(lat_deg) <= 90 and abs(lon_deg) <= 180:
            return lat_deg, lon_deg
    except ValueError:
        pass
    raise InputError(f"{text} is not a place; write degrees north and east, like --reference=-31.94,115.97.")


def _json_lines(name: str, frames: list[ModeSFrame]) -> bytes:
    return msgspec.json.Encoder().encode_lines(
        {
            "input": name,
            "hex": f.hex,
            "icao": f.icao,
            "corrected_bits": f.corrected_bits,
            "t_ns": f.t_ns,
            **f.fields,
        }
        for f in frames
    )


def _text(frame: ModeSFrame) -> str:
    parts = [form.format(frame.fields[key]) for key, form in _SHOWN.items() if key in frame.fields]
    if frame.corrected_bits:
        parts.append(f"({frame.corrected_bits} corrected)")
    return (
        f"{frame.t_ns / 1e9:10.4f}  {frame.hex or '':28}  {frame.icao:>7}  {'  '.join(parts)}".rstrip() + "\n"
    )


def _summary(decoding: "Decoding", positions: int) -> str:
    counters = decoding.counters
    parts = [f"{counters.get('messages', 0):.0f} messages, {positions} with a position"]
    if skipped := [f"{counters[key]:.0f} {what}" for key, what in _SKIPPED.items() if counters.get(key)]:
        parts.append("skipped " + ", ".join(skipped))
    parts += [f"{state}: {(reason or '').rstrip('.')}" for state, reason in decoding.faults.items()]
    if not counters.get("messages") and not decoding.faults:
        what = (
            "it is a whole log of Mode S frames"
            if decoding.is_log
            else "it is IQ of this --rate and --format"
        )
        parts.append(f"unless the sky was empty, check that {what}")
    return "; ".join(parts)
