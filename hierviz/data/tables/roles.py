"""The columns that give a table's classes, tree, groups and split, whatever its samples are."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from hierviz.data.dataset import Texts
from hierviz.data.identifiers import Links, found_groups
from hierviz.data.spec import DataSpec
from hierviz.data.splits import split_names
from hierviz.data.tables.target import tree_from_columns
from hierviz.files.tables.columns import (
    GROUP_NAMES,
    SPLIT_COLUMN_NAMES,
    column_key,
    find_column,
    recognise_column,
    unit_named,
)
from hierviz.files.tables.numbers import require_even_lengths
from hierviz.hierarchy.label_columns import Labels, group_names
from hierviz.hierarchy.tree import Hierarchy


@dataclass(frozen=True)
class Roles:
    dropped: list[str]
    hierarchy: list[str]
    group: str | None
    target: str | None = None
    split: str | None = None

    @classmethod
    def named(cls, rows: pd.DataFrame, spec: DataSpec) -> Self:
        """The columns that the user drops, or makes the hierarchy or the group."""

        def find(name: str) -> str:
            return find_column(list(rows.columns), name, rows.attrs["source"])

        dropped, hierarchy = list(map(find, spec.drop)), list(map(find, spec.hierarchy_columns))
        return cls(dropped, hierarchy, find(spec.group) if spec.group else None)

    @property
    def taken(self) -> set[str | None]:
        return {self.target, self.group, self.split, *self.hierarchy, *self.dropped}

    @property
    def dropped_patient(self) -> str | None:
        return next((name for name in self.dropped if column_key(name) in GROUP_NAMES), None)

    def with_usual(
        self, free: Sequence[str], spec: DataSpec, is_split: Callable[[str], bool]
    ) -> Self:
        """With the group and the split that the names of the `free` columns show."""
        group = self.group or (None if spec.group_pattern else recognise_column(free, GROUP_NAMES))
        split = recognise_column(free, SPLIT_COLUMN_NAMES)
        return replace(self, group=group, split=split if split and is_split(split) else None)

    def links(self, rows: pd.DataFrame, spec: DataSpec, by_pattern: Texts | None = None) -> Links:
        """The rows' own split, and their groups. A dropped patient's column still gives those."""
        column = self.group or self.dropped_patient
        given = None if self.split is None else split_names(rows[self.split].tolist())
        links = Links(by_pattern, unit_named(spec.group_pattern or column), given)
        is_grouping = self.group is not None or spec.rules.groups_by_dropped_patients
        if column is None or by_pattern is not None or not is_grouping:
            return links
        require_even_lengths(rows[column])
        if self.group is not None:
            return links._replace(groups=group_names(rows[column]).to_numpy(str))
        groups, notes = found_groups(rows[column].tolist(), f"Column '{column}'", given, spec)
        note = f"'{column}' is dropped, but samples that share it are still kept in one split."
        return links._replace(groups=groups, notes=notes if groups is None else [note, *notes])

    def tree(self, rows: pd.DataFrame, classes: Labels) -> Hierarchy | None:
        levels = [rows[name] for name in self.hierarchy if name != self.target]
        return tree_from_columns(levels, classes.codes[0], classes.names) if levels else None
