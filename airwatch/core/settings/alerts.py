from airwatch.core.settings.base import Table


class AlertSettings(Table, kw_only=True, frozen=True):
    pass
