from airwatch.core.settings.detector import DetectorSettings


class ThermalSettings(DetectorSettings, kw_only=True, frozen=True, tag="thermal"):
    pass
