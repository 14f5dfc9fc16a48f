"""From a file's per-class columns to probabilities, or to the reason that they are none."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import groupby

import numpy as np
import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.evaluation.prediction_columns import Family, families
from hierviz.evaluation.predictions import Floats
from hierviz.files.table_numbers import cell_error, is_number, numbers
from hierviz.hierarchy.names import name_key

_SAMPLE_ROWS = 200
_SUM_TOLERANCE = 0.011
_MOST_ROUNDING = 0.25
_MOST_IN_DOUBLE_PRECISION = 10_000_000


@dataclass(frozen=True)
class ClassScores:
    columns: dict[str, str] = field(default_factory=dict)
    """The class that each column names."""
    probabilities: Floats | None = None
    notes: list[str] = field(default_factory=list)


def read_class_scores(
    frame: pd.DataFrame, columns: Sequence[str], labels: Collection[str], known: Collection[str]
) -> ClassScores:
    """Find the probabilities or logits among `columns`, given the labels seen in the file."""
    family = find_family(frame, columns, labels, known)
    if family is None:
        return ClassScores()
    names = list(family.columns)
    values = score_matrix(frame, names, are_logits=family.kind == "logit")
    if family.kind == "logit":
        return ClassScores(family.columns, _softmax(values))
    return ClassScores(family.columns, *_as_distribution(values, frame, names))


def find_family(
    frame: pd.DataFrame, columns: Sequence[str], labels: Collection[str], known: Collection[str]
) -> Family | None:
    marked = families(columns, "probability") + families(columns, "logit")
    if explicit := next((family for family in marked if family.is_explicit), None):
        return explicit
    seen = {name_key(label) for label in labels}
    named = seen | {name_key(name) for name in known}
    # Class indices say nothing of how the columns are named.
    are_indices = all(key.isdecimal() for key in seen)
    for family in [*marked, Family("bare", {column: column for column in columns})]:
        matched = [column for column, name in family.columns.items() if name_key(name) in named]
        if len(matched) >= max(2, len(seen) / 2):
            chosen = matched if known else _with_unseen_classes(frame, family, matched)
        elif are_indices and len(family.columns) >= len(seen):
            chosen = _with_unseen_classes(frame, family, [])
        else:
            continue
        if len(chosen) > 1:
            return Family(family.kind, {column: family.columns[column] for column in chosen})
    return None


def score_matrix(frame: pd.DataFrame, columns: Sequence[str], *, are_logits: bool) -> Floats:
    """The columns as one array, refusing gaps."""
    is_large = len(frame) * len(columns) > _MOST_IN_DOUBLE_PRECISION
    values = np.empty((len(columns), len(frame)), np.float32 if is_large else np.float64)
    for row, name in zip(values, columns, strict=True):
        row[:] = numbers(frame[name])
        unusable = ~np.isfinite(row) & ~(np.isneginf(row) & are_logits)
        if unusable.any():
            problem = "is not a usable score. Fill it in, or remove the row."
            raise cell_error(frame[name], int(unusable.argmax()), problem)
    return values.T


def _with_unseen_classes(frame: pd.DataFrame, family: Family, matched: list[str]) -> list[str]:
    """Add the columns of classes that no row has as its label: those that make rows add up to 1."""
    if family.kind == "logit" or len(matched) == len(family.columns):
        return list(family.columns)
    sample = frame.iloc[:_SAMPLE_ROWS]
    names = list(family.columns)
    shares = {
        name: values
        for name in names
        if is_number(str(sample[name].iloc[0])) or name in matched
        if (values := _shares(sample[name])) is not None
    }
    if not set(matched) <= shares.keys():
        return matched
    runs = [list(run) for is_share, run in groupby(frame, shares.__contains__) if is_share]
    adjacent = [name for run in runs if not set(run).isdisjoint(matched) for name in run]
    options = [matched, adjacent, *([] if matched else runs), list(shares)]
    misfits = [
        round(float(np.abs(sum(shares[name] for name in option) - 1).mean()), 9) if option else 1
        for option in options
    ]
    return options[int(np.argmin(misfits))] if min(misfits) < _SUM_TOLERANCE else matched


def _shares(column: pd.Series) -> Floats | None:
    try:
        values = numbers(column)
    except InputError:
        return None
    return values if ((values >= 0) & (values <= 1)).all() else None


def _softmax(logits: Floats) -> Floats:
    np.maximum(logits, np.finfo(logits.dtype).min / 2, out=logits)
    logits -= logits.max(axis=1, keepdims=True)
    np.exp(logits, out=logits)
    logits /= logits.sum(axis=1, keepdims=True)
    return logits


def _as_distribution(
    values: Floats, frame: pd.DataFrame, columns: Sequence[str]
) -> tuple[Floats | None, list[str]]:
    sums = values.sum(axis=1, dtype=np.float64)
    subject = f"The columns {listing(columns, 3)}"
    if values.min() < 0:
        return None, [
            f"{subject} hold negative numbers, so they are not probabilities and were not used. "
            "If they are logits, name them logit:NAME."
        ]
    notes = []
    if abs(np.median(sums) - 100) < 100 * _MOST_ROUNDING:
        values /= 100
        sums /= 100
        notes.append(f"{subject} were read as percentages.")
    drift = np.abs(sums - 1)
    off = drift > _rounding_tolerance(values)
    if off.any():
        return None, [
            f"{subject} were not used as probabilities: {off.sum():,} of {len(off):,} rows do not "
            f"add up to 1 (line {frame.index[off.argmax()]}: {sums[off.argmax()]:.3g}). Give a "
            "column for every class; name logits logit:NAME; import independent scores per "
            "finding as such."
        ]
    if drift.max() > _SUM_TOLERANCE:
        values /= sums[:, None]
        notes.append(f"{subject} are rounded, so each row was rescaled to add up to 1.")
    return values, notes


def _rounding_tolerance(values: Floats) -> float:
    """How far from 1 rounding alone can take a row's sum."""
    sample = values[:_SAMPLE_ROWS].astype(np.float64)
    # One decimal counts as two, or any few made-up scores would pass for rounded probabilities.
    for decimals in range(2, 7):
        if np.allclose(sample, sample.round(decimals), rtol=1e-6, atol=0):
            most = values.shape[1] * 0.5 * 10.0**-decimals + 1e-9
            return float(np.clip(most, _SUM_TOLERANCE, _MOST_ROUNDING))
    return _SUM_TOLERANCE
