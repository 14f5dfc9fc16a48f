"""Several findings an image: read from a table's list or its columns, and put on the samples."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.data.images.samples import ImageSamples
from hierviz.data.roles import with_target
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import recognise_column
from hierviz.files.tables.roles import CLASS_NAMES, ColumnRoles
from hierviz.hierarchy.label_columns import natural_order
from hierviz.hierarchy.names import match_names, name_key
from hierviz.predictions.files.truth import read_lists, read_presence, share_of_flags, unread_rows
from hierviz.predictions.findings import ABSENT, PRESENT, UNCERTAIN
from hierviz.predictions.normal import NO_FINDING, NORMAL_KEYS

_LIST_NAMES = (*CLASS_NAMES, "findinglabels", "findings", "finding", "tags")


class TableFindings(NamedTuple):
    presence: pd.DataFrame
    """A row for each image, in order of first mention, and a column for each chosen finding."""
    is_normal: NDArray[np.bool_]
    is_unread: NDArray[np.bool_]
    """The images that state nothing at all, where the table states absence outright for others."""
    columns: list[str]
    """The table's columns that were read."""
    notes: list[str]


def table_findings(
    table: pd.DataFrame, images: pd.Series, target: str | None, spec: DataSpec
) -> TableFindings:
    """Read the list in `target`, else every column of 0 and 1. An image may have several rows."""
    if not (table != "").any(axis=None):
        raise InputError(
            f"{table.attrs['source']} gives no findings. Add a column 'labels' that lists them, or "
            "a column of 0 and 1 for each."
        )
    flags = [name for name in table if share_of_flags(table[name]) > 0.5 and any(table[name])]
    if target is None:
        target = recognise_column([name for name in table if name not in flags], _LIST_NAMES)
    if target is None and not flags:
        target = with_target(ColumnRoles.chosen(table, (), ()), table).one("truth")
    if target is None or target in flags:
        columns = [target] if target else flags
        presence = {name: read_presence(table[name]) for name in columns}
        named = match_names(spec.findings or (), columns).positions.values()
        unread = unread_rows(table, [columns[at] for at in named] or columns, columns)
        note = f"The columns {listing(spec.findings or columns, 20)} were taken as the findings."
    else:
        columns, lists = [target], read_lists(table[target], spec.findings or ())
        names = sorted(lists.names.values(), key=natural_order)
        presence = {name: lists.presence(name) for name in names}
        unread = lists.unread
        empty = "is unread" if unread.any() else "lists none"
        note = f"Column '{target}' was read as lists of findings; an empty cell {empty}."
    merged = _by_image(pd.DataFrame(presence), images)
    normal = [name for name in merged if name_key(name) in NORMAL_KEYS]
    findings = merged.drop(columns=normal)
    is_normal = (
        (merged[normal] == PRESENT).any(axis=1) if normal else (findings == ABSENT).all(axis=1)
    )
    chosen = choose_findings(spec.findings, list(findings.columns))
    unread = unread & spec.rules.blank_is_unread
    is_unread = pd.Series(unread).groupby(images.to_numpy(), sort=False).all().to_numpy()
    return TableFindings(findings[chosen], is_normal.to_numpy(), is_unread, columns, [note])


def choose_findings(wanted: Sequence[str] | None, offered: Sequence[str]) -> list[str]:
    """The `wanted` findings as `offered` spells them; by default, all."""
    match = match_names(wanted or offered, offered)
    if match.missing:
        raise InputError(
            f"The table has no finding {listing(match.missing)}. "
            f"Choose from {listing(offered, 30)}."
        )
    return list(dict.fromkeys(offered[match.positions[name]] for name in wanted or offered))


def _by_image(presence: pd.DataFrame, images: pd.Series) -> pd.DataFrame:
    """Among an image's rows, present outweighs uncertain, and uncertain absent."""
    keys = images.to_numpy()
    present, uncertain = (
        (presence == state).groupby(keys, sort=False).any() for state in (PRESENT, UNCERTAIN)
    )
    merged = np.select([present, uncertain], [PRESENT, UNCERTAIN], ABSENT)
    return pd.DataFrame(merged, columns=presence.columns)


def with_findings(
    samples: ImageSamples, presence: pd.DataFrame, is_normal: NDArray[np.bool_]
) -> ImageSamples:
    """Give each sample its row of `presence`, which has a column for each finding."""
    present = presence.to_numpy() == PRESENT
    if not present.any():
        raise InputError(
            f"No image has any of the findings {listing(presence.columns)}. Choose other findings."
        )
    names = np.array([NO_FINDING, *presence.columns])
    rarity = np.where(present, present.sum(axis=0), np.inf)
    return replace(
        samples,
        labels=names[np.where(present.any(axis=1), 1 + rarity.argmin(axis=1), 0)],
        class_order=names.tolist(),
        presence=np.column_stack([is_normal, presence.to_numpy()]).astype(np.int8),
    )
