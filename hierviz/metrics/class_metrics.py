"""The metrics of a model that answers one class, what matters most first."""

from dataclasses import replace
from functools import partial

import numpy as np

from hierviz.metrics.costs import cost_limits
from hierviz.metrics.intervals import Measured
from hierviz.metrics.metric import Graded, Metric


def _mean_cost(cases: Graded) -> Measured:
    assert cases.costs is not None
    return cases.mean(cases.costs[cases.true, cases.predicted], limits=cost_limits(cases.costs))


def _rate(outcome: str, cases: Graded) -> Measured:
    return cases.mean(*cases.outcomes[outcome])


def _balanced_accuracy(cases: Graded) -> Measured:
    """A mean in which each case weighs less the larger its class is."""
    sizes, hits = np.bincount(cases.true), np.bincount(cases.true, cases.right)
    own_size, own_rate = sizes[cases.true], hits[cases.true] / sizes[cases.true]
    sizes, hits = sizes[sizes > 0], hits[sizes > 0]
    if len(sizes) == 0:
        return cases.mean(cases.right)
    weights = 1 / (len(sizes) * own_size)
    moves = weights * (cases.right - own_rate) * np.sqrt(own_size / np.maximum(own_size - 1, 1))
    of_patients = np.bincount(cases.patients.codes, weights)
    # A rare class that happened to be all right shows no variance, so each gets Laplace's rate.
    rates = (hits + 1) / (sizes + 2)
    return replace(
        cases.mean(moves * len(moves)),
        value=float(np.mean(hits / sizes)),
        effective_patients=1 / float(of_patients @ of_patients),
        least_variance=float(np.sum(rates * (1 - rates) / sizes)) / len(sizes) ** 2,
    )


METRICS = (
    Metric(
        "Cost per case",
        "The average cost of the answers, by your cost matrix.",
        key="mean_cost",
        measure=_mean_cost,
        needs="costs",
        in_criteria=False,
    ),
    Metric(
        "Missed findings",
        "Of the cases with a finding, the share that were called normal.",
        key="missed",
        measure=partial(_rate, "missed"),
        is_share=True,
        needs="normal",
    ),
    Metric(
        "False alarms",
        "Of the normal cases, the share that were given a finding.",
        key="false_alarms",
        measure=partial(_rate, "false_alarms"),
        is_share=True,
        needs="normal",
    ),
    Metric(
        "Wrong findings",
        "Of the cases with a finding, the share given a different finding.",
        key="wrong_findings",
        measure=partial(_rate, "wrong_findings"),
        is_share=True,
        needs="normal",
        in_criteria=False,
    ),
    Metric(
        "Accuracy",
        "The share of cases given exactly the right class.",
        key="accuracy",
        measure=lambda cases: cases.mean(cases.right),
        is_share=True,
        higher_is_better=True,
    ),
    Metric(
        "Balanced accuracy",
        "The average sensitivity of the classes, so that rare ones count as much as common ones.",
        key="balanced_accuracy",
        measure=_balanced_accuracy,
        is_share=True,
        higher_is_better=True,
        is_headline=False,
        in_criteria=False,
    ),
    Metric(
        "Severity",
        "How far off the answers are on average: 0 if all are right, 1 if all cross the top split.",
        key="severity",
        measure=lambda cases: cases.mean(cases.distances / cases.tree.depth),
    ),
    Metric(
        "Catastrophic coefficient",
        "Severity in another convention: the average steps up and down the tree to the answer "
        "(2 x levels x severity).",
        key="catastrophic_coefficient",
        measure=lambda cases: cases.mean(2 * cases.distances, limits=(0, 2 * cases.tree.depth)),
        is_rescaling=True,
        is_headline=False,
        in_criteria=False,
    ),
    Metric(
        "Hierarchical F1",
        "Severity in another convention: how much of the true path the answer shares "
        "(1 - severity).",
        key="hierarchical_f1",
        measure=lambda cases: cases.mean(1 - cases.distances / cases.tree.depth),
        is_rescaling=True,
        higher_is_better=True,
        is_headline=False,
        in_criteria=False,
    ),
    Metric(
        "Mistake severity",
        "The average distance of the wrong answers alone. Many small mistakes lower it, "
        "so read it beside accuracy.",
        key="mistake_severity",
        measure=lambda cases: cases.mean(cases.distances, ~cases.right, (1, cases.tree.depth)),
        is_headline=False,
        in_criteria=False,
    ),
)
