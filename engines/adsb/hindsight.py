"""Offline only: positions for the frames that came before an aircraft's zone was proven."""

from collections import defaultdict
from collections.abc import Sequence

import msgspec

from airwatch.core.clock import SECOND
from airwatch.core.mode_s import Decoded
from airwatch.core.observations.adsb import ModeSFrame
from airwatch.engines.adsb.cpr import Place, Sighting
from airwatch.engines.adsb.locator import Locator, Surroundings

_RUN_UP = 8  # frames that the backward pass hears before it comes to one in doubt


def fill_in_positions(frames: Sequence[ModeSFrame]) -> None:
    """Locate the frames again, last first, and so settle the `fields` of those that were not proven."""
    positions = [frame for frame in frames if "cpr_odd" in frame.fields or _given(frame)]
    needed, since_doubt = [], defaultdict[str, int](lambda: _RUN_UP)
    region = next((_place(frame) for frame in reversed(positions) if frame.fields.get("proven")), None)
    for frame in positions:
        since_doubt[frame.icao] = since_doubt[frame.icao] + 1 if frame.fields.get("proven") else 0
        needed.append(since_doubt[frame.icao] <= _RUN_UP)
    locators, doubted = defaultdict[str, Locator](Locator), []
    for frame, is_needed in zip(reversed(positions), reversed(needed), strict=True):
        proven = frame.fields.get("proven")
        if proven:
            region = _place(frame)
        if is_needed:
            sighting, locator = _sighting(frame), locators[frame.icao]
            locator.locate(sighting, Surroundings(region=region))
            if not proven:
                doubted.append(
                    (frame, sighting, any(c.proven and c.alive(sighting.t_s) for c in locator.courses))
                )
    for frame, sighting, contested in doubted:
        fields = frame.fields
        if sighting.place and (contested or "lat_deg" not in fields):
            fields["lat_deg"], fields["lon_deg"] = sighting.place
            fields["proven"] = contested
            fields.pop("rejected_lat_deg", None)
            fields.pop("rejected_lon_deg", None)
        elif contested and "lat_deg" in fields:
            del fields["proven"]
            fields["rejected_lat_deg"], fields["rejected_lon_deg"] = (
                fields.pop("lat_deg"),
                fields.pop("lon_deg"),
            )


def _given(frame: ModeSFrame) -> bool:
    return "lat_deg" in frame.fields or "rejected_lat_deg" in frame.fields


def _place(frame: ModeSFrame, prefix: str = "") -> Place:
    return float(frame.fields[f"{prefix}lat_deg"] or 0), float(frame.fields[f"{prefix}lon_deg"] or 0)


def _sighting(frame: ModeSFrame) -> Sighting:
    message = msgspec.convert({"address": frame.icao, **frame.fields}, Decoded)
    if "rejected_lat_deg" in frame.fields:
        message.lat_deg, message.lon_deg = _place(frame, "rejected_")
    return Sighting(-frame.t_ns / SECOND, message, not frame.corrected_bits, "timed" not in frame.fields)
