"""The overall metrics, each with its interval."""

import math

import numpy as np

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.decisions.costs import Costs, cost_limits
from hierviz.metrics.intervals import (
    Estimate,
    Labels,
    bootstrap_mean,
    groups_of,
    patient_codes,
    proportion,
    wilson,
)
from hierviz.metrics.metrics import class_pairs, score_indices
from hierviz.metrics.outcomes import outcomes
from hierviz.predictions.classes import Indices, Predictions


def headline_estimates(
    true: Indices,
    predicted: Indices,
    groups: Labels | None,
    hierarchy: Hierarchy,
    *,
    normal: str | None = None,
    costs: Costs | None = None,
) -> dict[str, Estimate]:
    """By glossary key, what matters most first: cost and missed findings where they are defined."""
    estimates = {}
    if costs is not None:
        paid = costs[true, predicted]
        estimates["mean_cost"] = bootstrap_mean(paid, groups, limits=cost_limits(costs))
    if normal is not None:
        for key, outcome in outcomes(true, predicted, hierarchy, normal).items():
            estimates[key] = outcome.rate(groups)
    severities = hierarchy.distance(true, predicted) / hierarchy.depth
    estimates["accuracy"] = proportion(true == predicted, groups)
    estimates["severity"] = bootstrap_mean(severities, groups, limits=(0, 1))
    return estimates


def overall_estimates(
    predictions: Predictions, hierarchy: Hierarchy, costs: Costs | None = None
) -> dict[str, Estimate]:
    """Every single-number metric of `Scores`, by glossary key."""
    true, predicted = class_pairs(predictions, hierarchy)
    balanced = score_indices(true, predicted, hierarchy).balanced_accuracy
    patients, depth = patient_codes(predictions.groups), hierarchy.depth
    estimates = headline_estimates(true, predicted, patients, hierarchy, costs=costs)
    severity = estimates.pop("severity")
    wrong = true != predicted
    of_mistakes = hierarchy.distance(true[wrong], predicted[wrong])
    return estimates | {
        "balanced_accuracy": _balanced_accuracy(balanced, true, ~wrong, patients),
        "severity": severity,
        "catastrophic_coefficient": severity.scaled(2 * depth),
        "hierarchical_f1": severity.scaled(-1, offset=1),
        "mistake_severity": bootstrap_mean(
            of_mistakes, groups_of(patients, wrong), limits=(1, depth)
        ),
    }


def _balanced_accuracy(
    value: float, true: Indices, right: np.ndarray, patients: Labels | None
) -> Estimate:
    """The wider of two intervals on each side, since each allows for what the other cannot.

    Bootstrapping each case's influence on the mean counts patients across classes. Combining the
    classes' Wilson intervals (Zou's MOVER) allows for a rare class that happened to be all right.
    """
    _, of_class, cases = np.unique(true, return_inverse=True, return_counts=True)
    hits = np.bincount(of_class, weights=right)
    influence = (right - (hits / cases)[of_class]) * len(true) / (len(cases) * cases[of_class])
    resampled = bootstrap_mean(influence, patients)
    each = [wilson(*counts) for counts in zip(hits.tolist(), cases.tolist(), strict=True)]
    below = math.hypot(*(one.value - one.low for one in each)) / len(each)
    above = math.hypot(*(one.high - one.value for one in each)) / len(each)
    low, high = value + np.fmin(-below, resampled.low), value + np.fmax(above, resampled.high)
    return Estimate(value, max(0.0, float(low)), min(1.0, float(high)))
