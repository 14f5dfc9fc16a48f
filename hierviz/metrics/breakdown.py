"""Every metric with its interval: overall, per level, per node, per head and per column value.

Tables are numeric, with `key`, `key_low` and `key_high` columns; `wording.readable` words them.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError, listing
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.column_values import MOST_COLUMN_VALUES, column_values
from hierviz.metrics.decisions.costs import Costs, cost_limits
from hierviz.metrics.estimates import headline_estimates, overall_estimates
from hierviz.metrics.glossary import FEW_CASES, GLOSSARY
from hierviz.metrics.intervals import bootstrap_mean, groups_of, patient_codes, proportion
from hierviz.metrics.metrics import class_pairs, head_distances
from hierviz.metrics.probabilities import distances_at_k
from hierviz.metrics.wording import (
    estimate_columns,
    estimate_text,
    level_name,
    number_text,
    with_tree,
)
from hierviz.predictions.classes import Indices, Predictions

_USUAL_K = (2, 5, 20)


def metric_table(
    predictions: Predictions, hierarchy: Hierarchy, costs: Costs | None = None
) -> pd.DataFrame:
    """Every overall metric as text, with its interval and explanation."""
    rows = [
        (GLOSSARY[key].title, estimate_text(key, estimate), GLOSSARY[key].explanation)
        for key, estimate in overall_estimates(predictions, hierarchy, costs).items()
    ]
    if predictions.probabilities is not None:
        # With k near the number of classes every model scores the same.
        usual = [k for k in _USUAL_K if 2 * k <= len(predictions.class_names)][-2:]
        patients = patient_codes(predictions.groups)
        for k in usual:
            estimate = bootstrap_mean(distances_at_k(predictions, hierarchy, k), patients)
            explanation = GLOSSARY["distance_at_k"].explanation.replace(" k ", f" {k} ")
            rows.append((f"Distance@{k}", number_text(estimate), explanation))
    return pd.DataFrame(rows, columns=["Metric", "Value", "Meaning"])


def level_table(predictions: Predictions, hierarchy: Hierarchy) -> pd.DataFrame:
    apart = hierarchy.distance(*class_pairs(predictions, hierarchy))
    patients = patient_codes(predictions.groups)
    table = []
    for level in range(hierarchy.depth):
        wrong = apart >= hierarchy.depth - level
        counts = {
            "level": level_name(hierarchy, level),
            "wrong_cases": int(wrong.sum()),
            "first_wrong_at_this_level": int((apart == hierarchy.depth - level).sum()),
        }
        table.append(counts | estimate_columns(error_per_level=proportion(wrong, patients)))
    return pd.DataFrame(table)


def node_table(
    predictions: Predictions, hierarchy: Hierarchy, level: int, costs: Costs | None = None
) -> pd.DataFrame:
    """A row per group of a level (per class at the last), in tree order, indexed by group.

    Severity and cost are those of the cases that truly belong to the group. Groups that no case
    belongs to or was put in are left out.
    """
    true, predicted = class_pairs(predictions, hierarchy)
    group_of, paths = hierarchy.group_index[level], hierarchy.groups(level)
    belongs, put = group_of[true], group_of[predicted]
    right, patients = belongs == put, patient_codes(predictions.groups)
    severities = hierarchy.distance(true, predicted) / hierarchy.depth
    members, answers = dict(_rows_by_code(belongs)), dict(_rows_by_code(put))
    none = np.empty(0, dtype=np.intp)
    table = {}
    for group in dict.fromkeys(group_of[hierarchy.leaf_order].tolist()):
        rows, answered = members.get(group, none), answers.get(group, none)
        if len(rows) == len(answered) == 0:
            continue
        theirs = groups_of(patients, rows)
        estimates = {
            "sensitivity": proportion(right[rows], theirs),
            "precision": proportion(right[answered], groups_of(patients, answered)),
            "severity": bootstrap_mean(severities[rows], theirs, limits=(0, 1)),
        }
        if costs is not None:
            paid = costs[true[rows], predicted[rows]]
            limits = cost_limits(costs[group_of == group])
            estimates["mean_cost"] = bootstrap_mean(paid, theirs, limits=limits)
        names = {"name": paths[group][-1], "within": " > ".join(paths[group][:-1])}
        table[group] = names | _sized(
            rows, theirs, predictions.units, estimate_columns(**estimates)
        )
    frame = pd.DataFrame.from_dict(table, orient="index")
    return frame.drop(columns="within") if len(paths[0]) == 1 else frame


def splittable_columns(predictions: Predictions) -> list[str]:
    """Columns with a few values, such as sex or site, and numeric ones, such as age."""
    columns = predictions.columns
    if columns is None:
        return []
    return [str(name) for name in columns if column_values(columns[name]) is not None]


def column_table(
    predictions: Predictions,
    hierarchy: Hierarchy,
    column: str,
    *,
    normal: str | None = None,
    costs: Costs | None = None,
) -> pd.DataFrame:
    """The headline figures for each value of a column; many numbers are cut into quarters."""
    columns = predictions.columns
    values = None if columns is None or column not in columns else column_values(columns[column])
    if values is None:
        usable = listing(splittable_columns(predictions)) or "none"
        raise InputError(
            f"The cases cannot be split by '{column}'. That needs a column of numbers, or of 2 to "
            f"{MOST_COLUMN_VALUES} values; these predictions have: {usable}."
        )
    return values_table(predictions, hierarchy, values, normal=normal, costs=costs)


def values_table(
    predictions: Predictions,
    hierarchy: Hierarchy,
    values: pd.Categorical,
    *,
    normal: str | None = None,
    costs: Costs | None = None,
) -> pd.DataFrame:
    """The headline figures for each group, given the group of each case."""
    true, predicted = class_pairs(predictions, hierarchy)
    patients = patient_codes(predictions.groups)
    table = []
    for code, rows in _rows_by_code(values.codes):
        theirs = groups_of(patients, rows)
        estimates = headline_estimates(
            true[rows], predicted[rows], theirs, hierarchy, normal=normal, costs=costs
        )
        name = {"value": str(values.categories[code])}
        table.append(name | _sized(rows, theirs, predictions.units, estimate_columns(**estimates)))
    return with_tree(pd.DataFrame(table), hierarchy)


def head_table(predictions: Predictions, hierarchy: Hierarchy) -> pd.DataFrame:
    """Each stage's own head beside the final answer, on the tree that it was trained on."""
    true, predicted = class_pairs(predictions, hierarchy)
    patients = patient_codes(predictions.groups)
    table = []
    for head in predictions.heads:
        group_of = hierarchy.group_index[head.level]
        names = {
            "head": f"Head of stage {head.stage + 1}",
            "level": level_name(hierarchy, head.level),
        }
        figures = estimate_columns(
            head_accuracy=proportion(head.predicted == group_of[true], patients),
            final_accuracy=proportion(group_of[predicted] == group_of[true], patients),
        )
        table.append(names | figures)
    return pd.DataFrame(table)


def head_sentence(predictions: Predictions, hierarchy: Hierarchy) -> str | None:
    """Head severity with its interval and its warning, where several levels have heads."""
    levels = head_distances(predictions, hierarchy)
    if levels is None:
        return None
    estimate = bootstrap_mean(levels / hierarchy.depth, predictions.groups, limits=(0, 1))
    return f"Head severity is {number_text(estimate)}. {GLOSSARY['head_severity'].explanation}"


def _sized(
    rows: NDArray[np.intp], patients: Indices | None, units: str, figures: dict[str, float]
) -> dict[str, object]:
    sizes = {"cases": len(rows)}
    if patients is not None:
        sizes[units] = len(np.unique(patients))
    return {**sizes, **figures, "few_cases": min(sizes.values()) < FEW_CASES}


def _rows_by_code(codes: Indices) -> Iterator[tuple[int, NDArray[np.intp]]]:
    order = np.argsort(codes, kind="stable")
    present, starts = np.unique(codes[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts[1:]), strict=False)
