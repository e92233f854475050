"""Offline only: positions for the frames that came before an aircraft's zone was proven."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgspec

from airwatch.core.clock import SECOND
from airwatch.core.mode_s import Decoded
from airwatch.core.observations.adsb import ModeSFrame
from airwatch.engines.adsb.cpr import Place, Sighting
from airwatch.engines.adsb.locator import Locator, Surroundings

_RUN_UP = 8  # frames that the backward pass hears before it comes to one in doubt
_LEAST_PLACED = 1 / 3  # of an address's frames without times


def fill_in_positions(frames: Sequence[ModeSFrame]) -> None:
    """Locate the frames again, last first, and so settle the `fields` of those that were not proven."""
    positions = [frame for frame in frames if _has_new_position(frame)]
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
            _reject(frame)
    _reject_chance_places([frame for frame in positions if "timed" in frame.fields])


def _reject_chance_places(untimed: Sequence[ModeSFrame]) -> None:
    """In a log that is out of order, a few frames agree on a wrong zone, and most fit nowhere."""
    placed = [frame for frame in untimed if "lat_deg" in frame.fields]
    heard, fitted = (Counter(frame.icao for frame in frames) for frames in (untimed, placed))
    for frame in placed:
        if "cpr_odd" in frame.fields and fitted[frame.icao] < _LEAST_PLACED * heard[frame.icao]:
            _reject(frame)


def _reject(frame: ModeSFrame) -> None:
    del frame.fields["proven"]
    for key in ("lat_deg", "lon_deg"):
        frame.fields[f"rejected_{key}"] = frame.fields.pop(key)


def _has_new_position(frame: ModeSFrame) -> bool:
    fields = frame.fields
    return (
        "cpr_odd" in fields or "lat_deg" in fields or "rejected_lat_deg" in fields
    ) and "repeat" not in fields


def _place(frame: ModeSFrame, prefix: str = "") -> Place:
    return float(frame.fields[f"{prefix}lat_deg"] or 0), float(frame.fields[f"{prefix}lon_deg"] or 0)


def _sighting(frame: ModeSFrame) -> Sighting:
    message = msgspec.convert({"address": frame.icao, **frame.fields}, Decoded)
    if "rejected_lat_deg" in frame.fields:
        message.lat_deg, message.lon_deg = _place(frame, "rejected_")
    return Sighting(-frame.t_ns / SECOND, message, not frame.corrected_bits, "timed" not in frame.fields)
