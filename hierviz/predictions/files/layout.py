"""Which columns of a predictions file, and of its table of truth, have which role."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache

import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import column_key
from hierviz.files.tables.numbers import cell_error, numbers_and_text
from hierviz.files.tables.roles import (
    Choices,
    ColumnRoles,
    RolesNeeded,
    are_twins,
    flag_for,
    holds_fractions,
    may_hold_classes,
    sample,
)
from hierviz.hierarchy.names import finding_key, name_key
from hierviz.predictions.files.answers import plain_labels, unquoted
from hierviz.predictions.files.columns import (
    LABEL_NAMES,
    Family,
    as_text,
    box_columns,
    families,
    family_of,
    first_roles,
    is_marker,
    last_roles,
    row_counters,
)
from hierviz.predictions.files.joining import Join, join_rows
from hierviz.predictions.files.pairing import Pairing, likely_scores, pair_findings
from hierviz.predictions.files.probabilities import adds_up, find_family, has_independent_scores
from hierviz.predictions.files.summary_lines import without_summary
from hierviz.predictions.files.truth import is_one_hot, share_of_flags

_OF_CASES = ("id", "group", "path", "split", "text", "drop")
_OF_MODELS = ("answer", "confidence", "score")
_SAYS_ANSWER = re.compile("pred|answer|response|output|completion|guess", re.I)
# A column named after one model has no better claim than that of another, whose name is unknown.
_MAY_BE_ANSWER = re.compile(f"{_SAYS_ANSWER.pattern}|model|llm|gpt", re.I)
_SAYS_TRUTH = re.compile("true|truth|actual|gold|human|expected", re.I)
_ENOUGH_TO_JUDGE = 8
_BETTER_THAN_CHANCE = 0.2
_MOSTLY = 0.8
_ROUNDING = 0.005


class TruthNeeded(RolesNeeded):
    """No column holds the truth, so it may be in another file."""


class Layout:
    """The roles in a table of a model's output, and in a second table of the truth, if given.

    `known` are classes that a tree or a list names. `per_finding` settles tables that can be read
    both as one class a case and as a score for each finding. `pairs` gives each column of scores
    its finding, in place of those found by name. Every refusal is a `RolesNeeded`.
    """

    def __init__(
        self,
        tables: Sequence[pd.DataFrame],
        choices: Sequence[Choices],
        known: Sequence[str] = (),
        per_finding: bool | None = None,
        pairs: Mapping[str, str] | None = None,
    ) -> None:
        self.is_separate, self.choices = len(tables) > 1, choices
        takes = (
            [(*_OF_MODELS, *_OF_CASES), ("truth", *_OF_CASES)]
            if self.is_separate
            else [("truth", *_OF_MODELS, "count", *_OF_CASES)]
        )
        self.roles = list(map(ColumnRoles.chosen, tables, choices, takes))
        self.tables = list(map(without_summary, tables, self.roles))
        self.frame, self.table = self.tables[0], self.tables[-1]
        self.scores: Family | None = None
        """With one class a case, the score of each class."""
        self.labels: list[str] = []
        self.join: Join | None = None
        self._classes = cache(self._read_classes)
        try:
            self.roles = list(map(first_roles, self.roles, self.tables))
            self._find_sides(known, per_finding, pairs)
            self.join = self._joined() if self.is_separate else None
            self.roles = list(map(last_roles, self.roles, self.tables))
        except InputError as error:
            kind = TruthNeeded if isinstance(error, TruthNeeded) else RolesNeeded
            raise kind(str(error), *self.roles) from error

    @property
    def truth(self) -> str | None:
        return self.roles[-1].one("truth")

    @property
    def answer(self) -> str | None:
        return self.roles[0].one("answer")

    @property
    def notes(self) -> list[str]:
        """How the rows were matched, and what reading the files left out."""
        joined = [self.join.sentence] if self.join else []
        return [*joined, *(note for table in self.tables[::-1] for note in table.attrs["notes"])]

    def cases(self) -> tuple[pd.DataFrame, ColumnRoles]:
        """The model's rows that have a truth, with what else the truth's table says of them."""
        if self.join is None:
            return self.frame, self.roles[0]
        (ours, theirs), matched = self.roles, self.join.positions >= 0
        cases = self.frame if matched.all() else self.frame[matched]
        joined = self.join.columns[1:] if self.join.columns else ()
        known = set(map(column_key, [*cases, *joined, *theirs.all("truth", "drop")]))
        facts = self.table[[name for name in self.table if column_key(name) not in known]]
        cases = pd.concat([cases, self.join.of_cases(facts).set_axis(cases.index)], axis=1)
        cases.attrs = self.frame.attrs
        for role in _OF_CASES[:-1]:
            if theirs.one(role) in cases and not ours.is_chosen(role):
                is_open = theirs.is_chosen(role) or not ours.one(role)
                ours = ours.given(role, theirs.one(role)) if is_open else ours
        return cases, replace(ours, columns=tuple(cases))

    def _give(self, role: str, *columns: str | None) -> None:
        side = -1 if role == "truth" else 0
        self.roles[side] = self.roles[side].given(role, *columns)

    def _find_sides(
        self, known: Sequence[str], per_finding: bool | None, pairs: Mapping[str, str] | None
    ) -> None:
        """Find the truth and the answers, and set `per_finding` and `pairing`."""
        is_named = self.truth is not None
        for name in self.roles[-1].all("truth") + self.roles[0].all("answer"):
            self._require_classes(name)
        self.roles[-1] = self.roles[-1].proposed(self.table, "truth", names=LABEL_NAMES)
        is_open = "answer" not in self.roles[0].by_role and not self.roles[0].is_chosen("score")
        self._pair(self.answer is None or bool(per_finding))
        is_forced = bool(per_finding and (self.found.pairs or pairs))
        if is_open and not is_forced:
            self._find_answer(is_named or column_key(self.truth or "") == "target")
        if not (is_named or is_forced) and (self.answer or not self.found.pairs):
            self._find_truth()
            self._pair(self.answer is None)
        self.per_finding = is_forced or (
            self.answer is None and per_finding is not False and self._scores_findings()
        )
        self.pairing = self.found if pairs is None else replace(self.found, pairs=dict(pairs))
        self._find_scores(known, may_score_findings=per_finding is not False, is_named=is_named)

    def _find_scores(self, known: Sequence[str], may_score_findings: bool, is_named: bool) -> None:
        """Give the scores, and the columns of truth that go with them, their roles."""
        truth, every = self.found.truth, self.found.pairs | self.pairing.pairs
        if not (self.truth or every or truth.kind == "truth" or self.is_separate):
            raise TruthNeeded(self._missing("truth", "true classes or findings"))
        # A column of 0 and 1 with no prefix and no partner may as well be a fact, such as `smoker`.
        paired = {*every.values(), truth.normal}
        named = (c for name, c in truth.columns.items() if truth.kind != "bare" or name in paired)
        columns, likely = list(dict.fromkeys(named)), likely_scores(self.frame, self.found.scores)
        if not self.per_finding:
            self._give(
                "truth", *(columns if every and not self.answer else self.roles[-1].all("truth"))
            )
            self.scores = self._class_scores(known)
            self.per_finding = (
                may_score_findings and bool(likely) and not (self.answer or self.scores)
            )
        if self.per_finding:
            self._give("truth", *columns)
            self._give("score", *dict.fromkeys([*every, *likely]))
        elif self.truth is None:
            raise TruthNeeded(self._missing("truth", "true classes"))
        elif self.answer is None and self.scores is None:
            missing = self._missing("answer", "predicted classes")
            if is_named or self.is_separate:
                raise InputError(missing)
            raise TruthNeeded(
                f"{missing} If '{self.truth}' holds them, give the truth as a second file "
                "(--truth FILE)."
            )
        else:
            self._give("score", *(self.scores.columns if self.scores else ()))

    def _pair(self, is_needed: bool) -> None:
        self.found: Pairing = pair_findings(self.tables, self.roles, is_needed)

    def _require_classes(self, name: str) -> None:
        role = "truth" if name in self.roles[-1].all("truth") else "answer"
        if not may_hold_classes((self.table if role == "truth" else self.frame)[name]):
            raise InputError(
                f"'{name}' holds fractions, so it is no {role}. If they are a model's scores, "
                f"choose {flag_for('score', name)}. If they are classes, write them as words."
            )

    def _missing(self, role: str, what: str) -> str:
        table = self.table if role == "truth" else self.frame
        is_lacking = role == "truth" and not self.is_separate
        return (
            f"{table.attrs['source']} has no column of {what}: its columns are "
            f"{listing(table.columns, 12)}. Choose one with --column {role}=NAME"
            + (", or give the truth as a second file (--truth FILE)." if is_lacking else ".")
        )

    def _read_classes(self, side: int, name: str) -> tuple[list[str], set[str]]:
        """The first cells of a column and all its values, as classes; none if they are scores."""
        if not may_hold_classes(column := self.tables[side][name]):
            return [], set()
        cells = as_text(column)
        cells = plain_labels(cells if cells.nunique() <= 10_000 else cells.iloc[:200])
        keys = {cell: name_key(unquoted(cell)) for cell in cells.unique()}
        return [keys[cell] for cell in sample(cells)], set(keys.values()) - {""}

    def _are_alike(self, answer: str, truth: str) -> bool:
        """Whether two columns hold the same classes, for the most part."""
        both = self._classes(0, answer), self._classes(-1, truth)
        return (self.is_separate or answer != truth) and all(
            cells and 2 * sum(cell in values for cell in cells) >= len(cells)
            for (cells, _), (_, values) in (both, both[::-1])
        )

    def _find_answer(self, truth_is_named: bool) -> None:
        """Where no name says so, the answers are the column that holds the truth's classes."""
        ours, truth, found = self.roles[0], self.truth, self.found
        paired = {c: found.truth.columns.get(name, "") for c, name in found.pairs.items()}
        if len(paired) == 1 and not found.scores.is_explicit:
            ((column, true),) = paired.items()
            if (
                true
                and self._are_alike(column, true)
                and (
                    share_of_flags(self.table[true]) < 1
                    or self._classes(0, column)[1] <= self._classes(-1, true)[1]
                )
            ):
                self._give("answer", column)  # They are the truth's classes, and no ratings.
                return self._give("truth", true)
        truths = [truth] if truth and (truth_is_named or not self.is_separate) else []
        truths = truths or [*filter(None, paired.values())] or [truth or "", *self.roles[-1].free]
        free = [c for c in ours.free if c not in paired and self._classes(0, c)[0]]
        named = [c for c in free if _MAY_BE_ANSWER.search(c) or column_key(c) in LABEL_NAMES]
        free = [c for c in free if c in named or not self.frame[c].is_unique]
        alike = [c for c in free if any(t and self._are_alike(c, t) for t in dict.fromkeys(truths))]
        if truth and not (truth_is_named or self.is_separate):
            is_open = not any(map(_MAY_BE_ANSWER.search, alike))
            fit = self._confidence_fit(truth) if is_open else 0
            # PyCaret's answer is `Label`. YOLO's is `class`, and its users' truth is `label`.
            is_clear = truth == "Label" or "class" not in map(column_key, alike)
            if fit == 1 and is_clear and len(self.frame) >= _ENOUGH_TO_JUDGE:
                self._give("answer", truth)
                return self._give("truth")
            if alike and (fit > _MOSTLY or (self._follows_scores(truth) if paired else is_open)):
                cause = (
                    f"In {ours.source}, '{truth}' could be the truth or the model's answer, since "
                    f"the same classes are in {listing(alike, 3)}."
                )
                raise ours.ask_whether(cause, truth, "truth", "answer")
        fractions = [c for c in ours.free if holds_fractions(self.frame[c])]
        if paired or (fractions and self.is_separate):
            alike = [
                c for c in alike if (c in named and not paired) or self._confidence_fit(c) == 1
            ]
        elif self.is_separate:  # They may be numbers, where the truth has names.
            alike = alike or named or (free if len(free) == 1 else [])
        # Beside a table of the truth, a column `label` may only be a copy of that.
        likely = [] if self.is_separate else [c for c in named if column_key(c) in LABEL_NAMES]
        candidates = _narrowed(
            alike, _SAYS_ANSWER.search, likely.__contains__, lambda c: not _SAYS_TRUTH.search(c)
        )
        if len(candidates) > 1 or any(
            truth and c not in named and not self._agree(c, truth) for c in candidates
        ):
            raise ours.ask(
                "answer", candidates, f"In {ours.source}, no name says which column is the answer."
            )
        return self._give("answer", *candidates)

    def _score_values(self) -> pd.DataFrame:
        """The first rows of the likely scores, by the name of their class."""
        family = self.found.scores
        columns = likely_scores(self.frame, family)
        head = self.frame.iloc[:200]
        return pd.DataFrame({family.columns[c]: numbers_and_text(head[c])[0] for c in columns})

    def _confidence_fit(self, column: str) -> float:
        """In what share of the rows the only score reaches an even share, as an answer's must."""
        ours, frame = self.roles[0], self.frame
        scores = [name for name in ours.free if not may_hold_classes(frame[name])]
        scores = _narrowed(scores, is_marker, lambda name: re.search("score|conf|prob", name, re.I))
        if ours.one("confidence") or len(scores) != 1:
            return float(bool(ours.one("confidence")))
        values = pd.Series(numbers_and_text(frame[scores[0]])[0]).dropna()
        values /= 100 if values.min() > 1 and is_marker(scores[0]) else 1
        even = 1 / max(len(self._classes(0, column)[1]), 2)
        return float((values >= even - _ROUNDING).mean()) if values.max() <= 1 else 0.0

    def _follows_scores(self, column: str) -> bool:
        """Whether the scores give this column in every row, as they do an answer."""
        scores, cells = self._score_values().fillna(0), self._classes(0, column)[0]
        if len(cells) != len(scores) or len(cells) < 2 * _ENOUGH_TO_JUDGE:
            return False
        best = scores.idxmax(axis=1) if scores.shape[1] > 1 else scores.iloc[:, 0] >= 0.5
        return are_twins(best.astype(str), pd.Series(cells))

    def _find_truth(self) -> None:
        """The column that holds the answers' classes, or those that the scores are named for."""
        theirs, answer, guess = self.roles[-1], self.answer, self.truth
        free = [name for name in (guess, *theirs.free) if name and self._classes(-1, name)[0]]
        if answer:
            names = self._classes(0, answer)[1]
            alike = [name for name in free if self._are_alike(answer, name)]
        else:
            names = {
                name_key(n)
                for f in families(self.roles[0].free, "probability")
                for n in f.columns.values()
            }
            names |= {name_key(c) for c in self.roles[0].free if holds_fractions(self.frame[c])}
            alike = [name for name in free if self._classes(-1, name)[1] <= names]
            alike = [name for name in alike if self.is_separate or not self._follows_scores(name)]
        alike = _narrowed(
            alike,
            lambda name: self.is_separate and name == answer,
            lambda name: name == guess,
            _SAYS_TRUTH.search,
            lambda name: self._classes(-1, name)[1] == names,
        )
        if len(alike) == 1 and (alike[0] in (guess, answer) or self._is_truth(alike[0], guess)):
            self._give("truth", *alike)
        elif alike:
            cause = f"In {theirs.source}, no name says which column is the truth."
            raise theirs.ask("truth", [*alike, *filter(None, [guess])], cause)
        elif answer and not guess:
            flags = [name for name in free if share_of_flags(self.table[name]) == 1]
            named = [
                c
                for c, name in family_of(flags, "truth").columns.items()
                if name_key(name) in names
            ]
            columns = next(
                (each for each in (flags, named) if named and is_one_hot(self.table[each])), []
            )
            self._give("truth", *(columns or [name for name in free if name == answer]))

    def _is_truth(self, name: str, guess: str | None) -> bool:
        if guess is not None:
            return are_twins(as_text(self.table[guess]), as_text(self.table[name]))
        return bool(
            self.answer is None or _SAYS_TRUTH.search(name) or self._agree(self.answer, name)
        )

    def _agree(self, answer: str, truth: str) -> bool:
        """A feature may hold 0 and 1 too, but agrees with either no better than by chance."""
        if self.is_separate:
            return True
        given, true = (pd.Series(self._classes(0, each)[0]) for each in (answer, truth))
        chance = (given.value_counts(normalize=True) * true.value_counts(normalize=True)).sum()
        return bool(given.eq(true).mean() - chance > _BETTER_THAN_CHANCE * (1 - chance))

    def _scores_findings(self) -> bool:
        """Whether the scores stand each for itself, and are no distribution over classes."""
        found, lists = self.found, self.found.truth.lists
        scores = Family(found.scores.kind, {c: c for c in likely_scores(self.frame, found.scores)})
        if found.pairs and lists is None:
            truths = self.table[[found.truth.columns[name] for name in found.pairs.values()]]
            return not (len(truths) > 2 and is_one_hot(truths) and adds_up(self.frame, scores))
        if self.truth is None or lists is None:
            return self.truth is None
        scored, labels = (
            set(map(finding_key, found.pairs.values())),
            as_text(self.table[self.truth]),
        )
        if labels.str.contains("|", regex=False).any() or len(scored) == len(scores.columns) == 1:
            return True
        if any(len(cell & scored) > 1 for cell in lists.cells):
            return True
        if self.is_separate and scored:
            has_others = scores.kind == "logit" and not scored >= lists.names.keys()
            return has_others or not adds_up(self.frame, scores)
        return has_independent_scores(self.frame, self.roles[0].free, labels.unique().tolist())

    def _class_scores(self, known: Sequence[str]) -> Family | None:
        ours, truths = self.roles[0], self.roles[-1].all("truth")
        if ours.is_chosen("score"):
            return (
                family_of(ours.all("score"), "probability", "logit") if ours.one("score") else None
            )
        columns = [self.frame[name] for name in ours.all("answer")]
        columns += [self.table[truths[0]]] if len(truths) == 1 else []
        labels = {each for column in columns for each in plain_labels(as_text(column)).unique()}
        labels |= set(family_of(truths, "truth").columns.values() if len(truths) > 1 else ())
        self.labels = sorted(labels - {""})
        return find_family(self.frame, ours.free, self.labels, known)

    def _joined(self) -> Join:
        """Match the tables' rows, and make the columns that match the ids."""
        facts = []
        for table, roles in zip(self.tables, self.roles, strict=True):
            usable = {*roles.free, *roles.all(*_OF_CASES[:-1]), *row_counters(table)}
            usable -= {*roles.all("truth", *_OF_MODELS), *roles.all("other")}
            facts.append(table[[name for name in table if name in usable]])
        on = [roles.one("id") if roles.is_chosen("id") else None for roles in self.roles]
        join = join_rows(facts[0], facts[1], on)
        for side, name in enumerate(join.columns or ()):
            if side or self.frame[name].is_unique:
                unused = [each for each in self.roles[side].all("drop") if each != name]
                self.roles[side] = self.roles[side].given("id", name).given("drop", *unused)
        has_boxes = bool(box_columns(self.table))
        if join.columns and not (self.per_finding and (has_boxes or self.found.truth.lists)):
            truths = self.table[self.roles[-1].all("truth")].astype(str).to_numpy()
            if (differs := (truths != truths[join.firsts]).any(axis=1)).any():
                problem = "is there twice, each time with another truth. Keep one row per case."
                raise cell_error(self.table[join.columns[1]], int(differs.argmax()), problem)
        return join


def _narrowed(names: list[str], *preferences: Callable[[str], object]) -> list[str]:
    """Each preference in turn keeps the names that it holds for, unless that leaves none."""
    for prefers in preferences:
        names = list(filter(prefers, names)) or names
    return names
