"""Tables held as one array per column."""

from typing import Self

import numpy as np
from msgspec import Struct
from msgspec.structs import astuple

from airwatch.core.arrays import Array


class Rows(Struct):
    """Every field is an array, or another such table, with one row per track."""

    def __len__(self) -> int:
        return len(getattr(self, self.__struct_fields__[0]))

    def take(self, indices: Array, axis: int = 0) -> Self:
        """A copy of those rows."""
        return type(self)(*[column.take(indices, axis) for column in astuple(self)])

    @classmethod
    def stack(cls, tables: list[Self]) -> Self:
        columns = zip(*map(astuple, tables), strict=True)
        return cls(*[c[0].stack(list(c)) if isinstance(c[0], Rows) else np.concatenate(c) for c in columns])
