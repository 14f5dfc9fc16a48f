"""Two reviews on one tree, compared on the cases that they share."""

from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from hierviz.data.dataset import Texts
from hierviz.errors import InputError
from hierviz.hierarchy.names import match_names
from hierviz.metrics.comparison import Paired, comparison_sentences, difference_table, pair
from hierviz.metrics.findings.assessment import Evidence
from hierviz.predictions.classes import Indices
from hierviz.review.classes import ClassReview
from hierviz.review.findings import FindingReview
from hierviz.review.opening import answered_classes, load_answers
from hierviz.review.retraining import lasting_ids, on_latest_labels
from hierviz.review.review import Review
from hierviz.review.truth import shares_cases
from hierviz.workspace.models.results import Result
from hierviz.workspace.models.runs import Run


@dataclass(frozen=True, eq=False)
class Comparison:
    """Differences are `reviewed` minus `baseline`, by the normal class and costs of `reviewed`."""

    baseline: ClassReview
    reviewed: ClassReview
    labels: tuple[str, str]

    @classmethod
    def of(
        cls, baseline: ClassReview, reviewed: ClassReview, labels: tuple[str, str]
    ) -> "Comparison":
        """Two runs on one data set are both scored on its later labels."""
        baseline, reviewed = on_latest_labels([baseline, reviewed])
        return cls(baseline, reviewed, labels)

    @cached_property
    def paired(self) -> Paired:
        baseline = replace(self.baseline.answers, ids=self._baseline_ids)
        return pair(baseline, self.reviewed.answers, self.reviewed.tree)

    @cached_property
    def _baseline_ids(self) -> Texts:
        return lasting_ids(self.baseline, self.reviewed)

    @property
    def normal(self) -> str | None:
        """None if either model cannot answer it."""
        is_lacking = self.baseline.normal != self.baseline.settings.normal
        return None if is_lacking else self.reviewed.normal

    @cached_property
    def sentences(self) -> list[str]:
        own = self.reviewed
        sentences = comparison_sentences(
            self.paired, own.tree, self.labels, normal=self.normal, costs=own.costs
        )
        return sentences + [
            f"Missed findings cannot be compared: {label} cannot answer '{each.settings.normal}'."
            for each, label in zip((self.baseline, own), self.labels, strict=True)
            if each.normal != each.settings.normal
        ]

    @cached_property
    def table(self) -> pd.DataFrame:
        own = self.reviewed
        return difference_table(
            self.paired, own.tree, self.labels, normal=self.normal, costs=own.costs
        )

    def rows_in(self, review: ClassReview, paired_rows: Indices) -> Indices:
        """Where some of the paired cases are among all the cases of one of the two reviews."""
        own = self._baseline_ids if review is self.baseline else review.answers.ids
        ids = pd.Index(own, dtype=object)
        rows: Indices = ids.get_indexer(self.paired.first.ids[paired_rows])
        return rows


def is_rival(other: Result, review: Review) -> bool:
    """Whether the review's tree covers its classes, or the two share findings and cases.

    A run on another data set is no rival, even if its classes have the same names.
    """
    if other.run and review.result.run and _on_other_data(other.run, review.result.run):
        return False
    if isinstance(review, FindingReview) and (scores := other.findings()) is not None:
        common = match_names(review.classes, scores.findings).positions
        return bool(common) and shares_cases(review.evidence, Evidence(scores))
    own = other.tree.classes if other.run and other.tree else None
    classes = own or answered_classes(load_answers(other))
    try:
        review.tree.class_indices(classes)
    except InputError:
        return False
    return True


def _on_other_data(one: Run, other: Run) -> bool:
    """Data that has moved keeps its name, or has been given its new path."""
    is_renamed = one.record.data.name != other.record.data.name
    return is_renamed and one.settings.data.source != other.settings.data.source
