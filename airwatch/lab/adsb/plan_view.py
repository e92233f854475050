"""The positions of a recording, drawn from above."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from airwatch.core.errors import InputError
from airwatch.core.observations.adsb import ModeSFrame

_SIZE_PX, _MARGIN_PX = 1200, 110
_DEGREE_KM = 111.2
_COLOURS = ((180, 90, 0), (0, 110, 220), (60, 140, 0), (160, 60, 160), (30, 30, 190), (120, 120, 0))


class PlanView:
    def __init__(self, path: Path) -> None:
        if path.suffix.lower() not in (".png", ".jpg", ".jpeg"):
            raise InputError(f"Cannot draw {path}; give a name that ends in .png or .jpg.")
        self._path = path
        self._places = defaultdict[str, list[tuple[float, float]]](list)
        self._callsigns: dict[str, str] = {}

    def add(self, frames: Sequence[ModeSFrame]) -> None:
        for frame in frames:
            lat_deg, lon_deg = frame.fields.get("lat_deg"), frame.fields.get("lon_deg")
            if isinstance(lat_deg, float) and isinstance(lon_deg, float):
                self._places[frame.icao].append((lat_deg, lon_deg))
            if "callsign" in frame.fields and not frame.corrected_bits:
                self._callsigns[frame.icao] = str(frame.fields["callsign"])

    def save(self) -> None:
        picture = np.full((_SIZE_PX, _SIZE_PX, 3), 255, np.uint8)
        caption = self._draw(picture) if self._places else "No positions"
        cv2.putText(picture, caption, (20, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (0, 0, 0), 1, cv2.LINE_AA)
        self._path.write_bytes(cv2.imencode(self._path.suffix, picture)[1].tobytes())

    def _draw(self, picture: cv2.typing.MatLike) -> str:
        """Returns the caption."""
        places = np.concatenate(list(self._places.values()))
        places[:, 1] -= 360 * np.round((places[:, 1] - places[0, 1]) / 360)  # across the antimeridian
        centre = (places.min(axis=0) + places.max(axis=0)) / 2
        down_right_km = (places - centre) * (-_DEGREE_KM, _DEGREE_KM * math.cos(math.radians(centre[0])))
        km_per_px = max(np.abs(down_right_km).max(), 0.5) / (_SIZE_PX / 2 - _MARGIN_PX)
        pixels = iter((down_right_km[:, ::-1] / km_per_px + _SIZE_PX / 2).astype(int).tolist())
        for number, (address, own) in enumerate(self._places.items()):
            colour, dots = _COLOURS[number % len(_COLOURS)], [next(pixels) for _ in own]
            for dot in dots:
                cv2.circle(picture, dot, 1, colour, -1)
            cv2.circle(picture, dots[-1], 5, colour, 1, cv2.LINE_AA)
            label, corner = self._callsigns.get(address, address), (dots[-1][0] + 9, dots[-1][1] + 5)
            cv2.putText(picture, label, corner, cv2.FONT_HERSHEY_SIMPLEX, 0.5, colour, 1, cv2.LINE_AA)
        where = f"{centre[0]:.3f}, {math.remainder(centre[1], 360):.3f}"
        return f"{km_per_px * _SIZE_PX:.1f} km across, centred on {where}; north is up; rings mark last positions"
