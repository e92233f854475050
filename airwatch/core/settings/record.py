from pathlib import Path

from airwatch.core.settings.base import NonNegative, Positive, Table


class RecordSettings(Table, kw_only=True, frozen=True):
    dir: Path
    quota_mb: Positive = 10_000
    min_free_mb: NonNegative = 500
