"""The ways of dividing cases that the gap scan tries: by sex, age, view, site and the like."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hierviz.hierarchy.names import name_key, name_words
from hierviz.metrics.column_values import MOST_COLUMN_VALUES, NOT_STATED, column_values
from hierviz.metrics.findings.influence import Mask
from hierviz.predictions.findings import FindingScores
from hierviz.predictions.normal import NO_FINDING

OTHER_CASES = "the other cases"

# Counters, image sizes and a model's own outputs describe the file, not a group of patients.
_BOOKKEEPING = re.compile(
    r"\b(follow.?up|counter|index|idx|rows?|columns?|cols|fold|unnamed|width|pixels?|spacing"
    r"|pred\w*|prob|probability|logit|loss)\b|\b(image|img) (size|height)\b|^[xy]$"
)
# `site id` and `scanner no` name groups; numbers that are too many for that are ids or dates.
_NUMBERING = re.compile(r"\b(id|uid|no|nr|num|number|accession|mrn|date|time)\b|[a-z]id$|#")
_COUNTED = re.compile(r"\b(visit|study|series|instance|image|slice|exam|patient|case)")
_CODED = re.compile(r"\b(site|hospital|cent(re|er)|clinic|scanner|device|machine|ward)")
_DICOM_AGE = r"^(\d{1,3})([YMWD])$"
_FEW_NUMBERS = 8


@dataclass(frozen=True, eq=False)
class Split:
    """One value of a column against the rest. Cases that state no value are on neither side."""

    column: str
    value: str
    other: str
    """The column's other value, if it has only two; else `OTHER_CASES`."""
    inside: Mask
    outside: Mask


def find_splits(scores: FindingScores) -> tuple[list[Split], list[str]]:
    """Every distinct split, and the columns that give none."""
    splits: dict[frozenset[bytes], Split] = {}
    skipped = []
    table = pd.DataFrame() if scores.columns is None else scores.columns
    describing = describing_columns(table, scores.findings)
    for name in table:
        values = split_values(str(name), table[name]) if name in describing else None
        found = [] if values is None else splits_by(str(name), values)
        for split in found:
            sides = frozenset(np.packbits(side).tobytes() for side in (split.inside, split.outside))
            splits.setdefault(sides, split)
        if not found:
            skipped.append(str(name))
    return list(splits.values()), skipped


def describing_columns(table: pd.DataFrame, classes: Sequence[str]) -> set[str]:
    """The columns that describe the cases, and not the file or the answer."""
    has_width = any("width" in str(name).lower() for name in table)
    outcomes = [words for name in (*classes, NO_FINDING) if (words := set(_words(name).split()))]
    keys = set(map(name_key, classes))

    def is_bookkeeping(name: str) -> bool:
        words = _words(name)
        return bool(
            _BOOKKEEPING.search(words)
            or (has_width and "height" in words and "patient" not in words)
            or (_NUMBERING.search(words) and _COUNTED.search(words) and not _CODED.search(words))
            or any(outcome <= set(words.split()) for outcome in outcomes)
            or name_key(name) in keys
        )

    return {name for name in table if not is_bookkeeping(str(name))}


def _words(name: str) -> str:
    return " ".join(name_words(name)).lower() + " #" * ("#" in name)


def split_values(name: str, column: pd.Series) -> pd.Categorical | None:
    """Each case's group. The column's name tells codes from amounts."""
    words = _words(name)
    are_codes = bool(_NUMBERING.search(words) or _CODED.search(words))
    if are_codes and column.nunique() > MOST_COLUMN_VALUES:
        return None
    if "age" in words.split():
        column = _in_years(column)
    return column_values(column, MOST_COLUMN_VALUES if are_codes else _FEW_NUMBERS)


def splits_by(name: str, values: pd.Categorical) -> list[Split]:
    stated = np.asarray(values != NOT_STATED)
    names = [str(value) for value in values.categories if value != NOT_STATED]
    masks = [np.asarray(values == value) for value in names]
    if len(names) == 2:
        return [Split(name, names[0], names[1], masks[0], masks[1])]
    sides = zip(names, masks, strict=True) if len(names) > 2 else ()
    return [Split(name, value, OTHER_CASES, mask, stated & ~mask) for value, mask in sides]


def _in_years(ages: pd.Series) -> pd.Series:
    """DICOM writes ages as `058Y` or `007M`."""
    codes, distinct = pd.factorize(ages, use_na_sentinel=False)
    texts = pd.Series(distinct, dtype=object)
    parts = texts.astype(str).str.extract(_DICOM_AGE).dropna()
    years = parts[0].astype(int) // parts[1].map({"Y": 1, "M": 12, "W": 52, "D": 365}).astype(int)
    texts[parts.index] = years.astype(str)
    return texts.take(codes)
