"""A table of features with a column of classes, as a `Dataset`."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.dataset import Dataset, Texts
from hierviz.data.encoding import TableEncoder
from hierviz.data.identifiers import Kind, identifier_notes, identifiers, kept_columns, linked
from hierviz.data.roles import Roles, choose_target, read_classes
from hierviz.data.spec import DataSpec
from hierviz.data.splits import given_split_warnings
from hierviz.data.tables.copies import row_copies, value_digests
from hierviz.data.tables.features import leaking_columns, sort_columns
from hierviz.errors import InputError
from hierviz.files.tables.columns import SPLIT_SPELLINGS
from hierviz.files.tables.reading import first_rows, read_table, table_name

_NO_LABEL = ("", "?")


def load_table(path: Path, spec: DataSpec, chosen: Sequence[str] | None = None) -> Dataset:
    """`chosen` are the features of a run, in place of those that the checks would leave."""
    roles, target, role_notes = _roles(first_rows(path), spec)
    whole = read_table(path, numeric=lambda name: name not in roles.taken)
    is_labelled = ~whole[target].isin(_NO_LABEL).to_numpy()
    if not is_labelled.any():
        raise InputError(f"The target column '{target}' is empty. Choose another.")
    frame = whole if is_labelled.all() else whole[is_labelled]
    classes = read_classes(frame[target], unwrap=spec.rules.unwraps_classes)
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

    links, digests = roles.links(frame, spec), value_digests(features)
    if spec.rules.finds_leaks:
        links = links.with_copies(row_copies(features, digests, labels))
    grouping = None if links.groups is None else roles.group or roles.dropped_patient
    others = {name: kind for name, kind in kinds.items() if name != grouping}
    links = linked(frame, others, labels, links, spec)
    splitting = links.dataset_fields(labels, spec)
    encoder = TableEncoder.fit(features.iloc[splitting["split"].train])
    ids = _named_ids(frame, columns.ids)
    numbers = np.flatnonzero(is_labelled) + 1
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
        digests=digests,
        **splitting,
        columns=pd.concat([features, facts], axis=1).reset_index(drop=True),
        tree=roles.tree(frame, classes),
        encoder=encoder,
        warnings=(
            *frame.attrs["notes"],
            *role_notes,
            *links.notes,
            *classes.warnings,
            *column_notes,
            *given_split_warnings(links.groups, spec, links.given),
        ),
        left_out={} if is_labelled.all() else {"no label": int((~is_labelled).sum())},
        lines=frame.index.to_numpy(),
        is_numbered=ids is None,
        target=target,
        dropped=tuple(roles.dropped),
        withheld=(*private, *leaking),
    )


def _roles(rows: pd.DataFrame, spec: DataSpec) -> tuple[Roles, str, list[str]]:
    """Returns the roles, the target among them, and notes on what was guessed."""
    source = rows.attrs["source"]
    if rows.empty:
        raise InputError(f"{source} has no rows of data. Export it again.")
    notes = [] if rows.attrs["header"] else [f"{source} has no header: columns go by number."]
    named = Roles.named(rows, spec)
    barred = [name for name in (*named.dropped, named.group) if name]
    target = choose_target(rows.drop(columns=[] if spec.target else barred), spec.target)
    if spec.target is None:
        notes.append(f"No target was given, so column '{target}' was taken as the classes.")
    if target in barred:
        raise InputError(f"'{target}' is the target, so it cannot also be dropped or the group.")
    free = [name for name in rows if name not in (target, *named.dropped, *named.hierarchy)]
    roles = named.with_usual(
        free, spec, lambda name: rows[name].str.lower().isin(list(SPLIT_SPELLINGS)).any()
    )
    if roles.group != named.group:
        notes.append(f"Rows with the same '{roles.group}' are kept in one split.")
    hierarchy = [name for name in dict.fromkeys(named.hierarchy) if name != target]
    dropped = [name for name in dict.fromkeys(named.dropped) if name not in hierarchy]
    return replace(roles, target=target, hierarchy=hierarchy, dropped=dropped), target, notes


def _named_ids(frame: pd.DataFrame, id_columns: list[str]) -> Texts | None:
    """The first id column that tells all rows apart."""
    for name in id_columns:
        column = frame[name].astype(str)
        if column.is_unique and column.str.len().between(1, 100).all():
            return np.asarray(column.to_numpy(str))
    return None
