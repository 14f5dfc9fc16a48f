"""An acceptance criterion: what it asks, its sentence, and what an interval says of it."""

from dataclasses import dataclass
from typing import Literal

from hierviz.errors import InputError, listing
from hierviz.metrics.findings.thresholds import Target
from hierviz.metrics.glossary import GLOSSARY
from hierviz.metrics.intervals import Estimate
from hierviz.metrics.registry import METRICS, of_classes, of_findings

Verdict = Literal["met", "not met", "inconclusive"]

CLASS_MEASURES = ("sensitivity", "precision")
"""Measures are glossary keys. These are of one class against the rest."""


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
        measures = (*finding_measures(), *CLASS_MEASURES, *model_measures())
        if self.measure not in measures:
            raise InputError(f"'{self.measure}' is no measure. Use {listing(measures, 12)}.")
        if (self.subject is None) != (self.measure in model_measures()):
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
        return higher_is_better(self.measure)

    def __str__(self) -> str:
        """`Pneumothorax sensitivity at least 80% at 90% specificity, overall and in each sex`"""
        term = GLOSSARY[self.measure]
        name = term.title if self.subject is None else f"{self.subject} {term.noun}"
        bound = f"{100 * self.bound:g}%" if term.is_share else f"{self.bound:g}"
        threshold = self.target or "the saved threshold"
        point = f" at {threshold}" if needs_threshold(self.measure) else ""
        where = f", overall and in each {self.column}" if self.column else ""
        side = "least" if self.at_least else "most"
        return f"{name} at {side} {bound}{point}{where}"

    def verdict(self, estimate: Estimate) -> Verdict:
        """Met or not met only if the whole interval says so."""
        if estimate.low >= self.bound if self.at_least else estimate.high <= self.bound:
            return "met"
        if estimate.high < self.bound if self.at_least else estimate.low > self.bound:
            return "not met"
        return "inconclusive"


def model_measures() -> tuple[str, ...]:
    """The measures of a whole model that answers one class; first, those that always apply."""
    metrics = sorted(of_classes().values(), key=lambda metric: metric.needs is not None)
    return tuple(metric.key for metric in metrics if metric.in_criteria)


def finding_measures() -> tuple[str, ...]:
    """The measures of one finding; first, those at a threshold."""
    metrics = sorted(of_findings().values(), key=lambda metric: not metric.needs_threshold)
    return tuple(metric.key for metric in metrics if metric.in_criteria)


def higher_is_better(measure: str) -> bool:
    return measure in CLASS_MEASURES or METRICS[measure].higher_is_better


def needs_threshold(measure: str) -> bool:
    metric = of_findings().get(measure)
    return metric is not None and metric.needs_threshold
