"""A table with a column of texts and one of classes, as a `Dataset`."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.dataset import Dataset, Digests, row_digests
from hierviz.data.identifiers import identifiers, kept_columns, linked
from hierviz.data.images.lists import read_lists
from hierviz.data.roles import (
    chosen_roles,
    dropped_patient,
    guessed_target_note,
    has_label,
    read_classes,
    read_ids,
    read_levels,
    read_links,
    with_links,
    with_target,
)
from hierviz.data.spec import DataSpec
from hierviz.data.splits import given_split_warnings
from hierviz.data.texts.column import TextColumn, text_candidates
from hierviz.data.ties import equal_pairs
from hierviz.errors import InputError, listing
from hierviz.files.tables.numbers import is_number
from hierviz.files.tables.reading import first_rows, table_name
from hierviz.files.tables.roles import CLASS_NAMES, ColumnRoles, flag_for, nests
from hierviz.hierarchy.label_columns import spelling_key, whole_numbers


def load_texts(
    paths: Sequence[Path], spec: DataSpec, known: Sequence[str] | None = None
) -> Dataset:
    """From one table, or one for each split. `known` is the column that a run learned from."""
    table = read_lists(paths, spec)[0]
    roles = _roles(table, spec, known or text_candidates(first_rows(paths[0]), spec))
    (column,), (target,), dropped = roles.all("text"), roles.all("truth"), roles.all("drop")
    has_text, is_labelled = table[column].str.strip() != "", has_label(table[target])
    if (rows := table[has_text & is_labelled]).empty:
        raise InputError(
            f"No row has both a text in '{column}' and a class in '{target}'. Choose other columns "
            "(--text, --target)."
        )
    classes = read_classes(rows[target])
    labels, digests, ids = classes.codes[0], _digests(rows[column]), read_ids(roles, rows)

    links, originals = read_links(roles, rows, spec), equal_pairs(digests)[1]
    if (originals != np.arange(len(rows))).any():
        links = links.with_copies(originals)
    kept = kept_columns(rows, spec, set(rows).difference(roles.others))
    grouping = None if links.groups is None else roles.one("group") or dropped_patient(roles)
    origins = [n for n in (*roles.others, *roles.all("id"), *dropped) if n not in (*kept, grouping)]
    links = linked(rows, identifiers(rows[origins], labels), labels, links, spec)

    numbers = np.flatnonzero(has_text & is_labelled) + 1
    left_out = {"no text": (~has_text).sum(), "no label": (has_text & ~is_labelled).sum()}
    encoder = TextColumn(name=column)
    return Dataset(
        table_name(paths[0]),
        "texts",
        spec,
        encoder.transform(rows),
        labels,
        classes.names,
        numbers.astype(f"U{len(str(numbers[-1]))}") if ids is None else ids,
        digests=digests,
        **links.dataset_fields(labels, spec),
        columns=rows[[column, *roles.all("level"), *roles.others]].reset_index(drop=True),
        tree=read_levels(roles, rows, classes),
        encoder=encoder,
        warnings=(
            *table.attrs["notes"],
            *_notes(roles, rows),
            *links.notes,
            *classes.warnings,
            *given_split_warnings(links.groups, spec, links.given),
        ),
        left_out={cause: int(count) for cause, count in left_out.items() if count},
        lines=rows.index.to_numpy(),
        is_numbered=ids is None,
        target=target,
        roles=roles.given("id") if ids is None else roles,
        dropped=tuple(dropped),
        withheld=tuple(roles.others),
    )


def _roles(table: pd.DataFrame, spec: DataSpec, candidates: Sequence[str]) -> ColumnRoles:
    roles = chosen_roles(table, spec, "text")
    if len(candidates) > 1:
        raise roles.ask("text", candidates)
    if not candidates or candidates[0] not in table:
        raise InputError(f"{roles.source} has no column of texts. Choose one (--text).")
    if candidates[0] in roles.all("truth", "group", "split", "level", "drop"):
        raise InputError(f"'{candidates[0]}' is the text, so it can have no other role.")
    return with_text_roles(roles.given("text", *candidates), table, spec)


def with_text_roles(roles: ColumnRoles, table: pd.DataFrame, spec: DataSpec) -> ColumnRoles:
    """With the classes, links and ids that the columns beside the texts suggest."""
    roles = roles.proposed(table, "truth", names=(*CLASS_NAMES, "intent"))
    roles = with_links(with_target(roles, table), table, spec).proposed(table, "id")
    return roles if roles.is_chosen("truth") else _with_named_classes(roles, table)


def _with_named_classes(roles: ColumnRoles, table: pd.DataFrame) -> ColumnRoles:
    """Where `label` holds numbers and `label_text` their names, the names are the classes."""
    numbers = table[roles.one("truth")]
    for name in roles.free if whole_numbers(set(numbers) - {""}) else ():
        names = table[name]
        is_twin = nests(names, numbers) and nests(numbers, names)
        if is_twin and (names[numbers != ""] != "").all() and not is_number(names.iloc[0]):
            return roles.given("truth", name)
    return roles


def _notes(roles: ColumnRoles, rows: pd.DataFrame) -> list[str]:
    """On what was guessed, and on columns that could be the tree."""
    column, target, notes = roles.one("text"), roles.one("truth"), []
    if not roles.is_chosen("truth"):
        notes.append(guessed_target_note(roles))
    if roles.others and not roles.is_chosen("text"):
        notes.append(
            f"Only the texts in '{column}' are learned from, and not {listing(roles.others)}. To "
            f"learn from those instead, choose {flag_for('text', '')}."
        )
    for name in roles.others:
        if 1 < rows[name].nunique() < rows[target].nunique() and nests(rows[name], rows[target]):
            notes.append(
                f"'{name}' groups the classes. To make it the tree: {flag_for('level', name)}."
            )
    return notes


def _digests(texts: pd.Series) -> Digests:
    """Equal for texts that differ only in case, spacing or closing punctuation."""
    keys = (spelling_key(text.rstrip(" .?!") or text) for text in texts.tolist())
    return row_digests(np.frombuffer(key.encode(errors="replace"), np.uint8) for key in keys)
