"""What all tables share."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

Positive = Annotated[float, Meta(gt=0, le=1e9)]
NonNegative = Annotated[float, Meta(ge=0, le=1e9)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Degrees = Annotated[float, Meta(ge=-360, le=360)]


class Table(Struct, kw_only=True, frozen=True, forbid_unknown_fields=True):
    """A table of the configuration file. A field of type `Path` starts at that file's folder."""


class SensorSettings(Table, kw_only=True, frozen=True, tag_field="kind"):
    source: Annotated[str, Meta(min_length=1)]
    latency_s: Annotated[float, Meta(ge=0, le=2)] = 0.0
    offset_s: NonNegative = 0.0

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)

    @property
    def path(self) -> Path | None:
        """The file or device that `source` names, or None if it is a URL or a word such as `fixed`."""
        scheme = self.source.partition(":")[0]
        return None if scheme in _SCHEMES or "://" in self.source else Path(self.source)

    @property
    def camera_owner(self) -> str | None:
        """The sensor whose frames this one shares."""
        scheme, _, name = self.source.partition(":")
        return name if scheme == "sensor" else None


_SCHEMES = frozenset({"ring", "rtlsdr", "fixed", "zed", "sensor"})
