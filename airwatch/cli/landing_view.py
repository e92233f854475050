"""Landing sites, for the terminal view."""

import math

from rich.text import Text

from airwatch.cli.text import printable
from airwatch.cli.view import BAD, compass
from airwatch.core.messages import Landing, Site

_MAX_SITES = 3
_FRESH_S = 5.0
_STATES = {
    "unavailable": ("UNAVAILABLE", BAD),
    "searching": ("searching, no smoke seen", ""),
    "confirming": ("confirming", "yellow"),
    "confirmed": ("SITE CONFIRMED", "green"),
}


def landing_lines(message: Landing) -> list[Text]:
    heading = Text("landing  ").append(*_STATES[message.state])
    if message.state == "confirming":
        heading.append(
            f"  smoke at {', '.join(compass(c.azimuth_rad) for c in message.candidates[:_MAX_SITES])}"
        )
    if message.reason:
        heading.append(f"  {printable(message.reason)}", "yellow")
    lines = [heading, *(Text(line) for site in message.sites[:_MAX_SITES] for line in _site_lines(site))]
    return lines + [Text(f"  and {len(message.sites) - _MAX_SITES} more")] * (len(message.sites) > _MAX_SITES)


def _site_lines(site: Site) -> tuple[str, str]:
    place = [f"site {site.id}", f"{site.lat_deg:.5f} {site.lon_deg:.5f} ±{site.ellipse_m[0]:.0f} m"]
    if site.position_ned_m:
        north_m, east_m, _ = site.position_ned_m
        place.append(f"{compass(math.atan2(east_m, north_m))} {math.hypot(north_m, east_m):.0f} m")
    if site.age_s > _FRESH_S:
        place.append(f"last seen {site.age_s:.0f} s ago")
    wind = f"wind {site.wind or 'of unknown strength'}, "
    if site.wind_from_rad is None:
        wind += "direction unknown"
    else:
        wind += f"from {compass(site.wind_from_rad)} ±{math.degrees(site.wind_sigma_rad or 0):.0f}°"
        wind += f"  approach heading {compass(site.approach_heading_rad)}"
    return "  " + "  ".join(place), f"    {wind}"
