"""Which columns hold scores and which the truth, and which of them name the same finding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.files.tables.columns import column_key
from hierviz.files.tables.numbers import MISSING, is_number
from hierviz.files.tables.roles import ROLES, ColumnRoles, holds_fractions
from hierviz.hierarchy.names import match_names, name_key
from hierviz.predictions.files.columns import (
    ANY_TRUTH_NAMES,
    Family,
    as_text,
    families,
    family_of,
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
        if names[0].isdecimal() and len(self.scores.columns) > 1:
            return f"{UNNAMED} {names[0]}"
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


def pair_findings(
    tables: Sequence[pd.DataFrame], roles: Sequence[ColumnRoles], is_needed: bool = True
) -> Pairing:
    """The scores of the first table and the truth of the last that name the most findings alike."""
    frame, free, are_separate = tables[0], roles[0].free, len(tables) > 1
    if not is_needed:
        return Pairing(family_of([]), Truth(tables[-1], {}, "bare"), {})
    if roles[0].is_chosen("score"):
        family = family_of(roles[0].all("score"), "probability", "logit")
        scores = [replace(family, kind="logit" if family.kind == "logit" else "probability")]
    else:
        numeric = [column for column in free if _is_numeric(frame[column])]
        scores = [*families(numeric, "probability"), *families(free, "logit"), family_of(numeric)]
    names = [name for family in scores for name in family.columns.values()]
    truths = list(_truths(tables[-1], roles[-1], names))
    options = [_by_name(family, truth, are_separate) for family in scores for truth in truths]
    best = max(options, key=lambda pairing: len(pairing.pairs))
    if best.pairs:
        return _with_unlisted(best, frame, are_separate)
    is_chosen = roles[0].is_chosen("score") or roles[-1].is_chosen("truth")
    return _lone_score(frame, scores, truths, are_separate, is_chosen) or max(
        options, key=lambda pairing: _promise(pairing, frame)
    )


def likely_scores(frame: pd.DataFrame, family: Family) -> list[str]:
    """Among unmarked numbers, only fractions are taken for scores: the rest may be ages."""
    is_bare = family.kind == "bare"
    return [c for c in family.columns if not is_bare or is_marker(c) or holds_fractions(frame[c])]


def _truths(table: pd.DataFrame, roles: ColumnRoles, known: Sequence[str]) -> Iterator[Truth]:
    """Each way in which the table could give the truth, the likeliest first."""
    named, is_chosen = roles.all("truth"), roles.is_chosen("truth")
    free = named if is_chosen else [c for c in table if c in named or c in roles.free]
    marked = [column for column in free if share_of_flags(table[column]) > 0.5]
    for column in free:
        if (column in named or column_key(column) in _LIST_NAMES) and column not in marked:
            lists = read_lists(as_text(table[column]), known)
            yield Truth(table, dict.fromkeys(lists.names.values(), column), "lists", lists)
    for family in [*families(marked, "truth"), family_of(marked)]:
        columns = {name: column for column, name in family.columns.items()}
        yield Truth(table, columns, "truth" if is_chosen else family.kind)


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
    frame: pd.DataFrame,
    scores: Sequence[Family],
    truths: Sequence[Truth],
    are_separate: bool,
    is_chosen: bool,
) -> Pairing | None:
    """One score and one finding belong together, if chosen or if either has no name of its own."""
    columns = {column for family in scores for column in likely_scores(frame, family)}
    if len(columns) != 1:
        return None
    (column,) = columns
    family = next(family for family in scores if column in family.columns)
    for truth in truths:
        names = [n for n, c in truth.columns.items() if are_separate or c != column]
        names = [name for name in names if name != truth.normal]
        # Beside a column called `label`, other columns of 0 and 1 are facts about the cases.
        names = [name for name in names if column_key(name) in ANY_TRUTH_NAMES] or names
        if len(names) == 1 and (
            is_chosen or any(map(_is_generic, (*names, family.columns[column])))
        ):
            return Pairing(family, truth, {column: names[0]})
    return None


def _promise(pairing: Pairing, frame: pd.DataFrame) -> int:
    """Where no name is shared, how many pairs the user could make."""
    return min(len(likely_scores(frame, pairing.scores)), len(pairing.truth.columns))


def _is_generic(name: str) -> bool:
    """Whether a name says which side it is on, as `y_true` and `score` do, and no more."""
    return is_marker(name) or column_key(name) in (*ANY_TRUTH_NAMES, *ROLES["answer"].names, "1")


def _is_numeric(column: pd.Series) -> bool:
    if pd.api.types.is_numeric_dtype(column):
        return True
    cells = [cell for cell in column.iloc[:_SAMPLE_ROWS].tolist() if cell.lower() not in MISSING]
    return not cells or bool(np.mean(list(map(is_number, cells))) >= 0.5)
