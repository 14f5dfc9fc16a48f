"""Acceptance criteria judged on a review. The page and the report both show these judgements."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime
from functools import singledispatch

import numpy as np

from hierviz.errors import InputError
from hierviz.metrics.criteria import (
    CLASS_MEASURES,
    Criterion,
    Verdict,
    needs_threshold,
)
from hierviz.metrics.findings.performance import performance
from hierviz.metrics.findings.thresholds import threshold_text
from hierviz.metrics.glossary import FEW_CASES
from hierviz.metrics.intervals import UNDEFINED, Estimate, Mask, Measured
from hierviz.metrics.registry import of_classes, of_findings
from hierviz.metrics.wording import estimate_text
from hierviz.review.classes import ClassReview
from hierviz.review.findings import FindingReview
from hierviz.review.review import Review
from hierviz.review.subgroups import subgroups
from hierviz.wording import counted, percent
from hierviz.workspace.reviews.documents import Document

HOW_JUDGED = (
    "A criterion is met if all of its 95% interval keeps to the bound, not met if none of it does, "
    "and otherwise inconclusive. It must be met in every group that it names, and is not met if "
    "it fails in one."
)
_BRIEF_GROUPS = 3
_ORIGINS = {
    "given": "as given",
    "validation": "set on the validation rows",
    "cross-fitted": "set on these cases",
}

Measuring = Callable[[Mask], Measured]
"""From some cases to their score."""


@dataclass(frozen=True)
class Check:
    """A criterion in one group. One that is not judged has a reason in place of a score."""

    group: str
    verdict: Verdict
    evidence: str
    estimate: Estimate = UNDEFINED

    @property
    def is_measured(self) -> bool:
        return not math.isnan(self.estimate.low)

    def __str__(self) -> str:
        return f"{self.group}: {self.evidence}, {self.verdict}."


@dataclass(frozen=True)
class Judgement:
    criterion: Criterion
    set_at: datetime
    checks: tuple[Check, ...]
    threshold_note: str = ""

    @property
    def verdict(self) -> Verdict:
        verdicts = {check.verdict for check in self.checks}
        if "not met" in verdicts:
            return "not met"
        return "met" if verdicts == {"met"} else "inconclusive"

    @property
    def evidence(self) -> str:
        return " ".join(map(str, self.checks))

    @property
    def brief_evidence(self) -> list[str]:
        """Of many groups, only the first few that decide the verdict."""
        overall, *groups = self.checks
        if len(groups) <= _BRIEF_GROUPS:
            return list(map(str, self.checks))
        shown = [each for each in groups if each.verdict == self.verdict][:_BRIEF_GROUPS]
        rest = len(groups) - len(shown)
        return list(map(str, [overall, *shown, f"{counted(rest, 'more group')} in the results."]))

    @property
    def set_text(self) -> str:
        return f"Set {self.set_at:%Y-%m-%d %H:%M} UTC."

    @property
    def basis(self) -> str:
        return f"{self.threshold_note} {self.set_text}".strip()


def judge_all(review: Review, document: Document) -> list[Judgement]:
    return [judge(review, criterion, time) for criterion, time in document.criteria.items()]


def judge(review: Review, criterion: Criterion, set_at: datetime) -> Judgement:
    try:
        if criterion.measure not in review.measures:
            raise InputError("this kind of model has no such measure")
        if criterion.subject not in (None, *review.classes):
            raise InputError(f"the model does not answer '{criterion.subject}'")
        measure, note, kind = _measuring(review, criterion)
    except InputError as reason:
        return Judgement(criterion, set_at, (Check("Not measured", "inconclusive", str(reason)),))
    unit = review.cases.units

    def check(group: str, rows: Mask) -> Check:
        score = measure(rows)
        if score.patients < FEW_CASES:
            return Check(group, "inconclusive", f"fewer than {FEW_CASES} {unit} to measure it on")
        text = kind + estimate_text(criterion.measure, score.estimate, exact=True)
        return Check(group, criterion.verdict(score.estimate), text, score.estimate)

    checks = [check("Overall", np.ones(len(review.cases), bool))]
    if criterion.column is not None:
        groups = subgroups(review, criterion.column)
        if groups is None:
            checks.append(Check(criterion.column, "inconclusive", "no groups in this column"))
        else:
            checks += [check(name, rows) for name, rows in groups.stated.items()]
            if groups.hides_value:
                checks.append(Check("Masked groups", "inconclusive", "too small to show or judge"))
    return Judgement(criterion, set_at, tuple(checks), note)


@singledispatch
def _measuring(review: Review, criterion: Criterion) -> tuple[Measuring, str, str]:
    """The measure, a note on its threshold, and the word that goes before each of its scores."""
    return _of_classes(review.as_classes(), criterion), "", ""


@_measuring.register
def _of_finding(review: FindingReview, criterion: Criterion) -> tuple[Measuring, str, str]:
    """All groups share a threshold, as in use. One that is set on these cases is cross-fitted."""
    name, assessment = str(criterion.subject), review.assessment
    if criterion.target is not None:
        assessment = replace(assessment, rules={**assessment.rules, name: criterion.target})
    reports, ranking = assessment.reports.cross_fitted, review.evidence.rankings[name]
    reported = reports.reported[:, review.classes.index(name)]

    def measure(rows: Mask) -> Measured:
        some = ranking.among(rows)
        return of_findings()[criterion.measure].measure(some, reported[some.rows])

    if not needs_threshold(criterion.measure):
        return measure, "", ""
    threshold, whole = reports.thresholds[name], performance(assessment.reports, name, ranking)
    if threshold.origin == "unfitted":
        raise InputError(f"there are too few cases to set a threshold for {threshold.target}")
    note = (
        f"Threshold {threshold_text(threshold.value)}, {_ORIGINS[threshold.origin]}: overall "
        f"sensitivity {percent(whole.sensitivity.value)}, specificity "
        f"{percent(whole.specificity.value)}."
    )
    return measure, note, "cross-fitted " if threshold.origin == "cross-fitted" else ""


def _of_classes(review: ClassReview, criterion: Criterion) -> Measuring:
    cases = review.graded
    if criterion.measure in CLASS_MEASURES:
        side = cases.true if criterion.measure == "sensitivity" else cases.predicted
        among = side == review.tree.class_indices([criterion.subject])[0]
        return lambda rows: cases.mean(cases.right, rows & among)
    metric = of_classes()[criterion.measure]
    if not metric.applies(cases):
        normal = "a normal class that the model can answer"
        raise InputError(f"it needs {normal if metric.needs == 'normal' else metric.needs}")
    return lambda rows: metric.measure(cases.subset(rows))
