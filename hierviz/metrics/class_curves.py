"""ROC curves and AUCs of a model that answers one class: each class or group against the rest."""

from collections.abc import Container, Iterator

import numpy as np
import pandas as pd

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.confusion import node_names
from hierviz.metrics.findings.influence import Patients
from hierviz.metrics.findings.ranking import Ranking
from hierviz.metrics.probabilities import required_probabilities
from hierviz.metrics.wording import estimate_columns
from hierviz.predictions.classes import Predictions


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
    return pd.DataFrame(
        {"name": name, "cases": ranking.positives}
        | estimate_columns(auc=ranking.auc.share, average_precision=ranking.average_precision.share)
        for name, ranking in group_rankings(predictions, hierarchy, level)
    )
