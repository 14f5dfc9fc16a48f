"""The columns that give a table's classes, tree, groups and split, whatever its samples are."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pandas as pd

from hierviz.data.dataset import Indices, Texts
from hierviz.data.identifiers import Links, found_groups
from hierviz.data.spec import DataSpec
from hierviz.data.splits import split_names
from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import (
    GROUP_NAMES,
    SPLIT_COLUMN_NAMES,
    column_key,
    find_column,
    is_id_name,
    recognise_column,
    unit_named,
)
from hierviz.files.tables.numbers import (
    MISSING,
    cell_error,
    decimal_mark,
    is_number,
    require_even_lengths,
)
from hierviz.hierarchy.label_columns import Labels, group_names, unify_labels, whole_numbers
from hierviz.hierarchy.names import name_key
from hierviz.hierarchy.tree import Hierarchy

FEW_VALUES = 20
TARGET_NAMES = ("target", "label", "class", "classname", "labels", "species", "diagnosis")
_LIST_SEPARATOR = re.compile(r"\s*[|;,+]\s*")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_PRINTED_LIST = re.compile(rf"\[\s*(?:(?:{_QUOTED.pattern})[,\s]*)*+\]")
_ONE_LABEL = "hierviz trains on one class per sample."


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
        return _tree_from_columns(levels, classes.codes[0], classes.names) if levels else None


def guess_target(rows: pd.DataFrame) -> str | None:
    """The column named like a target, else the last one that looks like classes."""
    if named := recognise_column(rows.columns, TARGET_NAMES):
        return named
    columns = [
        name
        for name in rows.columns
        if not is_id_name(name) and column_key(name) not in SPLIT_COLUMN_NAMES
    ]
    # A column of occasional remarks is not the target, but an empty target must be reported.
    columns = [name for name in columns if not 0 < (rows[name] != "").mean() < 0.5]
    repeating = [name for name in columns if rows[name].nunique() * 1.2 <= len(rows)]
    texts = [name for name in repeating if not any(map(is_number, rows[name].iloc[:20]))]
    whole = [name for name in repeating if whole_numbers(set(rows[name]) - {""})]
    last = [name for name in columns[-1:] if name in texts or name in whole]
    first = [name for name in columns[:1] if name in whole]
    return next(iter([*last, *reversed(texts), *first]), None)


def choose_target(rows: pd.DataFrame, wanted: str | None) -> str:
    """The user's target, else a guess from a table's first rows."""
    source, columns = rows.attrs["source"], list(rows.columns)
    if wanted is None:
        if guess := guess_target(rows):
            return guess
        raise InputError(
            f"No column of {source} looks like classes. Choose the target (--target) among "
            f"{listing(columns, 30)}."
        )
    parts = [part.strip() for part in wanted.split(",")]
    if wanted not in columns and len(parts) > 1 and set(parts) <= set(columns):
        raise InputError(f"Several target columns mean several labels a row, but {_ONE_LABEL}")
    return find_column(columns, wanted, source)


def read_classes(column: pd.Series, *, unwrap: bool = True) -> Labels:
    """The target's classes, or a refusal that says why they cannot be learned."""
    column = _unwrapped(column) if unwrap else column
    subject = f"The target column '{column.name}'"
    distinct = column.unique().tolist()
    numeric = [value for value in distinct if is_number(value)]
    is_numeric = len(numeric) > len(distinct) * 0.9
    many = len(distinct) > FEW_VALUES
    mostly_single = len(distinct) * 2 > len(column)
    fractional = whole_numbers(numeric) is None
    if is_numeric and (many or (fractional and mostly_single)) and (fractional or mostly_single):
        raise InputError(
            f"{subject} is continuous, with {len(distinct):,} different numbers such as "
            f"{listing(distinct[:3])}. hierviz trains classifiers: choose a column of classes, or "
            "put the numbers in bands."
        )
    if not decimal_mark(distinct):
        _refuse_lists(column, distinct)
    if many and mostly_single:
        raise InputError(
            f"{subject} has {len(distinct):,} different values in {len(column):,} rows, so it "
            "looks like an id. Choose a column of classes."
        )
    labels = unify_labels([column])
    if len(labels.names) < 2:
        raise InputError(
            f"{subject} has only one class, '{labels.names[0]}'. Training needs two or more: "
            "add rows, or choose another target."
        )
    if markers := [name for name in labels.names if name.lower() in MISSING]:
        labels.warnings.append(
            f"{listing(markers)} is read as a class. If it means unknown, empty those cells."
        )
    if is_numeric and many and min(whole_numbers(numeric) or [0]) > 1:
        labels.warnings.append(
            f"{subject} holds {len(distinct):,} numbers, each read as a class. If they measure "
            "something, put them in bands."
        )
    return labels


def _unwrapped(column: pd.Series) -> pd.Series:
    """Lists as Python prints them, such as PadChest's `['normal']`, as their only label."""
    cells = column.unique().tolist()
    lists = {cell: _QUOTED.findall(cell) for cell in cells if _PRINTED_LIST.fullmatch(cell)}
    if not any(lists.values()):
        return column
    for cell, items in lists.items():
        if len(set(items)) != 1:
            raise _not_one_label(column, cell, "several labels" if items else "no label")
    labels = {cell: items[0][1:-1].strip() for cell, items in lists.items()}
    return column.map(lambda cell: labels.get(cell, cell))


def _not_one_label(column: pd.Series, value: str, problem: str) -> InputError:
    return cell_error(
        column,
        int((column == value).to_numpy().argmax()),
        f"is {problem}, but {_ONE_LABEL} Keep the rows with one label, or for images choose "
        "several findings an image (--multi-label).",
    )


def _refuse_lists(column: pd.Series, distinct: Sequence[str]) -> None:
    """`Edema|Effusion` is a list where its parts occur elsewhere; `tench, Tinca tinca` is not."""
    parts = {value: {name_key(p.strip("[]()'\" ")) for p in _LIST_SEPARATOR.split(value)} - {""}
             for value in distinct}  # fmt: skip
    alone = {next(iter(keys)) for keys in parts.values() if len(keys) == 1}
    for value, keys in parts.items():
        if len(keys) > 1 and (keys <= alone or ("|" in value and keys & alone)):
            raise _not_one_label(column, value, "several labels")


def _tree_from_columns(
    columns: Sequence[pd.Series], labels: Indices, class_names: Sequence[str]
) -> Hierarchy:
    """The tree that columns such as family and genus give, whichever order they come in."""
    levels = []
    for column in columns:
        groups = unify_labels([column])
        codes = groups.codes[0]
        filled = np.flatnonzero(column != "")
        of_class = np.full(len(class_names), -1)
        of_class[labels[filled[::-1]]] = codes[filled[::-1]]
        differs = filled[of_class[labels[filled]] != codes[filled]]
        if len(differs):
            label = labels[differs[0]]
            raise cell_error(
                column,
                int(differs[0]),
                f"differs from '{groups.names[of_class[label]]}', given earlier for "
                f"'{class_names[label]}'. A hierarchy column needs one value for each class.",
            )
        levels.append([groups.names[code] if code >= 0 else "" for code in of_class])
    if len(levels) > 1 and len(set(levels[0])) > len(set(levels[-1])) and all(levels[0]):
        levels.reverse()
    paths = zip(*levels, class_names, strict=True)
    return Hierarchy.from_paths([name for name in path if name] for path in paths)
