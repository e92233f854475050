from typing import Annotated

from msgspec import Meta

from airwatch.core.settings.base import Table


class TrackingSettings(Table, kw_only=True, frozen=True):
    max_tracks: Annotated[int, Meta(ge=1, le=2000)] = 500
    coast_s: Annotated[float, Meta(ge=1, le=120)] = 30.0
