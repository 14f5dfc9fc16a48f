"""Which columns hold scores and which the truth, and which of them name the same finding."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import column_key
from hierviz.files.tables.numbers import MISSING, is_number
from hierviz.hierarchy.names import match_names, name_key
from hierviz.predictions.files.columns import (
    ROLES,
    Family,
    as_text,
    assign_roles,
    families,
    is_marker,
)
from hierviz.predictions.files.truth import (
    Lists,
    Presence,
    read_lists,
    read_presence,
    share_of_flags,
    unread_rows,
)
from hierviz.predictions.normal import NORMAL_KEYS

UNNAMED = "Finding"
_FRACTION = re.compile(r"0[.,][0-9]*[1-9][0-9]*|[0-9](\.[0-9]+)?e-[0-9]+")
_LIST_NAMES = ("finding", "findings", "tags", "truefindings", "pathologies", "pathology")
_SAMPLE_ROWS = 50


@dataclass(frozen=True, eq=False)
class Truth:
    """The findings whose truth a table gives."""

    table: pd.DataFrame
    columns: dict[str, str]
    """Each finding's column. With `lists`, all share one."""
    kind: str
    lists: Lists | None = None

    def presence(self, name: str) -> Presence:
        if self.lists is None:
            return read_presence(self.table[self.columns[name]])
        return self.lists.presence(name)

    @property
    def normal(self) -> str | None:
        return next((name for name in self.columns if name_key(name) in NORMAL_KEYS), None)


@dataclass(frozen=True, eq=False)
class Pairing:
    scores: Family
    """Every column that could be a score, and the finding that it names."""
    truth: Truth
    pairs: dict[str, str]
    """From a column of scores to its finding's name in the truth."""

    def finding(self, column: str) -> str:
        """A finding is called as its scores call it, unless they say only "score"."""
        names = (self.scores.columns[column], self.pairs[column])
        return next((name for name in names if not _is_generic(name)), UNNAMED)

    @property
    def unscored(self) -> list[str]:
        """The findings in the truth that have no score."""
        paired = {*self.pairs.values(), self.truth.normal}
        return [name for name in self.truth.columns if name not in paired]

    @property
    def unread(self) -> NDArray[np.bool_]:
        """The truth's rows that nobody has filled in."""
        truth = self.truth
        if truth.lists is not None:
            return truth.lists.unread
        # A column of 0 and 1 with no prefix and no partner may as well be a fact.
        doubtful = [truth.columns[name] for name in self.unscored if truth.kind == "bare"]
        sure = [column for column in truth.columns.values() if column not in doubtful]
        return unread_rows(truth.table, sure, doubtful)

    def chosen(self, pairs: Mapping[str, str]) -> "Pairing":
        """With the user's own pairs in place of those found by name."""
        if unknown := pairs.keys() - self.scores.columns.keys():
            offered = listing(self.scores.columns, 20)
            raise InputError(f"There are no scores {listing(unknown)}. Choose among {offered}.")
        if unknown := set(pairs.values()) - {*self.truth.columns, *self.pairs.values()}:
            offered = listing(self.truth.columns, 20)
            raise InputError(f"The truth has no {listing(unknown)}. Choose among {offered}.")
        return replace(self, pairs=dict(pairs))


def pair_findings(
    frame: pd.DataFrame, truth_frame: pd.DataFrame | None, roles: Mapping[str, str]
) -> Pairing:
    """The scores and the truth that name the most findings in common, which may be none."""
    taken = [column for role, column in roles.items() if role != "predicted"]
    free = [column for column in frame.columns if column not in taken]
    numeric = [column for column in free if _is_numeric(frame[column])]
    scores = [*families(free, "probability"), *families(free, "logit"), _bare(numeric)]
    names = [name for family in scores for name in family.columns.values()]
    are_separate = truth_frame is not None
    truths = list(
        _truths(frame, roles, names)
        if truth_frame is None
        else _truths(truth_frame, assign_roles(truth_frame), names)
    )
    options = [_by_name(family, truth, are_separate) for family in scores for truth in truths]
    best = max(options, key=lambda pairing: len(pairing.pairs))
    if best.pairs:
        return _with_unlisted(best, frame, are_separate)
    return _lone_score(frame, scores, truths, are_separate) or max(
        options, key=lambda pairing: _promise(pairing, frame)
    )


def fractions(frame: pd.DataFrame, columns: Sequence[str]) -> list[str]:
    """The columns that look like probabilities."""
    head = frame.iloc[:_SAMPLE_ROWS]
    return [c for c in columns if any(_FRACTION.fullmatch(str(v)) for v in head[c].tolist())]


def likely_scores(frame: pd.DataFrame, family: Family) -> list[str]:
    """Among unmarked numbers, only fractions are taken for scores: the rest may be ages."""
    columns = list(family.columns)
    if family.kind != "bare":
        return columns
    return list(dict.fromkeys([*fractions(frame, columns), *filter(is_marker, columns)]))


def _truths(table: pd.DataFrame, roles: Mapping[str, str], known: Sequence[str]) -> Iterator[Truth]:
    """Each way in which the table could give the truth, the likeliest first."""
    taken = [column for role, column in roles.items() if role != "true"]
    free = [column for column in table.columns if column not in taken]
    marked = [column for column in free if share_of_flags(table[column]) > 0.5]
    for column in free:
        is_named = column == roles.get("true") or column_key(column) in _LIST_NAMES
        if is_named and column not in marked:
            lists = read_lists(as_text(table[column]), known)
            yield Truth(table, dict.fromkeys(lists.names.values(), column), "lists", lists)
    for family in [*families(free, "truth"), _bare(marked)]:
        yield Truth(table, {name: column for column, name in family.columns.items()}, family.kind)


def _by_name(scores: Family, truth: Truth, are_separate: bool) -> Pairing:
    names = list(truth.columns)
    found = match_names(scores.columns.values(), names).positions
    pairs = {column: names[found[name]] for column, name in scores.columns.items() if name in found}
    if not are_separate:
        pairs = {column: name for column, name in pairs.items() if truth.columns[name] != column}
    return Pairing(scores, truth, pairs)


def _with_unlisted(pairing: Pairing, frame: pd.DataFrame, are_separate: bool) -> Pairing:
    """A scored finding that no case lists is absent from all, unless it could be misspelt."""
    is_sure = pairing.scores.is_explicit or (are_separate and not pairing.unscored)
    if pairing.truth.lists is None or not is_sure:
        return pairing
    likely = likely_scores(frame, pairing.scores)
    pairs = {
        column: pairing.pairs.get(column, name)
        for column, name in pairing.scores.columns.items()
        if column in pairing.pairs or column in likely
    }
    return replace(pairing, pairs=pairs)


def _lone_score(
    frame: pd.DataFrame, scores: Sequence[Family], truths: Sequence[Truth], are_separate: bool
) -> Pairing | None:
    """One score and one finding belong together, if either has no name of its own."""
    columns = {column for family in scores for column in likely_scores(frame, family)}
    if len(columns) != 1:
        return None
    (column,) = columns
    family = next(family for family in scores if column in family.columns)
    for truth in truths:
        names = [n for n, c in truth.columns.items() if are_separate or c != column]
        names = [name for name in names if name != truth.normal]
        # Beside a column called `label`, other columns of 0 and 1 are facts about the cases.
        names = [name for name in names if column_key(name) in ROLES["true"]] or names
        if len(names) == 1 and any(map(_is_generic, (*names, family.columns[column]))):
            return Pairing(family, truth, {column: names[0]})
    return None


def _promise(pairing: Pairing, frame: pd.DataFrame) -> int:
    """Where no name is shared, how many pairs the user could make."""
    return min(len(likely_scores(frame, pairing.scores)), len(pairing.truth.columns))


def _is_generic(name: str) -> bool:
    """Whether a name says which side it is on, as `y_true` and `score` do, and no more."""
    return is_marker(name) or column_key(name) in (*ROLES["true"], *ROLES["predicted"], "1")


def _is_numeric(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return True
    cells = [cell for cell in column.iloc[:_SAMPLE_ROWS].tolist() if cell.lower() not in MISSING]
    return not cells or bool(np.mean(list(map(is_number, cells))) >= 0.5)


def _bare(columns: Sequence[str]) -> Family:
    return Family("bare", {column: column for column in columns})
