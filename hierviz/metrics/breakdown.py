"""Every metric with its interval: overall, per level, per node, per head and per column value.

Tables are numeric, with `key`, `key_low` and `key_high` columns; `wording.readable` words them.
"""

from collections.abc import Container, Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError, listing
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.confusion import node_names
from hierviz.metrics.costs import Costs, cost_limits
from hierviz.metrics.glossary import FEW_CASES, GLOSSARY
from hierviz.metrics.intervals import Patients, groups_of, mean, patient_codes, proportion
from hierviz.metrics.metric import Graded, class_pairs
from hierviz.metrics.probabilities import distances_at_k, required_probabilities
from hierviz.metrics.ranking import Ranking
from hierviz.metrics.registry import headline_estimates, overall_estimates
from hierviz.metrics.scores import head_distances
from hierviz.metrics.splits import MOST_COLUMN_VALUES, column_values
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
    cases = Graded.of(predictions, hierarchy, costs=costs)
    rows = [
        (GLOSSARY[key].title, estimate_text(key, estimate), GLOSSARY[key].explanation)
        for key, estimate in overall_estimates(cases).items()
    ]
    if predictions.probabilities is not None:
        # With k near the number of classes every model scores the same.
        usual = [k for k in _USUAL_K if 2 * k <= len(predictions.class_names)][-2:]
        for k in usual:
            apart = distances_at_k(predictions, hierarchy, k)
            estimate = cases.mean(apart, limits=(0, hierarchy.depth)).estimate
            explanation = GLOSSARY["distance_at_k"].explanation.replace(" k ", f" {k} ")
            rows.append((f"Distance@{k}", number_text(estimate), explanation))
    return pd.DataFrame(rows, columns=["Metric", "Value", "Meaning"])


def level_table(predictions: Predictions, hierarchy: Hierarchy) -> pd.DataFrame:
    cases = Graded.of(predictions, hierarchy)
    apart, patients = cases.distances, cases.patients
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
    right, patients = belongs == put, patient_codes(predictions.clusters)
    groups = patient_codes(predictions.groups)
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
            "severity": mean(severities[rows], theirs).estimate,
        }
        if costs is not None:
            paid = costs[true[rows], predicted[rows]]
            limits = cost_limits(costs[group_of == group])
            estimates["mean_cost"] = mean(paid, theirs, limits).estimate
        names = {"name": paths[group][-1], "within": " > ".join(paths[group][:-1])}
        table[group] = names | _sized(
            rows, groups, predictions.units, estimate_columns(**estimates)
        )
    frame = pd.DataFrame.from_dict(table, orient="index")
    return frame.drop(columns="within") if len(paths[0]) == 1 else frame


def group_rankings(
    predictions: Predictions, hierarchy: Hierarchy, level: int, only: Container[str] | None = None
) -> Iterator[tuple[str, Ranking]]:
    """Each group of a level that the model knows, in tree order, scored by its classes' sum."""
    probabilities, patients = required_probabilities(predictions), Patients.of(predictions)
    groups = hierarchy.group_index[level]
    of_column = groups[hierarchy.class_indices(predictions.class_names)]
    names, every = node_names(hierarchy.groups(level)), np.ones(len(predictions), bool)
    for group in dict.fromkeys(groups[hierarchy.leaf_order].tolist()):
        members = of_column == group
        if members.any() and (only is None or names[group] in only):
            scores = probabilities[:, members].sum(axis=1, dtype=np.float64)
            yield names[group], Ranking.of(scores, members[predictions.true], every, patients)


def auc_table(predictions: Predictions, hierarchy: Hierarchy, level: int) -> pd.DataFrame:
    """Each class or group of a level against the rest."""
    return pd.DataFrame(
        {"name": name, "cases": ranking.positives}
        | estimate_columns(auc=ranking.auc.estimate)
        | estimate_columns(average_precision=ranking.average_precision.estimate)
        for name, ranking in group_rankings(predictions, hierarchy, level)
    )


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
    """The headline scores for each value of a column; many numbers are cut into quarters."""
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
    """The headline scores for each group, given the group of each case."""
    cases = Graded.of(predictions, hierarchy, normal=normal, costs=costs)
    groups, table = patient_codes(predictions.groups), []
    for code, rows in _rows_by_code(values.codes):
        estimates = headline_estimates(cases.subset(rows))
        name = {"value": str(values.categories[code])}
        table.append(name | _sized(rows, groups, predictions.units, estimate_columns(**estimates)))
    return with_tree(pd.DataFrame(table), hierarchy)


def head_table(predictions: Predictions, hierarchy: Hierarchy) -> pd.DataFrame:
    """Each stage's own head beside the final answer, on the tree that it was trained on."""
    true, predicted = class_pairs(predictions, hierarchy)
    patients, table = Patients.of(predictions), []
    for head in predictions.heads:
        group_of = hierarchy.group_index[head.level]
        names = {
            "head": f"Head of stage {head.stage + 1}",
            "level": level_name(hierarchy, head.level),
        }
        scores = estimate_columns(
            head_accuracy=proportion(head.predicted == group_of[true], patients),
            final_accuracy=proportion(group_of[predicted] == group_of[true], patients),
        )
        table.append(names | scores)
    return pd.DataFrame(table)


def head_sentence(predictions: Predictions, hierarchy: Hierarchy) -> str | None:
    """Head severity with its interval and its warning, where several levels have heads."""
    levels = head_distances(predictions, hierarchy)
    if levels is None:
        return None
    estimate = mean(levels / hierarchy.depth, predictions.clusters).estimate
    return f"Head severity is {number_text(estimate)}. {GLOSSARY['head_severity'].explanation}"


def _sized(
    rows: NDArray[np.intp], groups: Indices | None, units: str, scores: dict[str, float]
) -> dict[str, object]:
    sizes = {"cases": len(rows)}
    if groups is not None:
        sizes[units] = len(np.unique(groups[rows]))
    return {**sizes, **scores, "few_cases": min(sizes.values()) < FEW_CASES}


def _rows_by_code(codes: Indices) -> Iterator[tuple[int, NDArray[np.intp]]]:
    order = np.argsort(codes, kind="stable")
    present, starts = np.unique(codes[order], return_index=True)
    return zip(present.tolist(), np.split(order, starts[1:]), strict=False)
