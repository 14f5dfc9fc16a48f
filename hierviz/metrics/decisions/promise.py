"""A promised correctness: the threshold that keeps it, and the answers that it allows.

Split conformal prediction on the path to the most probable class, as in Goren et al. 2024,
"Hierarchical Selective Classification". Arrays are in the tree's class order.
"""

import math

import numpy as np
from numpy.typing import NDArray

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.decisions.calibration import calibrate
from hierviz.metrics.intervals import Labels, patient_codes
from hierviz.metrics.probabilities import path_probabilities, required_probabilities
from hierviz.predictions.classes import Floats, Indices, Predictions

NOT_SURE = "not sure"
DECIMALS = 6
"""Rounded probabilities can sum past 1, and float32's 0.8 is above the threshold 0.8."""
_SLACK = 1e-9  # In floating point, 20 * 0.95 must still be 19.


def promised_threshold(
    validation: Predictions, tree: Hierarchy, correctness: float, *, calibrated: bool = False
) -> float:
    """The threshold at which new cases like these are answered rightly as often as promised.

    With `calibrated`, the threshold is for probabilities rescaled by the temperature of these same
    cases. That temperature would flatter them, so each is rescaled by one fitted on other folds.
    """
    cases = calibrate(validation, None).predictions if calibrated else validation
    true, best, along = case_paths(cases, tree)
    return threshold_of(wrong_probabilities(best, along, true, tree), correctness, cases.clusters)


def case_paths(
    predictions: Predictions, tree: Hierarchy
) -> tuple[Indices, Indices, NDArray[np.float64]]:
    """Each case's true class, and its `best_paths`. The model may know only some of the classes."""
    cases, known = predictions.within(tree)
    return known[cases.true], *best_paths(required_probabilities(cases), tree, known)


def answer_names(tree: Hierarchy, best: Indices, levels: Indices) -> list[str]:
    pairs = zip(best.tolist(), levels.tolist(), strict=True)
    return [tree.paths[index][level] if level >= 0 else NOT_SURE for index, level in pairs]


def cases_needed(correctness: float) -> int:
    """The fewest calibration cases n for which `ceil((n + 1) C)` is at most n."""
    if not 0 < correctness < 1:
        raise InputError(
            f"A promised correctness is a share above 0 and below 1, such as 0.95, not "
            f"{correctness:g}."
        )
    return max(1, math.ceil(correctness / (1 - correctness) * (1 - _SLACK)))


def best_paths(
    probabilities: Floats, tree: Hierarchy, known: Indices | None = None
) -> tuple[Indices, NDArray[np.float64]]:
    """Each case's most probable class, and N x L: the probability of each node on its path."""
    best = probabilities.argmax(axis=1)
    along = np.minimum(path_probabilities(probabilities, tree, best, known), 1).round(DECIMALS)
    return (best if known is None else known[best]), along


def levels_above(along: NDArray[np.float64], threshold: float | Floats) -> Indices:
    levels: Indices = (along > np.reshape(threshold, (-1, 1))).sum(axis=1) - 1
    return levels


def wrong_probabilities(
    best: Indices, along: NDArray[np.float64], true: Indices, tree: Hierarchy
) -> NDArray[np.float64]:
    """Per case, the highest probability of a node on its path that lacks the truth, or 0."""
    right_levels = tree.depth - tree.distance(true, best)
    return np.pad(along, ((0, 0), (0, 1)))[np.arange(len(best)), right_levels]


def threshold_of(wrong: Floats, correctness: float, groups: Labels | None = None) -> float:
    """The `ceil((n + 1) C)`-th smallest of `wrong_probabilities`.

    Where patients are known, n counts them. The threshold then has to serve both the average
    patient and the average case, in which patients with many cases weigh more.
    """
    patients = patient_codes(groups)
    sizes = np.ones(len(wrong)) if patients is None else np.bincount(patients)
    if len(sizes) < (needed := cases_needed(correctness)):
        unit = "cases" if patients is None else "independent cases"
        most = 100 * len(sizes) // (len(sizes) + 1)
        raise InputError(
            f"A promise of {100 * correctness:g}% needs at least {needed:,} {unit} to set its "
            f"threshold on, and has {len(sizes):,}. Promise {most}% or less, or add validation "
            f"{unit}."
        )
    share = min(1.0, correctness * (len(sizes) + 1) / len(sizes)) * (1 - _SLACK)
    weightings = [None] if patients is None else [None, 1 / sizes[patients]]
    return max(
        float(np.quantile(wrong, share, method="inverted_cdf", weights=weights))
        for weights in weightings
    )
