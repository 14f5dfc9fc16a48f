"""Choosing a class from the probabilities, with no retraining."""

from dataclasses import replace

import numpy as np

from hierviz.errors import InputError, listing
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.costs import Costs, checked_costs
from hierviz.metrics.decisions.calibration import with_temperature
from hierviz.metrics.probabilities import (
    least_distant_columns,
    required_probabilities,
    row_blocks,
)
from hierviz.predictions.classes import Floats, Indices, Predictions

DECISIONS = ("top1", "min-risk")


def decide(
    predictions: Predictions,
    hierarchy: Hierarchy,
    decision: str,
    *,
    costs: Costs | None = None,
    temperature: float = 1.0,
) -> Predictions:
    """The same cases with the answers of a decision rule; `costs` default to tree distances.

    `top1` keeps the answers as given, so it needs no probabilities. `min-risk` (Karthik et al.
    2021) is `argmin(P @ costs)` among the classes that the model knows.
    """
    if decision not in DECISIONS:
        raise InputError(f"There is no decision '{decision}'. Choose from {listing(DECISIONS)}.")
    if decision == "top1":
        return with_temperature(predictions, temperature)
    required_probabilities(predictions)
    aligned, known = with_temperature(predictions, temperature).within(hierarchy)
    probabilities = required_probabilities(aligned)
    if costs is None:
        return replace(aligned, predicted=least_distant_columns(probabilities, hierarchy, known))
    costs = checked_costs(costs, hierarchy)[np.ix_(known, known)]
    return replace(aligned, predicted=_cheapest(probabilities, costs))


def _cheapest(probabilities: Floats, costs: Costs) -> Indices:
    known = np.flatnonzero(probabilities.any(axis=0))
    of_known = costs[:, known].astype(np.result_type(probabilities, np.float32))
    chosen = np.empty(len(probabilities), dtype=np.int64)
    for rows in row_blocks(probabilities):
        chosen[rows] = known[(probabilities[rows] @ of_known).argmin(axis=1)]
    return chosen
