"""The gap scan for a model that answers one class."""

from collections.abc import Sequence

import numpy as np

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.findings.gaps import GapScan, Measure, compare_sides, corrected_scan
from hierviz.metrics.findings.influence import Mask, Patients, mean
from hierviz.metrics.findings.splits import Split
from hierviz.metrics.metrics import class_pairs
from hierviz.metrics.outcomes import outcomes
from hierviz.predictions.classes import Predictions


def scan_class_gaps(
    predictions: Predictions, hierarchy: Hierarchy, normal: str | None, splits: Sequence[Split]
) -> GapScan:
    """Compare accuracy and, given a normal class, missed findings and false alarms."""
    true, predicted = class_pairs(predictions, hierarchy)
    patients = Patients.of(predictions)
    measures: list[tuple[str, Measure, Mask, Mask]] = [
        ("Any class", "accuracy", true == predicted, np.ones(len(true), bool))
    ]
    if normal is not None:
        found = outcomes(true, predicted, hierarchy, normal)
        missed, alarms = found["missed"], found["false_alarms"]
        measures += [
            ("An abnormality", "sensitivity", ~missed.happened, missed.at_risk),
            ("An abnormality", "specificity", ~alarms.happened, alarms.at_risk),
        ]
    comparisons = []
    for name, measure, right, among in measures:
        for split in splits:
            sides = (among, among & split.inside, among & split.outside)
            whole, one, rest = (mean(right[rows], patients[rows]) for rows in sides)
            comparisons.append(compare_sides(name, split, measure, whole, one, rest))
    return corrected_scan(comparisons)
