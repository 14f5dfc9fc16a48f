"""Answers as models write them: wrapped, in quotes, a group of the tree, a blank or `unknown`."""

import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np
import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.hierarchy.names import match_names, name_key
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import (
    NO_ANSWER,
    group_answer,
    groups_by_name,
    real_classes,
)
from hierviz.predictions.classes import Predictions

_NO_ANSWER_KEYS = {"", "unknown", "notsure", "na", "n/a", "nan"}
# As transformers, fastText, torch, NumPy, Python and Weka write a class.
_WRAPPED = re.compile(
    r"LABEL_(\d+)|__label__(\S+)|tensor\(\[?(\d+)\D.*|\[(\d+)\]|\[?b?'([^']+)'\]?|[1-9]\d*:(.+)"
)
_PREAMBLE = re.compile(r"^\W*(final )?(answer|label|class|category|intent)\W*:", re.IGNORECASE)
_QUOTES = " \n\"'`*.![]\u2018\u2019\u201c\u201d"


def plain_labels(column: pd.Series, classes: Collection[str] = ()) -> pd.Series:
    """Without a wrapping that every label has, as in Weka's `1:cod`, unless `classes` have it."""
    cells = [cell for cell in column.unique() if cell]
    found = {cell: m[m.lastindex or 0] for cell in cells if (m := _WRAPPED.fullmatch(cell))}
    # The ratios `1:2` and `1:4` number no classes.
    starts = {cell.partition(":")[0] for cell in found}
    if not cells or len(cells) != len(starts) or len(cells) != len(set(found.values())):
        return column
    return column if found.keys() & set(classes) else _replaced(column, found)


def unquoted(answer: str) -> str:
    return _PREAMBLE.sub("", answer).strip(_QUOTES)


def parse_mapping(pairs: Iterable[str]) -> dict[str, str]:
    """From each `ANSWER=CLASS`, as `--answer` takes it."""
    parts = [pair.rpartition("=") for pair in pairs]
    for answer, equals, name in parts:
        if not (equals and name.strip()):
            raise InputError(f"--answer takes ANSWER=CLASS, and got '{answer}{equals}{name}'.")
    return {answer.strip(): name.strip() for answer, _, name in parts}


def read_answers(
    column: pd.Series, classes: Collection[str], mapped: Mapping[str, str]
) -> tuple[pd.Series, list[str]]:
    """The answers with the user's `mapped` ones in place, quotes taken off any of `classes`, and
    one name for every way of not answering; and what to tell the user."""
    keys, given = set(map(name_key, classes)), {name_key(a): name for a, name in mapped.items()}
    answers = {answer: name_key(answer) for answer in column.unique()}
    new = {a: given[key] for a, key in answers.items() if key in given}
    strange = {a: key for a, key in answers.items() if key not in keys and a not in new}
    new |= {a: unquoted(a) for a in strange if name_key(unquoted(a)) in keys and unquoted(a)}
    changes = [
        f"{answer} \N{RIGHTWARDS ARROW} {name}" for answer, name in new.items() if answer != name
    ]
    new |= {answer: NO_ANSWER for answer, key in strange.items() if key in _NO_ANSWER_KEYS}
    note = f"These answers were read as classes: {listing(changes)}."
    notes = [note] if changes else []
    if unused := [answer for answer in mapped if name_key(answer) not in answers.values()]:
        notes.append(f"No answer is {listing(unused)}, so there was none to read as a class.")
    return _replaced(column, new), notes


def _replaced(column: pd.Series, new: Mapping[str, str]) -> pd.Series:
    return column.mask(column.isin(list(new)), column.map(new)) if new else column


def only_answered(*parts: Predictions | None) -> list[str]:
    """The names that are no case's true class and have no probability, and so may be groups."""
    present = [part for part in parts if part is not None]
    names = present[0].class_names
    doubtful = np.ones(len(names), bool)
    for part in present:
        doubtful[part.true] = False
        if part.probabilities is not None:
            doubtful[doubtful] = ~part.probabilities[:, doubtful].any(axis=0)
    is_answered = np.isin(np.arange(len(names)), np.concatenate([p.predicted for p in present]))
    return real_classes(names[index] for index in np.flatnonzero(doubtful & is_answered))


def group_names_among(names: Collection[str], tree: Hierarchy, root: str | None) -> dict[str, str]:
    """For those of `names` that are groups of the tree and not its classes, the answer's name."""
    missing = match_names(names, tree.classes).missing
    groups = groups_by_name(tree) if missing else {}
    found = {name: group_answer(name) for name in missing if name_key(name) in groups}
    return found | {name: NO_ANSWER for name in missing if name_key(name) == name_key(root or "")}
