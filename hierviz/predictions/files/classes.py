"""Predictions from any model, as a table with a row per case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.files.checksums import Checksum
from hierviz.files.tables.numbers import cell_error
from hierviz.files.tables.roles import ColumnRoles
from hierviz.hierarchy.formats.class_lists import ClassList
from hierviz.hierarchy.label_columns import Labels, unify_labels, whole_numbers
from hierviz.hierarchy.names import check_distinct, match_names, name_key, wordnet_id
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import NO_ANSWER, OTHER_CLASS, real_classes
from hierviz.predictions.classes import Floats, Indices, Predictions
from hierviz.predictions.files.answers import (
    group_names_among,
    only_answered,
    plain_labels,
    read_answers,
)
from hierviz.predictions.files.columns import (
    as_text,
    case_fields,
    family_of,
    first_class_number,
    split_rows,
    twin_columns,
)
from hierviz.predictions.files.counts import one_row_a_case, uncounted_notes
from hierviz.predictions.files.layout import Layout
from hierviz.predictions.files.probabilities import read_class_scores
from hierviz.predictions.files.truth import is_one_hot, read_presence
from hierviz.predictions.findings import FindingScores, single_finding_predictions
from hierviz.predictions.normal import NORMAL_KEYS
from hierviz.wording import counted

_YES_OR_NO = {"true": "1", "false": "0", "1": "1", "0": "0"}
_ENOUGH_TO_JUDGE = 10


@dataclass(frozen=True)
class PredictionFile:
    test: Predictions
    validation: Predictions | None = None
    warnings: tuple[str, ...] = ()
    first_index: int = 0
    """The number that the class list's first name was taken to have."""
    findings: FindingScores | None = None
    """Where the model scores each finding, `test` holds only the single-finding cases of these."""
    validation_findings: FindingScores | None = None
    sources: tuple[Checksum, ...] = ()
    """The files that it was read from."""
    wordnet_ids: Mapping[str, str] = field(default_factory=dict)
    """By class name, if the class list gave them."""
    listed: tuple[str, ...] = ()
    """Names that the user gave as classes, which are never off the list."""
    roles: tuple[ColumnRoles, ...] = ()
    """How each table was read."""

    @classmethod
    def of_findings(
        cls,
        scores: FindingScores,
        warnings: tuple[str, ...] = (),
        validation: FindingScores | None = None,
    ) -> "PredictionFile":
        test = single_finding_predictions(scores)
        held_out = None if validation is None else single_finding_predictions(validation)
        return cls(test, held_out, warnings, findings=scores, validation_findings=validation)

    @property
    def needed_classes(self) -> tuple[str, ...]:
        """What a tree must hold. A tree of findings need not place the normal class."""
        return self.test.class_names if self.findings is None else self.findings.findings

    @property
    def possible_groups(self) -> list[str]:
        """The answers that only a tree can tell from classes."""
        return [] if self.findings is not None else only_answered(self.test, self.validation)

    def named_by(self, tree: Hierarchy) -> "PredictionFile":
        """With the tree's name for each class that is a bare WordNet id."""
        bare = [name for name in self.test.class_names if name == wordnet_id(name)]
        places = match_names(bare, tree.classes).positions if self.findings is None else {}
        return self._renamed({name: tree.classes[place] for name, place in places.items()})

    def with_groups_of(self, tree: Hierarchy, root: str | None = None) -> "PredictionFile":
        """With the answers that are groups of this tree, or its root, marked as backing off."""
        groups = group_names_among(self.possible_groups, tree, root)
        if not groups:
            return self
        note = f"Answers that are groups of the tree count as backing off: {listing(groups)}."
        return replace(self._renamed(groups), warnings=(*self.warnings, note))

    def off_list(self, classes: Sequence[str]) -> list[str]:
        """The answers that are no true class, have no score, and are not among `classes`."""
        unknown = match_names(self.possible_groups, [*classes, *self.listed]).missing
        if classes:
            return unknown
        # With no list, only the true classes show what the classes are, and a few cases cannot.
        has_all = len(self.test) >= _ENOUGH_TO_JUDGE
        words = [name for name in unknown if not (whole_numbers([name]) or wordnet_id(name))]
        words = [name for name in words if name_key(name) not in NORMAL_KEYS]
        is_telling = len(np.unique(self.test.true)) > 1
        return [name for name in words if is_telling and (has_all or len(name.split()) > 2)]

    def with_off_list(self, names: Sequence[str]) -> "PredictionFile":
        """With these answers as one, which is wrong at every level."""
        if not names:
            return self
        is_off = np.isin(self.test.class_names, names)
        count, cases = int(is_off[self.test.predicted].sum()), len(self.test)
        remedy = 'To read one as a class, map it as you import, or add --answer "ANSWER=CLASS".'
        if 2 * count > cases >= _ENOUGH_TO_JUDGE:
            true = real_classes(np.array(self.test.class_names)[np.unique(self.test.true)].tolist())
            raise InputError(
                f"Most answers name no class: they are {listing(names, 3)}, and the true classes "
                f"{listing(true, 3)}. {remedy} If the model has more classes, list them all in "
                "--classes FILE or in the tree."
            )
        kept = (*np.array(self.test.class_names, object)[~is_off], OTHER_CLASS)
        new = np.where(is_off, len(kept) - 1, np.cumsum(~is_off) - 1)

        def merged(part: Predictions) -> Predictions:
            scores = part.probabilities
            scores = None if scores is None else np.pad(scores[:, ~is_off], ((0, 0), (0, 1)))
            true, predicted = new[part.true], new[part.predicted]
            return replace(
                part, class_names=kept, true=true, predicted=predicted, probabilities=scores
            )

        note = (
            f"Off the list of classes, and so wrong at every level as {OTHER_CLASS}: "
            f"{counted(count, 'answer')}, namely {listing(name[:60] for name in names)}. {remedy} "
            "If they are groups, give their tree; if classes that no case has, --classes FILE."
        )
        validation = self.validation and merged(self.validation)
        return replace(
            self, test=merged(self.test), validation=validation, warnings=(*self.warnings, note)
        )

    def _renamed(self, new: Mapping[str, str]) -> "PredictionFile":
        if not new:
            return self
        names = tuple(new.get(name, name) for name in self.test.class_names)
        return replace(
            self,
            test=replace(self.test, class_names=names),
            validation=self.validation and replace(self.validation, class_names=names),
        )


class ClassListNeeded(InputError):
    """The labels are indices, and nothing says for certain which class each one is."""

    def __init__(self, source: str, suggestion: Sequence[str]) -> None:
        super().__init__(
            f"{source} gives its classes as numbers, not names. Give the class list, one name a "
            "line in the model's own order, or its config.json (on the command line: "
            "--classes FILE)."
        )
        self.suggestion = tuple(suggestion)


def read_classes(
    layout: Layout,
    folder: Path,
    class_list: ClassList | None = None,
    known: Sequence[str] = (),
    mapped: Mapping[str, str] | None = None,
) -> PredictionFile:
    """One class a case. Image paths start at `folder`, and `class_list` names class numbers.

    `known`, a tree's classes, settle which spellings are one class. `mapped` has the class that
    the user reads in some answers.
    """
    frame, roles = layout.cases()
    notes = [*layout.notes, *uncounted_notes(frame, roles)]
    if roles.one("count"):
        frame, roles, note = one_row_a_case(frame, roles)
        notes.append(note)
    scored = list(layout.scores.columns.values()) if layout.scores else []
    probabilities, score_notes = (
        read_class_scores(frame, layout.scores) if layout.scores else (None, [])
    )
    if layout.answer is None and probabilities is None:
        raise InputError(" ".join(score_notes))
    listed = class_list.spelled_as(known or layout.labels) if class_list else None
    classes = [*known, *scored, *(listed.names if listed else ())]
    columns, label_notes = _label_columns(layout, frame, classes, mapped or {}, listed is None)
    labels = unify_labels(columns, known)
    names, scored, first = _name_indices(labels, scored, listed, known, roles.source)
    if scored and not known and not listed:
        # Columns such as `p:a` and `p:A` prove that those are two classes.
        labels = unify_labels(columns, scored)
        names = labels.names
    class_names, positions = _all_classes(names, scored if probabilities is not None else [])
    codes = [positions[column] for column in labels.codes]
    notes += [*label_notes, *labels.warnings, *score_notes, *_class_list_notes(listed, first)]
    if lists := [name for name in class_names if "|" in name]:
        notes.append(
            f"Lists such as {listing(lists, 1)} were each read as one class. To review each "
            "finding by itself, give a column of scores for each."
        )
    if probabilities is not None:
        if lacking := len(class_names) - len(scored):  # A class with no column has probability 0.
            probabilities = np.pad(probabilities, ((0, 0), (0, lacking)))
        notes += _disagreement(probabilities, codes, len(scored), frame)
        codes = [*codes, probabilities.argmax(axis=1)] if len(codes) == 1 else codes

    fields, id_warnings = case_fields(frame, roles, folder)
    everything = Predictions(class_names, codes[0], codes[1], probabilities=probabilities, **fields)
    test, validation, split_notes = split_rows(frame, roles.one("split"))
    return PredictionFile(
        everything if test is None or test.all() else everything.subset(test),
        None if validation is None else everything.subset(validation),
        (*notes, *id_warnings, *split_notes),
        first or 0,
        wordnet_ids=listed.wordnet_ids if listed else {},
        listed=(*(listed.names if listed else ()), *(mapped or {}).values()),
    )


def prediction_table(predictions: Predictions) -> pd.DataFrame:
    """The table that `read_classes` reads back."""
    names = np.array(predictions.class_names, dtype=object)
    columns = {
        "id": predictions.ids,
        "true": names[predictions.true],
        "predicted": names[predictions.predicted],
        "group": predictions.groups,
        "path": predictions.paths,
    }
    parts = [pd.DataFrame({name: cells for name, cells in columns.items() if cells is not None})]
    if predictions.probabilities is not None:
        parts.append(pd.DataFrame(predictions.probabilities, columns=[f"p:{n}" for n in names]))
    return pd.concat(parts, axis=1)


def _label_columns(
    layout: Layout,
    cases: pd.DataFrame,
    classes: Sequence[str],
    mapped: Mapping[str, str],
    may_name_numbers: bool,
) -> tuple[list[pd.Series], list[str]]:
    """The true classes, and the answers if there is a column of them; and notes."""
    truths, notes = layout.roles[-1].all("truth"), []
    table = cases if layout.join is None else layout.join.of_cases(layout.table)
    if len(truths) == 1:
        true = plain_labels(_filled(as_text(table[truths[0]])), classes)
    elif is_one_hot(table[truths]):
        names = np.array(list(family_of(truths, "truth").columns.values()), object)
        marks = np.array([read_presence(table[name]) for name in truths])
        true = pd.Series(names[marks.argmax(axis=0)], table.index, name=truths[0])
        notes.append(f"Each case has exactly one of {listing(truths, 3)}, which is its class.")
    else:
        raise InputError(
            f"With one class a case, each row must mark exactly one of {listing(truths)}. Choose "
            "one column as the truth, or give a score for each finding."
        )
    columns, classes = [true], [*classes, *true.unique()]
    if layout.answer:
        given = as_text(cases[layout.answer])
        if (given == "").all():
            _filled(given)  # A column that was never filled in is not a model that is never sure.
        answers, answer_notes = read_answers(plain_labels(given, classes), classes, mapped)
        columns.append(answers)
        notes += answer_notes
    spelled = [{name_key(label) for label in column.unique()} for column in columns]
    if (
        set.union(*spelled) <= _YES_OR_NO.keys()
        and len({each <= {"0", "1"} for each in spelled}) > 1
    ):
        return [column.map(lambda label: _YES_OR_NO[name_key(label)]) for column in columns], notes
    # Names that are at hand beat numbers, if they name every number.
    for name in twin_columns(layout.roles[-1], layout.table) if may_name_numbers else ():
        words = dict(zip(map(name_key, true), as_text(table[name]), strict=True))
        is_named = whole_numbers(words) and not whole_numbers(words.values())
        if is_named and layout.scores is None and all(each <= words.keys() for each in spelled):
            notes.append(f"The classes' numbers were given the names in '{name}'.")
            return [
                column.map(lambda label, w=words: w[name_key(label)]) for column in columns
            ], notes
    return columns, notes


def _filled(column: pd.Series) -> pd.Series:
    empty = (column == "").to_numpy()
    if empty.any():
        problem = f"needs a class ({empty.sum():,} in all). Fill it in, or remove the row."
        raise cell_error(column, int(empty.argmax()), problem)
    return column


def _name_indices(
    labels: Labels,
    scored: list[str],
    class_list: ClassList | None,
    known: Sequence[str],
    source: str,
) -> tuple[Sequence[str], list[str], int | None]:
    """The labels and the score columns' classes, with indices named; and the first index."""
    indices = _indices(labels)
    scored_indices = dict(zip(scored, whole_numbers(scored) or (), strict=False))
    used = [*indices.values(), *scored_indices.values()]
    if class_list is None:
        # Numbers are indices where the tree, or another column, names the classes without them.
        words = real_classes(name for name in labels.names if name not in indices)
        for names in [known] if known else [scored, words]:
            is_named = set(map(name_key, names)).issuperset(map(str, used))
            if not is_named and whole_numbers(names) is None:
                raise ClassListNeeded(source, () if scored_indices else scored)
        return labels.names, scored, None
    if not used:
        return labels.names, scored, None
    listed, first = class_list.names, class_list.first
    if first is None:
        first = first_class_number(used, len(listed))
    if min(used) < first or max(used) - first >= len(listed):
        raise InputError(
            f"{source} has class numbers {min(used)} to {max(used)}, but the class list has "
            f"{len(listed)} names, from number {first}. Give a name for every class of the model."
        )

    spelled = match_names(labels.names, listed).positions
    position = spelled | {text: n - first for text, n in (indices | scored_indices).items()}

    def named(texts: Sequence[str]) -> list[str]:
        return [listed[position[text]] if text in position else text for text in texts]

    return named(labels.names), named(scored), first


def _indices(labels: Labels) -> dict[str, int]:
    """The labels that are class indices: none, if any column mixes numbers with names."""
    numbers = [whole_numbers([name]) for name in labels.names]
    is_number = np.array([number is not None for number in numbers])
    is_word = ~is_number & np.array([name != NO_ANSWER for name in labels.names])
    if any(is_number[codes].any() and is_word[codes].any() for codes in labels.codes):
        return {}
    return {name: number[0] for name, number in zip(labels.names, numbers, strict=True) if number}


def _class_list_notes(class_list: ClassList | None, first: int | None) -> list[str]:
    if class_list is None:
        return []
    if first is None:
        return ["The file names its classes, so the class list gave no numbers their names."]
    names = class_list.names
    last = first + len(names) - 1
    return [
        f"Class {first} was read as '{names[0]}', and so on to {last}, '{names[-1]}'.",
        *class_list.notes,
    ]


def _all_classes(labels: Sequence[str], scored: Sequence[str]) -> tuple[tuple[str, ...], Indices]:
    """The scored classes in column order, then any others; and where each label is among them."""
    check_distinct(scored)
    exact = {name: position for position, name in enumerate(scored)}
    loose = {name_key(name): position for name, position in exact.items()}
    names = list(scored)
    for label in labels:
        if label not in exact:
            exact[label] = loose.get(name_key(label), len(names))
            if exact[label] == len(names):
                names.append(label)
    return tuple(names), np.array([exact[label] for label in labels])


def _disagreement(
    probabilities: Floats, codes: list[Indices], scored: int, frame: pd.DataFrame
) -> list[str]:
    if len(codes) == 1:
        return ["The file has no predicted class, so the most probable one was taken."]
    stated = probabilities[np.arange(len(probabilities)), codes[1]]
    may_back_off = (codes[1] >= scored) & ~np.isin(codes[1], codes[0])
    differs = (stated < probabilities.max(axis=1) - 1e-6) & ~may_back_off
    if not differs.any():
        return []
    return [
        f"In {differs.sum():,} of {len(differs):,} rows (first on line "
        f"{frame.index[differs.argmax()]}) the predicted class is not the most probable one. The "
        "predicted column is what is scored; check that the columns are named in the right order."
    ]
