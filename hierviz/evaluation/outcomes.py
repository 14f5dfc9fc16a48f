"""Mistakes as a clinician sorts them, once one class is named as normal."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hierviz.evaluation.costs import normal_index
from hierviz.evaluation.intervals import Estimate, Labels, groups_of, proportion
from hierviz.evaluation.predictions import Indices
from hierviz.hierarchy.names import name_key
from hierviz.hierarchy.tree import Hierarchy

OUTCOME_NAMES = {
    "missed": "missed finding",
    "false_alarms": "false alarm",
    "wrong_findings": "wrong finding",
}
_USUAL_NORMALS = ("no finding", "no findings", "normal", "healthy", "no disease", "negative")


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
    """Every mistake is exactly one of `OUTCOME_NAMES`."""
    index = normal_index(hierarchy, normal)
    ill, called_ill = true != index, predicted != index
    return {
        "missed": Outcome(ill & ~called_ill, ill),
        "false_alarms": Outcome(~ill & called_ill, ~ill),
        "wrong_findings": Outcome(ill & called_ill & (true != predicted), ill),
    }


def likely_normal_class(class_names: Iterable[str]) -> str | None:
    """A class whose name says that nothing is wrong, to suggest to the user."""
    by_key = {name_key(name): name for name in class_names}
    return next((by_key[key] for key in map(name_key, _USUAL_NORMALS) if key in by_key), None)
