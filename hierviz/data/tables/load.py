"""A table of features with a column of classes, as a `Dataset`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.dataset import Dataset
from hierviz.data.encoding import TableEncoder
from hierviz.data.identifiers import Kind, identifier_notes, identifiers, kept_columns, linked
from hierviz.data.roles import (
    chosen_roles,
    dropped_patient,
    guessed_target_note,
    has_label,
    one_hot_classes,
    read_classes,
    read_ids,
    read_levels,
    read_links,
    with_links,
    with_target,
)
from hierviz.data.spec import DataSpec
from hierviz.data.splits import given_split_warnings
from hierviz.data.tables.copies import row_copies, value_digests
from hierviz.data.tables.features import leaking_columns, sort_columns
from hierviz.errors import InputError
from hierviz.files.tables.columns import SPLIT_SPELLINGS
from hierviz.files.tables.reading import first_rows, read_table, table_name
from hierviz.files.tables.roles import ColumnRoles


def load_table(path: Path, spec: DataSpec, chosen: Sequence[str] | None = None) -> Dataset:
    """`chosen` are the features of a run, in place of those that the checks would leave."""
    roles, role_notes = _roles(first_rows(path), spec, chosen or ())
    (target, *more), dropped = roles.all("truth"), roles.all("drop")
    taken = set(roles.columns).difference(roles.others)
    whole = read_table(path, numeric=lambda name: name not in taken)
    if more:
        whole[target] = one_hot_classes(whole[[target, *more]])
    is_labelled = has_label(whole[target]).to_numpy()
    if not is_labelled.any():
        raise InputError(f"The target column '{target}' is empty. Choose another.")
    frame = whole if is_labelled.all() else whole[is_labelled]
    classes = read_classes(frame[target], unwrap=spec.rules.unwraps_classes)
    labels = classes.codes[0]
    free = [name for name in frame.columns if name not in taken]
    kept = kept_columns(frame, spec, taken) if chosen is None else chosen
    unsure = [n for n in (*free, *dropped) if spec.rules.finds_leaks and n not in kept]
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
            + " Add features beside the target, or drop fewer columns. If a column holds texts to "
            "classify, choose it as the text (--text); if it names images, --column path=NAME."
        )

    links, digests = read_links(roles, frame, spec), value_digests(features)
    if spec.rules.finds_leaks:
        links = links.with_copies(row_copies(features, digests, labels))
    grouping = None if links.groups is None else roles.one("group") or dropped_patient(roles)
    others = {name: kind for name, kind in kinds.items() if name != grouping}
    links = linked(frame, others, labels, links, spec)
    splitting = links.dataset_fields(labels, spec)
    encoder = TableEncoder.fit(features.iloc[splitting["split"].train])
    naming = (name for name in columns.ids if _names_rows(frame[name].astype(str)))
    roles = roles if roles.is_chosen("id") else roles.given("id", next(naming, None))
    ids = read_ids(roles, frame[roles.all("id")].astype(str))
    numbers = np.flatnonzero(is_labelled) + 1
    sources = [name for name, kind in private.items() if kind is Kind.SOURCE]
    facts = frame[[*roles.all("level"), *dropped, *leaking, *sources]]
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
        tree=read_levels(roles, frame, classes),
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
        target=None if more else target,
        roles=roles,
        dropped=tuple(dropped),
        withheld=(*private, *leaking),
    )


def _roles(
    rows: pd.DataFrame, spec: DataSpec, features: Sequence[str]
) -> tuple[ColumnRoles, list[str]]:
    """Returns the roles, and notes on what was guessed. A run's `features` stay features."""
    chosen = chosen_roles(rows, spec, "text")  # As `text=`, which says that there is none.
    roles = with_target(chosen.given("other", *chosen.all("other"), *features), rows, one_hot=True)
    notes = [] if rows.attrs["header"] else [f"{roles.source} has no header: columns go by number."]
    if not chosen.one("truth") and len(roles.all("truth")) == 1:
        notes.append(guessed_target_note(roles))
    roles = with_links(roles, rows, spec)
    split = roles.one("split")
    if split != chosen.one("split") and not rows[split].str.lower().isin(SPLIT_SPELLINGS).any():
        roles = roles.given("split")  # Among features, `split` may be any measurement.
    if roles.one("group") != chosen.one("group"):
        notes.append(f"Rows with the same '{roles.one('group')}' are kept in one split.")
    return roles, notes


def _names_rows(column: pd.Series) -> bool:
    return bool(column.is_unique and column.str.len().between(1, 100).all())
