"""A table of features with a column of classes, as a `Dataset`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.dataset import Dataset, Digests, Texts, row_digests
from hierviz.data.encoding import TableEncoder, category_codes, holds_numbers
from hierviz.data.identifiers import (
    Kind,
    Links,
    identifier_notes,
    identifiers,
    kept_columns,
    linked,
)
from hierviz.data.patients import dropped_patient_groups, patient_column
from hierviz.data.spec import DataSpec
from hierviz.data.splits import given_split_warnings, make_split, split_names
from hierviz.data.tables.copies import row_copies
from hierviz.data.tables.features import leaking_columns, sort_columns
from hierviz.data.tables.target import choose_target, read_classes, tree_from_columns
from hierviz.errors import InputError
from hierviz.files.tables.columns import (
    GROUP_NAMES,
    SPLIT_COLUMN_NAMES,
    SPLIT_SPELLINGS,
    find_column,
    recognise_column,
    unit_named,
)
from hierviz.files.tables.numbers import require_even_lengths
from hierviz.files.tables.reading import first_rows, read_table, table_name
from hierviz.hierarchy.label_columns import group_names

_NO_LABEL = ("", "?")


@dataclass(frozen=True)
class _Roles:
    target: str
    group: str | None
    split: str | None
    hierarchy: list[str]
    dropped: list[str]
    notes: list[str]

    @property
    def taken(self) -> set[str | None]:
        return {self.target, self.group, self.split, *self.hierarchy, *self.dropped}


def load_table(path: Path, spec: DataSpec, chosen: Sequence[str] | None = None) -> Dataset:
    """`chosen` are the features of a run, in place of those that the checks would leave."""
    roles = _roles(first_rows(path), spec)
    whole = read_table(path, numeric=lambda name: name not in roles.taken)
    is_labelled = ~whole[roles.target].isin(_NO_LABEL).to_numpy()
    if not is_labelled.any():
        raise InputError(f"The target column '{roles.target}' is empty. Choose another.")
    frame = whole if is_labelled.all() else whole[is_labelled]
    classes = read_classes(frame[roles.target], unwrap=spec.rules.unwraps_classes)
    labels = classes.codes[0]
    free = [name for name in frame.columns if name not in roles.taken]
    kept = kept_columns(frame, spec, roles.taken) if chosen is None else chosen
    unsure = [n for n in (*free, *roles.dropped) if spec.rules.finds_leaks and n not in kept]
    kinds = identifiers(frame[unsure], labels)
    barred = kinds if chosen is None else set(free).difference(chosen)
    columns = sort_columns(frame, free, kept, barred)
    suspects = {name: column for name, column in columns.features.items() if name in unsure}
    leaking, leak_notes = leaking_columns(suspects, labels)
    private = {name: kinds[name] for name in free if name in kinds and name not in columns.ids}
    column_notes = [*columns.warnings, *identifier_notes(private), *leak_notes]
    features = pd.DataFrame(columns.features, copy=False).drop(columns=leaking)
    features.attrs = frame.attrs
    if features.empty:
        raise InputError(
            " ".join([f"{path.name} has no column to learn from.", *column_notes])
            + " Add features beside the target, or drop fewer columns."
        )

    if roles.group is not None:
        require_even_lengths(frame[roles.group])
    given = None if roles.split is None else split_names(frame[roles.split])
    if roles.group is None:
        groups, group_notes = dropped_patient_groups(frame, roles.dropped, given, spec)
    else:
        groups, group_notes = group_names(frame[roles.group]).to_numpy(str), []
    digests, patient = _digests(features), roles.group or patient_column(roles.dropped)
    copies = row_copies(features, digests, labels) if spec.rules.finds_leaks else None
    others = {name: kind for name, kind in kinds.items() if groups is None or name != patient}
    links = Links(groups, unit_named(patient), copies, group_notes)
    links = linked(frame, others, labels, links, given, spec)
    split = make_split(labels, links.groups, spec, given)
    encoder = TableEncoder.fit(features.iloc[split.train])
    ids = _named_ids(frame, columns.ids)
    numbers = np.flatnonzero(is_labelled) + 1
    levels = [frame[name] for name in roles.hierarchy]
    sources = [name for name, kind in private.items() if kind is Kind.SOURCE]
    facts = frame[[*roles.hierarchy, *roles.dropped, *leaking, *sources]]
    return Dataset(
        table_name(path),
        "table",
        spec,
        encoder.transform(features),
        labels,
        classes.names,
        numbers.astype(f"U{len(str(numbers[-1]))}") if ids is None else ids,
        split,
        digests,
        groups=links.groups,
        unit=links.unit,
        ties=links.ties,
        columns=pd.concat([features, facts], axis=1).reset_index(drop=True),
        tree=tree_from_columns(levels, labels, classes.names) if levels else None,
        encoder=encoder,
        warnings=(
            *frame.attrs["notes"],
            *roles.notes,
            *links.notes,
            *classes.warnings,
            *column_notes,
            *given_split_warnings(links.groups, spec, given),
        ),
        left_out={} if is_labelled.all() else {"no label": int((~is_labelled).sum())},
        given=given,
        lines=frame.index.to_numpy(),
        is_numbered=ids is None,
        target=roles.target,
        dropped=tuple(roles.dropped),
        withheld=(*private, *leaking),
    )


def _roles(rows: pd.DataFrame, spec: DataSpec) -> _Roles:
    source, names = rows.attrs["source"], list(rows.columns)
    if rows.empty:
        raise InputError(f"{source} has no rows of data. Export it again.")
    notes = [] if rows.attrs["header"] else [f"{source} has no header: columns go by number."]
    dropped = [find_column(names, name, source) for name in spec.drop]
    hierarchy = [find_column(names, name, source) for name in spec.hierarchy_columns]
    group = None if spec.group is None else find_column(names, spec.group, source)
    offered = rows.drop(columns=[] if spec.target else [n for n in (*dropped, group) if n])
    target = choose_target(offered, spec.target)
    if spec.target is None:
        notes.append(f"No target was given, so column '{target}' was taken as the classes.")
    if target in (group, *dropped):
        raise InputError(f"'{target}' is the target, so it cannot also be dropped or the group.")
    free = [name for name in names if name not in (target, *dropped, *hierarchy)]
    if group is None and (group := recognise_column(free, GROUP_NAMES)):
        notes.append(f"Rows with the same '{group}' are kept in one split.")
    split = recognise_column(free, SPLIT_COLUMN_NAMES)
    if split and not rows[split].str.lower().isin(list(SPLIT_SPELLINGS)).any():
        split = None
    hierarchy = [name for name in dict.fromkeys(hierarchy) if name != target]
    dropped = [name for name in dict.fromkeys(dropped) if name not in hierarchy]
    return _Roles(target, group, split, hierarchy, dropped, notes)


def _named_ids(frame: pd.DataFrame, id_columns: list[str]) -> Texts | None:
    """The first id column that tells all rows apart."""
    for name in id_columns:
        column = frame[name].astype(str)
        if column.is_unique and column.str.len().between(1, 100).all():
            return np.asarray(column.to_numpy(str))
    return None


def _digests(features: pd.DataFrame) -> Digests:
    """A number for each row's values, which is the same however the file is saved."""
    digests = np.zeros(len(features), np.uint64)
    for _, column in features.items():
        if holds_numbers(column):
            values = np.nan_to_num(column.to_numpy(np.float64) + 0.0, nan=np.inf).view(np.uint64)
        else:
            codes, keys = category_codes(column)
            values = row_digests(np.frombuffer(key.encode(), np.uint8) for key in keys)[codes]
        # Stored, so it must not change with a library. These are SplitMix64's mixing steps.
        digests += values + np.uint64(0x9E3779B97F4A7C15)
        for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
            digests = (digests ^ (digests >> np.uint64(shift))) * np.uint64(factor)
    return digests
