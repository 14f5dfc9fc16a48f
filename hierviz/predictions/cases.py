"""What is known of some cases, whichever kind of answer a model gave for them."""

from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

Texts = NDArray[Any]
"""An array whose items are strings, of any of NumPy's string or object types."""


@dataclass(frozen=True, eq=False, kw_only=True)
class Cases:
    """Every array and table, here and in a subclass, has one row per case."""

    ids: Texts
    groups: Texts | None = None
    """The patient or specimen of each case."""
    unit: str = "source"
    """What each of the `groups` is."""
    copy_sets: Texts | None = None
    """Where the data has copies: a name shared by copies, and by all cases of their `groups`."""
    paths: Texts | None = None
    texts: Texts | None = None
    """What the model read of each case, which is shown in place of a picture."""
    columns: pd.DataFrame | None = None
    """Anything else known about each case, such as sex or site, by position."""
    leaked: NDArray[np.bool_] | None = None
    """Which cases have a copy, or a sample of the same origin, among those that made the model."""

    def __post_init__(self) -> None:
        if any(len(values) != len(self) for values in self._per_case().values()):
            raise ValueError(f"Every field of {type(self).__name__} needs one entry per case.")

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def clusters(self) -> Texts | None:
        """Equal for cases that count as one in a fold, a promise or an interval: those of a
        group, and copies. None if each case counts alone."""
        if self.copy_sets is None:
            return self.groups
        apart = len(self) if self.groups is None else len(pd.unique(self.groups))
        return self.copy_sets if len(pd.unique(self.copy_sets)) < apart else self.groups

    @property
    def units(self) -> str:
        """What counts as independent, in the plural."""
        return "cases" if self.groups is None else f"{self.unit}s"

    @property
    def case_fields(self) -> dict[str, Any]:
        """Keyword arguments for other answers to the same cases."""
        return {field.name: getattr(self, field.name) for field in fields(Cases)}

    def subset(self, rows: ArrayLike) -> Self:
        """The cases chosen by an index array or a boolean mask."""
        chosen = np.asarray(rows)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp)
        return replace(self, **self._taken(chosen))

    def _taken(self, rows: NDArray[np.intp]) -> dict[str, Any]:
        return {
            name: values[rows]
            if isinstance(values, np.ndarray)
            else values.iloc[rows].reset_index(drop=True)
            for name, values in self._per_case().items()
        }

    def _per_case(self) -> dict[str, Any]:
        values = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: value
            for name, value in values.items()
            if isinstance(value, np.ndarray | pd.DataFrame)
        }
