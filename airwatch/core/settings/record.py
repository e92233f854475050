from pathlib import Path
from typing import Annotated

from msgspec import Meta

from airwatch.core.settings.base import NonNegative, Positive, Table


class RecordSettings(Table, kw_only=True, frozen=True):
    dir: Path
    quota_mb: Positive = 10_000
    min_free_mb: NonNegative = 500
    delete_oldest: bool = False
    alert_mb_per_s: Annotated[float, Meta(ge=0, le=20)] = 3.0
    alert_margin_s: Annotated[float, Meta(ge=0, le=20)] = 5.0
    raw: tuple[str, ...] = ()
    raw_mb_per_s: Annotated[float, Meta(gt=0, le=500)] = 40.0

    @property
    def reserve_mb(self) -> float:
        """Samples leave this much room to everything else, which then lasts for hours."""
        return min(self.quota_mb / 10, 500)
