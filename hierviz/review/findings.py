"""The review of a model that scores each finding on its own. Its figures use every case."""

import math
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from hierviz.errors import InputError
from hierviz.hierarchy.names import match_names
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.findings.assessment import Assessment, Evidence
from hierviz.metrics.findings.influence import Codes
from hierviz.metrics.findings.thresholds import PROPOSED, usual_rule
from hierviz.metrics.metrics import Scores
from hierviz.metrics.wording import number_text, share_text
from hierviz.predictions.findings import (
    DEFAULT_THRESHOLD,
    FindingScores,
    single_finding_predictions,
    single_finding_sentence,
)
from hierviz.review.leaks import without_leaks
from hierviz.review.review import Review, tree_notes
from hierviz.wording import counted
from hierviz.workspace.models.results import Result
from hierviz.workspace.reviews.settings import ReviewSettings

PROPOSAL = f"No threshold is set yet, so hierviz proposes {PROPOSED}."


@dataclass(frozen=True, eq=False)
class FindingReview:
    result: Result
    evidence: Evidence
    """The result's scores, which reviews with other settings can share."""
    tree: Hierarchy
    tree_name: str
    settings: ReviewSettings
    may_propose: bool = False
    """Whether thresholds that nobody has set are `PROPOSED`, as on the page, or the usual."""
    basis: tuple[str, ...] = ()
    """Which truth `evidence` holds, if readers have corrected any."""

    @property
    def cases(self) -> FindingScores:
        return self.evidence.scores

    @property
    def classes(self) -> tuple[str, ...]:
        return self.cases.findings

    @property
    def is_unset(self) -> bool:
        """Whether nobody has chosen a threshold."""
        return not self.settings.thresholds and self.cases.threshold in (None, DEFAULT_THRESHOLD)

    @property
    def is_proposal(self) -> bool:
        return self.is_unset and (self.may_propose or usual_rule(self.cases) == PROPOSED)

    @cached_property
    def assessment(self) -> Assessment:
        unset = PROPOSED if self.is_proposal else usual_rule(self.cases)
        rules = {name: self.settings.thresholds.get(name, unset) for name in self.classes}
        return Assessment(self.evidence, self.tree, rules)

    @property
    def threshold_notes(self) -> list[str]:
        return [PROPOSAL] * self.is_proposal + self.assessment.threshold_notes

    @cached_property
    def source_notes(self) -> list[str]:
        leaks = without_leaks(self.cases, self.tree).notes
        return [*self.basis, *leaks, *self.result.warnings, *tree_notes(self.tree)]

    @property
    def notes(self) -> list[str]:
        return self.source_notes + self.threshold_notes

    @cached_property
    def lead(self) -> str:
        """The whole model in one sentence."""
        sets, parts = self.assessment.sets, []
        patients = "" if self.cases.groups is None else self.evidence.patients.count
        of_patients = patients and f" of {counted(int(patients), self.cases.unit)}"
        if sets.true.any():
            findings = counted(int(sets.true.sum()), "true finding")
            parts.append(f"reports {share_text(sets.found)} of the {findings}")
        if sets.normal_cases.any():
            normal = counted(int(sets.normal_cases.sum()), "normal case")
            parts.append(
                f"raises a false alarm in {share_text(sets.alarmed_normals)} of the {normal}"
            )
        return (
            f"On {counted(len(self.cases), 'case')}{of_patients}, at these thresholds, the model "
            f"{', and '.join(parts) or 'has neither a true finding nor a normal case to judge'}."
        )

    @cached_property
    def sentences(self) -> list[str]:
        return [self.lead, self.auc_sentence, *self.error_sentences]

    @property
    def auc_sentence(self) -> str:
        every = self.assessment.findings.values()
        ranked = [each for each in every if not math.isnan(each.auc.value)]
        ranked.sort(key=lambda each: each.auc.value)
        if not ranked:
            return "No finding has cases both with and without it, so there is no AUC."
        low, high = ranked[0], ranked[-1]
        if low is high:
            return f"The AUC for {low.finding} is {number_text(low.auc)}."
        overall = f"The mean AUC of {len(ranked)} findings is {number_text(self.evidence.mean_auc)}"
        if low.auc.value == high.auc.value:
            return f"{overall}."
        return (
            f"{overall}, from {low.auc.value:.3f} for {low.finding} "
            f"to {high.auc.value:.3f} for {high.finding}."
        )

    @cached_property
    def error_sentences(self) -> list[str]:
        sets = self.assessment.sets
        kinds = sets.miss_table().filter(like="misses").sum()
        sentences = [f"Set severity is {number_text(sets.severity)}: 0 is best and 1 worst."]
        if misses := int(kinds.sum()):
            near = f"a related finding is reported instead in {kinds['near_misses']:,} (near), and "
            sentences.append(
                f"Of {counted(misses, 'missed finding')}, {near if self.tree.depth > 1 else ''}"
                f"nothing at all is reported in {kinds['silent_misses']:,} (silent)."
            )
        if not sets.normal_cases.any():
            sentences.append("No case is normal, so false alarms in normal cases are not measured.")
        if len(sets.names) < len(self.classes):
            sentences.append("The score for a normal case is left out: no report means normal.")
        return sentences

    @cached_property
    def worst_rows(self) -> Codes:
        """The cases with any mistake, the highest set severity first, then the most misses."""
        sets = self.assessment.sets
        order = np.lexsort((-(sets.true & ~sets.reported).sum(axis=1), -sets.severities))
        return order[sets.severities[order] > 0]

    @cached_property
    def _single(self) -> Review:
        scores = self.cases
        if scores.normal_class and match_names([scores.normal_class], self.tree.classes).missing:
            scores = replace(scores, normal_class=None)
        cases = single_finding_predictions(scores, self.assessment.reports.reported)
        basis = (single_finding_sentence(scores), *self.basis, *self.threshold_notes)
        return Review(self.result, cases, self.tree, self.tree_name, self.settings, basis)

    @property
    def single_note(self) -> str:
        return self._single.basis[0]

    @property
    def scores(self) -> Scores | None:
        """Of the single-finding cases, if there are any."""
        single = self._single
        is_placed = not match_names(single.classes, self.tree.classes).missing
        return single.scores if len(single.stored) and is_placed else None

    def as_classes(self) -> Review:
        """The single-finding cases alone, to set beside a model that answers one class."""
        if len(self._single.stored) == 0:
            raise InputError(
                f"No case of {self.result.label} has a single true class, so it cannot be set "
                "beside a model that answers one class. Choose another model."
            )
        return self._single

    def as_dict(self) -> dict[str, object]:
        scores = self.scores
        old = scores.as_dict() if scores else dict.fromkeys(each.name for each in fields(Scores))
        clean = without_leaks(self.cases, self.tree).figures
        return old | self.assessment.figures.as_dict() | clean


AnyReview = Review | FindingReview


def as_classes(review: AnyReview) -> Review:
    return review.as_classes() if isinstance(review, FindingReview) else review
