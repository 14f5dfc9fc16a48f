"""Groups of patients as a report may show them: none so small that it could point at a person.

Blanking a small count would leave it to be had by subtraction. So small groups are pooled, with
the next smallest if need be, before anything is counted or measured.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from hierviz.hierarchy.names import name_key
from hierviz.metrics.gaps import GapScan
from hierviz.metrics.intervals import Codes, Mask, Patients
from hierviz.metrics.splits import NOT_STATED, splits_by
from hierviz.review.review import Review

FEWEST_SHOWN = 11
MASKED = "(masked groups)"
HOW_MASKED = (
    f"Groups of fewer than {FEWEST_SHOWN} independent cases are masked: they are pooled, with "
    "the next smallest group if need be, before anything is counted or measured."
)
_IMPERSONAL_COLUMNS = frozenset(
    name_key(name)
    for name in (
        "sex", "gender", "patient sex", "patient gender", "age", "patient age", "age band",
        "age group", "site", "hospital", "centre", "center", "scanner", "manufacturer", "view",
        "view position", "projection", "frontal/lateral", "ap/pa", "race", "ethnicity",
    )
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Subgroups:
    column: str
    values: pd.Categorical
    """Each case's group, after pooling."""
    stated: dict[str, Mask]
    """The cases of each group that stands for one stated value."""
    is_pooled: bool
    hides_value: bool
    """Whether a stated value, and not just a few cases that state none, was too small to show."""


def subgroups(review: Review, column: str, *, named: bool = True) -> Subgroups | None:
    """None if the cases have no such column, or it makes no groups.

    Unless they are `named`, the groups are numbered in the order of their values.
    """
    values = review.groups_by(column)
    if values is None:
        return None
    if not named:
        stated = enumerate(values.categories.drop(NOT_STATED), start=1)
        values = values.rename_categories({name: f"group {number}" for number, name in stated})
    return pooled(column, values, Patients.of(review.cases))


def is_impersonal(column: str) -> bool:
    """Any other column might hold names or record numbers."""
    return name_key(column) in _IMPERSONAL_COLUMNS


def pooled(column: str, values: pd.Categorical, patients: Patients) -> Subgroups:
    values = values.remove_unused_categories()
    rows = {str(name): np.asarray(values == name) for name in values.categories}
    sizes = {name: patient_count(patients, theirs) for name, theirs in rows.items()}
    small = [name for name in rows if sizes[name] < FEWEST_SHOWN]
    labels = {name: name for name in rows if name not in small}
    pool = MASKED
    if small and labels and patient_count(patients, values.isin(small)) < FEWEST_SHOWN:
        host = min(labels, key=sizes.__getitem__)
        pool = labels[host] = f"{host} (with masked groups)"
    order = list(dict.fromkeys([*labels.values(), pool] if small else labels.values()))
    shown = pd.Categorical([labels.get(name, pool) for name in rows], order).take(values.codes)
    stated = {
        label: np.asarray(shown == label) for name, label in labels.items() if name != NOT_STATED
    }
    return Subgroups(column, shown, stated, bool(small), bool(set(small) - {NOT_STATED}))


def patient_count(patients: Patients, rows: Mask | Codes) -> int:
    return len(np.unique(patients.codes[rows]))


def masked_gaps(review: Review, name_all: bool) -> tuple[GapScan, bool]:
    """The gap scan between groups as they may be shown, and whether any was masked for it.

    Every column that describes the cases is scanned, whether or not its values may be named.
    """
    named = {name: name_all or is_impersonal(name) for name in review.gap_columns}
    shown = [each for name in named if (each := subgroups(review, name, named=named[name]))]
    is_masked = any(each.is_pooled for each in shown)
    if all(named.values()) and not is_masked:
        return review.gaps, False
    splits = [split for each in shown for split in splits_by(each.column, each.values)]
    return review.scan(splits), is_masked
