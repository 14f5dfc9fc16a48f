"""The mistakes to look at first.

They are ranked by cost where there are costs; else missed findings come first where a class is
normal; and then by distance in the tree.
"""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.costs import Costs
from hierviz.metrics.intervals import groups_of, proportion
from hierviz.metrics.metric import OUTCOME_NAMES, class_pairs, outcomes
from hierviz.metrics.probabilities import confidence
from hierviz.metrics.wording import estimate_columns
from hierviz.predictions.classes import Indices, Predictions


def worst_cases(
    predictions: Predictions,
    hierarchy: Hierarchy,
    *,
    normal: str | None = None,
    costs: Costs | None = None,
    most: int | None = 100,
) -> pd.DataFrame:
    """Wrong cases, the worst first and the most confident among equals; indexed by their row."""
    true, predicted = class_pairs(predictions, hierarchy)
    rows = np.flatnonzero(true != predicted)
    table = _mistakes(true[rows], predicted[rows], hierarchy, normal, costs).set_index(rows)
    keys = [*_rank_keys(table, normal, "cost"), table["distance"]]
    if predictions.probabilities is not None:
        table["confidence"] = confidence(predictions)[rows].astype(np.float64)
        keys.append(table["confidence"])
    table = _named(table.iloc[_descending(keys)[:most]], hierarchy)
    table.insert(0, "id", predictions.ids[table.index])
    return table


def worst_confusions(
    predictions: Predictions,
    hierarchy: Hierarchy,
    *,
    normal: str | None = None,
    costs: Costs | None = None,
    most: int = 10,
) -> pd.DataFrame:
    """Pairs of true and predicted class, by how often they occur times how bad each is."""
    true, predicted = class_pairs(predictions, hierarchy)
    classes, wrong = len(hierarchy.classes), true != predicted
    codes = true[wrong].astype(np.int64) * classes + predicted[wrong]
    pairs, counts = np.unique(codes, return_counts=True)
    table = _mistakes(pairs // classes, pairs % classes, hierarchy, normal, costs)
    table.insert(2, "cases", counts)
    if costs is not None:
        table["total_cost"] = table["cost"] * counts
    keys = [*_rank_keys(table, normal, "total_cost"), table["distance"] * counts, table["distance"]]
    table = table.iloc[_descending(keys)[:most]].reset_index(drop=True)

    shares, class_sizes = [], []
    for true_class, answer in zip(table["true"], table["predicted"], strict=True):
        rows = np.flatnonzero(true == true_class)
        share = proportion(predicted[rows] == answer, groups_of(predictions.clusters, rows))
        shares.append(estimate_columns(share_of_class=share))
        class_sizes.append(len(rows))
    table.insert(3, "out_of", class_sizes)
    return _named(table, hierarchy).join(pd.DataFrame(shares))


def _mistakes(
    true: Indices, predicted: Indices, hierarchy: Hierarchy, normal: str | None, costs: Costs | None
) -> pd.DataFrame:
    table = pd.DataFrame({"true": true, "predicted": predicted})
    if normal is not None:
        kinds = outcomes(true, predicted, hierarchy, normal)
        happened = [kinds[key].happened for key in OUTCOME_NAMES]
        table["outcome"] = np.select(happened, list(OUTCOME_NAMES.values()), "")
    table["distance"] = hierarchy.distance(true, predicted)
    if costs is not None:
        table["cost"] = costs[true, predicted]
    return table


def _rank_keys(table: pd.DataFrame, normal: str | None, cost_column: str) -> list[pd.Series]:
    by_cost = [table[cost_column]] if cost_column in table else []
    return by_cost if normal is None else [*by_cost, table["outcome"] == OUTCOME_NAMES["missed"]]


def _descending(keys: list[pd.Series]) -> NDArray[np.intp]:
    order: NDArray[np.intp] = np.lexsort([-key.to_numpy(dtype=float) for key in reversed(keys)])
    return order


def _named(table: pd.DataFrame, hierarchy: Hierarchy) -> pd.DataFrame:
    names = np.array(hierarchy.classes, dtype=object)
    return table.assign(true=names[table["true"]], predicted=names[table["predicted"]])
