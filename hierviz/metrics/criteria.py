"""An acceptance criterion: what it asks, its sentence, and what an interval says of it."""

from dataclasses import dataclass
from typing import Literal

from hierviz.errors import InputError, listing
from hierviz.metrics.findings.thresholds import Target
from hierviz.metrics.glossary import GLOSSARY
from hierviz.metrics.intervals import Estimate

Verdict = Literal["met", "not met", "inconclusive"]

# Measures are glossary keys.
FINDING_MEASURES = ("finding_sensitivity", "finding_specificity", "ppv", "npv", "auc")
CLASS_MEASURES = ("sensitivity", "precision")
MODEL_MEASURES = ("accuracy", "severity", "missed", "false_alarms")
LOWER_IS_BETTER = ("severity", "missed", "false_alarms")


@dataclass(frozen=True)
class Criterion:
    measure: str
    bound: float
    subject: str | None = None
    """The finding or class. None for a measure of the whole model."""
    target: Target | None = None
    """The operating point. None stands for the review's own threshold."""
    column: str | None = None
    """It must hold overall, and in each value of this column too."""

    def __post_init__(self) -> None:
        measures = (*FINDING_MEASURES, *CLASS_MEASURES, *MODEL_MEASURES)
        if self.measure not in measures:
            raise InputError(f"'{self.measure}' is no measure. Use {listing(measures, 12)}.")
        if (self.subject is None) != (self.measure in MODEL_MEASURES):
            raise InputError("Name a finding or class for a measure of one, and only then.")
        if not 0 <= self.bound <= 1:
            raise InputError(f"A bound is from 0 to 1, not {self.bound:g}. Write 80% as 0.8.")
        if self.target and not needs_threshold(self.measure):
            raise InputError(f"{GLOSSARY[self.measure].title} has no operating point.")
        if self.target and self.measure == f"finding_{self.target.measure}":
            raise InputError(
                f"A threshold set for a {self.target.measure} cannot test that same measure. "
                "Choose another operating point."
            )

    @property
    def at_least(self) -> bool:
        return self.measure not in LOWER_IS_BETTER

    def __str__(self) -> str:
        """`Pneumothorax sensitivity at least 80% at 90% specificity, overall and in each sex`"""
        term = GLOSSARY[self.measure]
        name = term.title
        if self.subject is not None:
            name = f"{self.subject} {name if name.isupper() else name.lower()}"
        bound = f"{100 * self.bound:g}%" if term.is_share else f"{self.bound:g}"
        point = f" at {self.target or 'the saved threshold'}" * needs_threshold(self.measure)
        where = f", overall and in each {self.column}" * bool(self.column)
        side = "least" if self.at_least else "most"
        return f"{name} at {side} {bound}{point}{where}"

    def verdict(self, estimate: Estimate) -> Verdict:
        """Met or not met only if the whole interval says so."""
        if estimate.low >= self.bound if self.at_least else estimate.high <= self.bound:
            return "met"
        if estimate.high < self.bound if self.at_least else estimate.low > self.bound:
            return "not met"
        return "inconclusive"


def needs_threshold(measure: str) -> bool:
    return measure in FINDING_MEASURES and measure != "auc"
