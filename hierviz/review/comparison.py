"""Two reviews on one tree, compared on the cases that they share."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.hierarchy.names import match_names
from hierviz.metrics.comparison import (
    NO_CLEAR_DIFFERENCE,
    Difference,
    Rankings,
    auc_differences,
    difference_table,
    differences,
    level_differences,
    mean_auc_difference,
    metric_difference_table,
    sensitivity_differences,
)
from hierviz.metrics.metric import Graded
from hierviz.metrics.ranking import known_cells, rank_findings
from hierviz.metrics.wording import tree_text
from hierviz.predictions.classes import Indices, Predictions
from hierviz.predictions.findings import PRESENT, FindingScores
from hierviz.review.classes import ClassReview
from hierviz.review.findings import FindingReview
from hierviz.review.matching import Matched, Side, match, on_same_data, shares_cases
from hierviz.review.opening import answered_classes, load_answers
from hierviz.review.retraining import on_latest_labels
from hierviz.review.review import Review
from hierviz.wording import counted
from hierviz.workspace.models.results import Result
from hierviz.workspace.models.runs import Run

USUAL_SPECIFICITY = 0.9
_MOST_NAMED = 5


class Panel(NamedTuple):
    """Some differences, to plot and to tabulate."""

    name: str
    plotted: list[Difference]
    axis_title: str
    caption: str
    table: pd.DataFrame


Changes = dict[str, dict[int, str]]
"""For "fixed" and "broken": rows of the reviewed model, each with what the baseline said."""


@dataclass(frozen=True, eq=False)
class Comparison(ABC):
    """Differences are `reviewed` minus `baseline`. Make one with `compare`."""

    baseline: Review
    reviewed: Review
    labels: tuple[str, str]

    @property
    @abstractmethod
    def sentences(self) -> list[str]: ...

    @property
    def notes(self) -> list[str]:
        """What was left out, unless the sentences say so."""
        return []

    @property
    @abstractmethod
    def panels(self) -> list[Panel]: ...

    @abstractmethod
    def changes(self, finding: str = "") -> Changes:
        """The cases that only one of the two gets right. Scores per finding need a `finding`."""


def compare(
    baseline: Review,
    reviewed: Review,
    labels: tuple[str, str] = ("First", "Second"),
    specificity: float = USUAL_SPECIFICITY,
) -> Comparison:
    """Per finding if both score findings, else by class. Refuses cases that cannot be matched.

    Two runs on one data set are both scored on its later labels.
    """
    if labels[0] == labels[1]:
        labels = f"{labels[0]} (1)", f"{labels[1]} (2)"
    if isinstance(baseline, FindingReview) and isinstance(reviewed, FindingReview):
        scored = zip(labels, (baseline, reviewed), strict=True)
        sides = [Side(label, each.cases, each.result.run) for label, each in scored]
        return FindingComparison(baseline, reviewed, labels, match(sides, strict=True), specificity)
    one, other = on_latest_labels([baseline.as_classes(), reviewed.as_classes()])
    answered = zip(labels, (one, other), strict=True)
    answers = [Side(label, each.answers, each.result.run) for label, each in answered]
    return ClassComparison(one, other, labels, match(answers, strict=True))


@dataclass(frozen=True, eq=False)
class ClassComparison(Comparison):
    """By the normal class and the costs of `reviewed`."""

    baseline: ClassReview
    reviewed: ClassReview
    matched: Matched[Predictions]

    @cached_property
    def graded(self) -> list[Graded]:
        """With no normal class if either model cannot answer it."""
        own = self.reviewed
        normal = own.normal if self.baseline.normal == self.baseline.settings.normal else None
        return [
            Graded.of(each, own.tree, normal=normal, costs=own.costs) for each in self.matched.cases
        ]

    @cached_property
    def sentences(self) -> list[str]:
        first, second = self.labels
        lead = f"Both answered the same {counted(len(self.matched), 'case')}."
        if any(spare := self.matched.spare):
            lead += (
                f" Left out for want of a match: {spare[0]:,} only in {first} and "
                f"{spare[1]:,} only in {second}."
            )
        verdicts = [
            f"{each.title}: {each.verdict(self.labels)}. From {first} to {second} it changes by "
            f"{each.change_text}."
            for each in differences(*self.graded)
            if each.key != "wrong_findings"
        ]
        fixed, broken = map(len, self._changed.values())
        changed = (
            f"{second} fixes {counted(fixed, 'case')} that {first} gets wrong, and breaks "
            f"{broken:,} that it gets right."
        )
        unmeasured = [
            f"Missed findings cannot be compared: {label} cannot answer '{each.settings.normal}'."
            for each, label in zip((self.baseline, self.reviewed), self.labels, strict=True)
            if each.normal != each.settings.normal
        ]
        return [lead, *verdicts, changed, *unmeasured]

    @cached_property
    def panels(self) -> list[Panel]:
        tree, (first, second) = self.reviewed.tree, self.graded
        title = f"Change in cases in the wrong group, in points, on the {tree_text(tree)}"
        caption = (
            "Grey intervals span zero: no clear difference. They allow for the choice of test "
            "cases, not for the luck of one training run."
        )
        table = metric_difference_table(first, second, self.labels)
        return [Panel("differences", level_differences(first, second), title, caption, table)]

    def changes(self, finding: str = "") -> Changes:
        """The largest change in distance comes first."""
        tree, (first, second) = self.reviewed.tree, self.graded
        changes, size = {}, np.abs(second.distances - first.distances)
        for kind, at in self._changed.items():
            order = at[np.argsort(-size[at], kind="stable")]
            said = [f"{self.labels[0]} said {tree.classes[n]}" for n in first.predicted[order]]
            changes[kind] = dict(zip(self.matched.rows[1][order].tolist(), said, strict=True))
        return changes

    @cached_property
    def _changed(self) -> dict[str, Indices]:
        was, now = (each.right for each in self.graded)
        return {"fixed": np.flatnonzero(~was & now), "broken": np.flatnonzero(was & ~now)}


@dataclass(frozen=True, eq=False)
class FindingComparison(Comparison):
    """Each finding uses the cases that both models can be judged on."""

    baseline: FindingReview
    reviewed: FindingReview
    matched: Matched[FindingScores]
    specificity: float

    @cached_property
    def rankings(self) -> tuple[Rankings, Rankings]:
        first, second = map(rank_findings, self.matched.cases)
        return first, second

    @cached_property
    def sentences(self) -> list[str]:
        first, second = self.labels
        overall = mean_auc_difference(*self.rankings)
        lead = f"Both scored the same {counted(len(self.matched), 'case')}."
        if not np.isnan(overall.change.value):
            lead += (
                f" The mean AUC goes from {overall.first.value:.3f} for {first} to "
                f"{overall.second.value:.3f} for {second}, a change of {overall.change_text}."
            )
        return [lead, *(self._winners(*each) for each in self._measures.items())]

    @property
    def notes(self) -> list[str]:
        names, notes = match_names(self.baseline.classes, self.reviewed.classes), []
        sides = zip(self.labels, self.matched.spare, (names.missing, names.unused), strict=True)
        for label, spare, findings in sides:
            if spare:
                notes.append(f"Left out: {counted(spare, 'case')} that only {label} has.")
            if findings:
                notes.append(f"Not compared, as only {label} scores them: {listing(findings, 20)}.")
        return notes

    @cached_property
    def panels(self) -> list[Panel]:
        caption = (
            "Grey is no clear difference. Each finding is judged on its own, so about one in "
            "twenty will seem to differ by chance."
        )
        return [
            Panel(
                f"{measure.split()[0].lower()}-differences",
                found,
                f"Change in {measure}, in points",
                caption,
                difference_table(found, self.labels, "Finding"),
            )
            for measure, found in self._measures.items()
        ]

    @cached_property
    def findings(self) -> dict[str, str]:
        """The baseline's name for each shared finding, by the reviewed model's."""
        shared = match_names(self.matched.cases[0].findings, self.reviewed.classes).positions
        return {
            self.reviewed.classes[shared[name]]: name
            for name in sorted(shared, key=shared.__getitem__)
        }

    def changes(self, finding: str = "") -> Changes:
        """Each model is at its own thresholds. The cases that have the finding come first."""
        cases, (theirs, ours) = self.matched.cases[0], self.matched.rows
        name, before, after = self.findings[finding], self.baseline, self.reviewed
        was = before.assessment.reports.reported[theirs, before.classes.index(name)]
        now = after.assessment.reports.reported[ours, after.classes.index(finding)]
        column = cases.findings.index(name)
        true = cases.truth[:, column] == PRESENT
        order = np.argsort(~true, kind="stable")
        changed = order[(known_cells(cases)[:, column] & (was != now))[order]]
        changes: Changes = {"fixed": {}, "broken": {}}
        for at in changed.tolist():
            said = f"{self.labels[0]} {'reported' if was[at] else 'did not report'} {finding}."
            changes["fixed" if now[at] == true[at] else "broken"][int(ours[at])] = said
        return changes

    @cached_property
    def _measures(self) -> dict[str, list[Difference]]:
        at = f"sensitivity at {100 * self.specificity:g}% specificity"
        return {
            "AUC": auc_differences(*self.rankings),
            at: sensitivity_differences(*self.rankings, self.specificity),
        }

    def _winners(self, measure: str, found: list[Difference]) -> str:
        by_verdict: dict[str, list[str]] = {}
        for each in found:
            by_verdict.setdefault(each.verdict(self.labels), []).append(each.title)
        unclear = by_verdict.pop(NO_CLEAR_DIFFERENCE, [])
        parts = [f"{verdict} for {_few(names)}" for verdict, names in by_verdict.items()]
        if unclear:
            parts.append(f"{NO_CLEAR_DIFFERENCE} for {counted(len(unclear), 'finding')}")
        return f"In {measure}: {'; '.join(parts)}."


def _few(findings: list[str]) -> str:
    return ", ".join(findings) if len(findings) <= _MOST_NAMED else f"{len(findings):,} findings"


def is_rival(other: Result, review: Review) -> bool:
    """Whether the review's tree covers its classes, or the two share findings and cases.

    A run on another data set is no rival, even if its classes have the same names.
    """
    if other.run and review.result.run and _on_other_data(other.run, review.result.run):
        return False
    if isinstance(review, FindingReview) and (scores := other.findings()) is not None:
        common = match_names(review.classes, scores.findings).positions
        return bool(common) and shares_cases(review.cases, scores)
    own = other.tree.classes if other.run and other.tree else None
    classes = own or answered_classes(load_answers(other))
    try:
        review.tree.class_indices(classes)
    except InputError:
        return False
    return True


def _on_other_data(one: Run, other: Run) -> bool:
    """Data that has moved keeps its name, or is known by its samples."""
    return one.record.data.name != other.record.data.name and not on_same_data(one, other)
