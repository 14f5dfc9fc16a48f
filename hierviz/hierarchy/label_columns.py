"""Columns of labels as people type them: `Cat`, `cat` and `CAT` are one class."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz import limits
from hierviz.errors import listing
from hierviz.hierarchy.names import name_key

_WHOLE = re.compile(r"-?[0-9]{1,18}")


@dataclass(frozen=True)
class Labels:
    names: tuple[str, ...]
    codes: list[NDArray[np.int64]]
    """For each column, every row's index into `names`."""
    warnings: list[str]


def spelling_key(label: str) -> str:
    """`name_key`, with a closing full stop ignored too."""
    return name_key(label.rstrip(".") or label)


def whole_numbers(labels: Iterable[str]) -> list[int] | None:
    """The labels as integers, if all of them are."""
    keys = [name_key(label) for label in labels]
    return [int(key) for key in keys] if all(map(_WHOLE.fullmatch, keys)) else None


def natural_order(label: str) -> list[tuple[str, int]]:
    """A sort key that puts `type 2` before `type 10`."""
    parts = re.findall(r"([^0-9]*)([0-9]{0,18})", unicodedata.normalize("NFKC", label).casefold())
    return [(text, int(digits or -1)) for text, digits in parts] + [(label, 0)]


def unify_labels(columns: Sequence[pd.Series], known: Sequence[str] = ()) -> Labels:
    """Number the classes in these columns, joining the spellings of each.

    A label that matches one of the `known` names takes that spelling. Known names are never joined
    to each other; nor are `a` and `A`, or `01` and `1`, where one column uses both freely.
    """
    factorized = [pd.factorize(column) for column in columns]
    tallies: list[dict[str, int]] = []
    for column, (codes, distinct) in zip(columns, factorized, strict=True):
        limits.CLASSES.check(len(distinct), f"Column '{column.name}'")
        tallies.append(dict(zip(distinct.tolist(), np.bincount(codes).tolist(), strict=True)))
    spellings: dict[str, list[str]] = {}
    for label in dict.fromkeys(label for tally in tallies for label in tally):
        spellings.setdefault(spelling_key(label), []).append(label)
    known_by_key: dict[str, list[str]] = {}
    for name in dict.fromkeys(known):
        known_by_key.setdefault(spelling_key(name), []).append(name)

    chosen: dict[str, str] = {}
    joined, apart = [], []
    for key, alike in spellings.items():
        offered = known_by_key.get(key, [])
        if len(offered) > 1 or (not offered and _are_distinct(alike, tallies)):
            chosen |= {label: label for label in alike}
            apart += [] if offered else [" / ".join(alike)]
            continue
        commonest = max(alike, key=lambda label: [tally.get(label, 0) for tally in tallies])
        chosen |= dict.fromkeys(alike, offered[0] if offered else commonest)
        joined += [" / ".join(alike)] if len(alike) > 1 else []

    names = tuple(sorted(set(chosen.values()), key=natural_order))
    index = {name: position for position, name in enumerate(names)}
    warnings = []
    if joined:
        warnings.append(f"Spellings were joined into one class: {listing(joined)}.")
    if apart:
        warnings.append(f"These look alike but were kept as different classes: {listing(apart)}.")
    return Labels(
        names,
        [
            np.array([index[chosen[label]] for label in tally], np.int64)[codes]
            for tally, (codes, _) in zip(tallies, factorized, strict=True)
        ],
        warnings,
    )


def group_names(column: pd.Series) -> pd.Series:
    """A column of patients or specimens, one spelling each. An empty cell is a group alone."""
    empty = column == ""
    names = column.mask(empty, "line " + column.index.astype(str)) if empty.any() else column
    codes, _ = pd.factorize(names.str.lower().str.replace(r"^([0-9]+)\.0$", r"\1", regex=True))
    first = np.unique(codes, return_index=True)[1]
    return names.iloc[first[codes]].set_axis(column.index)


def _are_distinct(alike: list[str], tallies: list[dict[str, int]]) -> bool:
    """Whether the difference is the kind that can carry meaning, and no stray slip."""
    letters = all(len(label) == 1 for label in alike)
    zeros = {len(label) - len(label.lstrip("0")) for label in alike}
    if len(alike) == 1 or not (letters or len(zeros) > 1):
        return False
    counts = ([tally.get(label, 0) for label in alike] for tally in tallies)
    return any(0 < max(count) <= 3 * min(count) for count in counts)
