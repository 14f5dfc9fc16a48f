"""Two models, or two decision rules, on the same cases."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError, listing
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.decisions.costs import Costs
from hierviz.metrics.glossary import GLOSSARY
from hierviz.metrics.intervals import Estimate, Labels, Measured, Patients, mean, patient_codes
from hierviz.metrics.metric import Graded, class_pairs
from hierviz.metrics.registry import METRICS, headline_scores
from hierviz.metrics.wording import difference_text, level_name
from hierviz.predictions.cases import Cases
from hierviz.predictions.classes import Indices, Predictions
from hierviz.wording import counted, percent

NO_CLEAR_DIFFERENCE = "no clear difference"


@dataclass(frozen=True, eq=False)
class Paired:
    """Row i of `first` and of `second` is the same case."""

    first: Predictions
    second: Predictions
    only_first: int = 0
    only_second: int = 0

    @property
    def fixed(self) -> NDArray[np.intp]:
        """The rows that the first got wrong and the second right."""
        return np.flatnonzero(~_right(self.first) & _right(self.second))

    @property
    def broken(self) -> NDArray[np.intp]:
        return np.flatnonzero(_right(self.first) & ~_right(self.second))

    @property
    def patients(self) -> Labels | None:
        known = self.second.groups if self.first.groups is None else self.first.groups
        return patient_codes(known)


@dataclass(frozen=True)
class Difference:
    key: str
    """The metric's glossary key."""
    title: str
    first: float
    second: float
    change: Estimate
    """Second minus first."""

    def verdict(self, labels: tuple[str, str]) -> str:
        if self.change.spans_zero:
            return NO_CLEAR_DIFFERENCE
        second_is_better = (self.change.value > 0) == (
            self.key in METRICS and METRICS[self.key].higher_is_better
        )
        return f"{labels[second_is_better]} is better"


def pair(first: Predictions, second: Predictions, hierarchy: Hierarchy) -> Paired:
    """Match cases by id, in the order of `first`. Refuses repeated ids and conflicting truths."""
    rows, other_rows = matching_rows(first, second)
    one, other = _take(first, rows), _take(second, other_rows)
    truth, other_truth = class_pairs(one, hierarchy)[0], class_pairs(other, hierarchy)[0]
    conflicts = np.flatnonzero(truth != other_truth)
    if len(conflicts):
        row = conflicts[0]
        raise InputError(
            f"The two disagree on the true class of {counted(len(conflicts), 'case')}: id "
            f"'{one.ids[row]}' is '{hierarchy.classes[truth[row]]}' in the first and "
            f"'{hierarchy.classes[other_truth[row]]}' in the second. Correct the labels, or give "
            "different cases different ids."
        )
    return Paired(one, other, len(first) - len(rows), len(second) - len(rows))


def matching_rows(first: Cases, second: Cases) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The rows of each that have the same ids, in the order of `first`."""
    first_ids, second_ids = _unique_ids(first, "first"), _unique_ids(second, "second")
    matches = second_ids.get_indexer(first_ids)
    rows = np.flatnonzero(matches >= 0)
    if len(rows) == 0:
        raise InputError(
            f"The two have no case in common: the first has ids like {listing(first_ids[:2])}, the "
            f"second like {listing(second_ids[:2])}. Give the same case the same id in both."
        )
    return rows, matches[rows]


def differences(
    paired: Paired, hierarchy: Hierarchy, *, normal: str | None = None, costs: Costs | None = None
) -> list[Difference]:
    """The headline metrics, each with a paired interval."""
    patients = Patients.numbered(paired.patients, len(paired.first))
    first, second = (
        headline_scores(Graded.of(each, hierarchy, normal=normal, costs=costs, patients=patients))
        for each in (paired.first, paired.second)
    )
    return [_difference(key, first[key], second[key]) for key in first if first[key].cases]


def level_differences(paired: Paired, hierarchy: Hierarchy) -> list[Difference]:
    """The share of cases in the wrong group, level by level."""
    true, one = class_pairs(paired.first, hierarchy)
    _, other = class_pairs(paired.second, hierarchy)
    patients, found = paired.patients, []
    for level, group_of in enumerate(hierarchy.group_index):
        wrong = [mean(group_of[answers] != group_of[true], patients) for answers in (one, other)]
        difference = _difference("error_per_level", *wrong)
        found.append(replace(difference, title=level_name(hierarchy, level)))
    return found


def difference_table(
    paired: Paired,
    hierarchy: Hierarchy,
    labels: tuple[str, str] = ("First", "Second"),
    *,
    normal: str | None = None,
    costs: Costs | None = None,
) -> pd.DataFrame:
    """The headline differences and those per level, as text."""
    labels = distinct_labels(labels)
    per_level = [
        replace(each, title=f"Wrong group at {each.title.lower()}")
        for each in level_differences(paired, hierarchy)[:-1]
    ]
    rows = []
    for each in differences(paired, hierarchy, normal=normal, costs=costs) + per_level:
        term = GLOSSARY[each.key]
        values = [percent(v) if term.is_share else f"{v:,.4f}" for v in (each.first, each.second)]
        change = difference_text(each.key, each.change)
        rows.append([each.title, *values, change, each.verdict(labels), term.explanation])
    return pd.DataFrame(rows, columns=["Metric", *labels, "Difference", "Verdict", "Meaning"])


def comparison_sentences(
    paired: Paired,
    hierarchy: Hierarchy,
    labels: tuple[str, str],
    *,
    normal: str | None = None,
    costs: Costs | None = None,
) -> list[str]:
    first, second = labels = distinct_labels(labels)
    sentences = [f"Both answered the same {counted(len(paired.first), 'case')}."]
    if paired.only_first or paired.only_second:
        sentences[0] += (
            f" Left out for want of a match: {paired.only_first:,} only in {first} and "
            f"{paired.only_second:,} only in {second}."
        )
    sentences += [
        f"{each.title}: {each.verdict(labels)}. From {first} to {second} it changes by "
        f"{difference_text(each.key, each.change)}."
        for each in differences(paired, hierarchy, normal=normal, costs=costs)
        if each.key != "wrong_findings"
    ]
    return [
        *sentences,
        f"{second} fixes {counted(len(paired.fixed), 'case')} that {first} gets wrong, and breaks "
        f"{len(paired.broken):,} that it gets right.",
    ]


def changed_cases(paired: Paired, hierarchy: Hierarchy, rows: Indices) -> pd.DataFrame:
    """Rows such as `paired.fixed`, the largest change in distance first; indexed by row."""
    true, one = (classes[rows] for classes in class_pairs(paired.first, hierarchy))
    other = class_pairs(paired.second, hierarchy)[1][rows]
    names = np.array(hierarchy.classes, dtype=object)
    change = hierarchy.distance(true, other) - hierarchy.distance(true, one)
    columns = {
        "id": paired.first.ids[rows],
        "true": names[true],
        "first_answer": names[one],
        "second_answer": names[other],
        "change_in_distance": change,
    }
    return pd.DataFrame(columns, index=rows).iloc[np.argsort(-np.abs(change), kind="stable")]


def _difference(key: str, first: Measured, second: Measured) -> Difference:
    change = (second - first).estimate
    return Difference(key, GLOSSARY[key].title, first.value, second.value, change)


def _unique_ids(predictions: Cases, which: str) -> pd.Index:
    ids = pd.Index(predictions.ids, dtype=object)
    if not ids.is_unique:
        raise InputError(
            f"The {which} predictions repeat the id {listing(ids[ids.duplicated()].unique(), 3)}, "
            "so its cases cannot be paired. Give every row its own id."
        )
    return ids


def _take(predictions: Predictions, rows: Indices) -> Predictions:
    """Spares copying the probabilities in the usual case, where nothing moves."""
    unmoved = np.array_equal(rows, np.arange(len(predictions)))
    return predictions if unmoved else predictions.subset(rows)


def _right(predictions: Predictions) -> NDArray[np.bool_]:
    return np.equal(predictions.true, predictions.predicted)


def distinct_labels(labels: tuple[str, str]) -> tuple[str, str]:
    first, second = labels
    return (f"{first} (1)", f"{second} (2)") if first == second else labels
