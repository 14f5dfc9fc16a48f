"""Predictions from any model, as a table with a row per case."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.files.checksums import Checksum
from hierviz.files.tables.numbers import cell_error
from hierviz.files.tables.reading import read_table
from hierviz.hierarchy.formats.class_lists import ClassList
from hierviz.hierarchy.label_columns import Labels, unify_labels, whole_numbers
from hierviz.hierarchy.names import check_distinct, match_names, name_key, wordnet_id
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import NO_ANSWER, real_classes
from hierviz.predictions.classes import Floats, Indices, Predictions
from hierviz.predictions.files.columns import (
    Roles,
    assign_roles,
    case_fields,
    families,
    first_class_number,
    may_hold_scores,
    split_rows,
    with_text_columns,
)
from hierviz.predictions.files.counts import (
    count_column,
    one_row_a_case,
    require_distinct_rows,
    uncounted_notes,
)
from hierviz.predictions.files.group_answers import (
    group_names_among,
    only_answered,
    with_no_answers,
)
from hierviz.predictions.files.probabilities import ClassScores, read_class_scores
from hierviz.predictions.files.summary_lines import without_summary
from hierviz.predictions.findings import FindingScores, single_finding_predictions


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


def read_prediction_table(path: Path, sheet: str | None = None) -> pd.DataFrame:
    frame = read_table(path, header=True, numeric=may_hold_scores, sheet=sheet)
    if frame.empty:
        raise InputError(f"{path.name} has no rows below its header. Export it again.")
    return without_summary(frame, assign_roles(frame))


def predictions_from_table(
    frame: pd.DataFrame,
    folder: Path,
    *,
    roles: Roles | None = None,
    class_list: ClassList | None = None,
    known_classes: Sequence[str] = (),
) -> PredictionFile:
    """Interpret a table from `read_prediction_table`; its image paths start at `folder`.

    `roles` points at columns that are not recognised, `class_list` names class indices, and
    `known_classes` (a tree's) settle which spellings are one class and which columns are classes.
    """
    source = frame.attrs["source"]
    frame, assigned = _cases(frame, roles or {})
    class_list = class_list and class_list.spelled_as(known_classes)
    label_columns = _label_columns(frame, assigned)
    labels = unify_labels(label_columns, known_classes)
    assigned = _without_class_columns(assigned, roles or {}, labels.names, frame)
    free = [column for column in frame.columns if column not in assigned.values()]
    listed = [*class_list.names, *map(str, range(len(class_list.names) + 1))] if class_list else []
    scores = read_class_scores(frame, free, real_classes(labels.names), [*known_classes, *listed])
    scored = list(scores.columns.values())
    if "predicted" not in assigned and scores.probabilities is None:
        raise InputError(" ".join([_missing_column("predicted", frame), *scores.notes]))

    names, scored, first = _name_indices(labels, scored, class_list, known_classes, source)
    notes = _class_list_notes(class_list, first) + uncounted_notes(frame, assigned)
    if scored and not known_classes and not class_list:
        # Columns such as `p:a` and `p:A` prove that those are two classes.
        labels = unify_labels(label_columns, scored)
        names = labels.names
    class_names, positions = _all_classes(names, scored if scores.probabilities is not None else [])
    codes = [positions[column] for column in labels.codes]
    probabilities = _widened(scores, len(class_names))
    if probabilities is not None:
        notes += _disagreement(probabilities, codes, len(scored), frame)
        codes = [*codes, probabilities.argmax(axis=1)] if len(codes) == 1 else codes

    fields, id_warnings = case_fields(frame, assigned, scores.columns, folder)
    everything = Predictions(class_names, codes[0], codes[1], probabilities=probabilities, **fields)
    test, validation, split_notes = split_rows(frame, assigned.get("split"))
    found = (labels.warnings, scores.notes, notes, id_warnings, split_notes)
    return PredictionFile(
        everything if test is None or test.all() else everything.subset(test),
        None if validation is None else everything.subset(validation),
        (*frame.attrs.get("notes", ()), *(note for some in found for note in some)),
        first or 0,
        wordnet_ids=class_list.wordnet_ids if class_list else {},
    )


def prediction_table(predictions: Predictions) -> pd.DataFrame:
    """The table that `predictions_from_table` reads back."""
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


def _cases(frame: pd.DataFrame, chosen: Roles) -> tuple[pd.DataFrame, dict[str, str]]:
    """The table with a row for each case and no other, and the role of its columns."""
    assigned = _roles(frame, chosen)
    frame = without_summary(frame, assigned)
    if "count" not in chosen and (column := count_column(frame, assigned)):
        require_distinct_rows(frame, column)
        assigned["count"] = column
    if "count" in assigned:
        frame, assigned = one_row_a_case(frame, assigned)
    return with_text_columns(frame, assigned.values()), assigned


def _label_columns(frame: pd.DataFrame, assigned: Mapping[str, str]) -> list[pd.Series]:
    """The true classes, and the answers if there is a column of them."""
    true = _filled(frame[assigned["true"]])
    if "predicted" not in assigned:
        return [true]
    predicted = frame[assigned["predicted"]]
    if (predicted == "").all():
        _filled(predicted)  # A column that was never filled in is not a model that is never sure.
    return [true, with_no_answers(predicted, [*true.unique(), *_scored_names(frame)])]


def _scored_names(frame: pd.DataFrame) -> list[str]:
    marked = families(frame.columns, "probability") + families(frame.columns, "logit")
    return [*frame.columns, *(name for family in marked for name in family.columns.values())]


def _roles(frame: pd.DataFrame, chosen: Roles) -> dict[str, str]:
    assigned = assign_roles(frame, chosen)
    if "true" not in assigned:
        raise InputError(_missing_column("true", frame))
    if len(set(assigned.values())) < len(assigned):
        raise InputError("One column was chosen for two purposes. Choose another for one of them.")
    return assigned


def _missing_column(role: str, frame: pd.DataFrame) -> str:
    return (
        f"{frame.attrs['source']} has no column of {role} classes: its columns are "
        f"{listing(frame.columns, 12)}. Name one '{role}', or point at it on the Data page."
    )


def _filled(column: pd.Series) -> pd.Series:
    empty = (column == "").to_numpy()
    if empty.any():
        problem = f"needs a class ({empty.sum():,} in all). Fill it in, or remove the row."
        raise cell_error(column, int(empty.argmax()), problem)
    return column


def _without_class_columns(
    assigned: Mapping[str, str], chosen: Roles, labels: Sequence[str], frame: pd.DataFrame
) -> dict[str, str]:
    """A column `path` of fractions is the probability of a class called path, if there is one."""
    keys = {name_key(label) for label in labels}
    return {
        role: column
        for role, column in assigned.items()
        if role in (*chosen, "true", "predicted")
        or name_key(column) not in keys
        or not frame[column].astype(str).str.fullmatch(r"[01]?[.,]?[0-9]*(e-[0-9]+)?").all()
    }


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
        return ["The file names its classes, so the class list was not needed."]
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


def _widened(scores: ClassScores, class_count: int) -> Floats | None:
    """A class that has no column has probability 0."""
    values = scores.probabilities
    if values is None or values.shape[1] == class_count:
        return values
    return np.pad(values, ((0, 0), (0, class_count - values.shape[1])))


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
