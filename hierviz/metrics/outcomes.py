"""Mistakes as a clinician sorts them, once one class is named as normal."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import open_levels
from hierviz.metrics.decisions.costs import normal_index
from hierviz.metrics.intervals import Estimate, Labels, groups_of, proportion
from hierviz.predictions.classes import Indices

OUTCOME_NAMES = {
    "missed": "missed finding",
    "false_alarms": "false alarm",
    "wrong_findings": "wrong finding",
}


@dataclass(frozen=True, eq=False)
class Outcome:
    happened: NDArray[np.bool_]
    at_risk: NDArray[np.bool_]
    """The cases that it could have happened to."""

    def rate(self, groups: Labels | None) -> Estimate:
        return proportion(self.happened[self.at_risk], groups_of(groups, self.at_risk))


def outcomes(
    true: Indices, predicted: Indices, hierarchy: Hierarchy, normal: str
) -> dict[str, Outcome]:
    """Every answer that does not contain the true class is exactly one of `OUTCOME_NAMES`."""
    index = normal_index(hierarchy, normal)
    ill, called_ill, wrong = true != index, predicted != index, true != predicted
    if (left_open := open_levels(hierarchy)[predicted]).any():
        called_ill = hierarchy.distance(index, predicted) > left_open
        wrong = hierarchy.distance(true, predicted) > left_open
    return {
        "missed": Outcome(ill & wrong & ~called_ill, ill),
        "false_alarms": Outcome(~ill & called_ill, ~ill),
        "wrong_findings": Outcome(ill & called_ill & wrong, ill),
    }
