"""What a model said about some cases: all that a review needs, beside a tree."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from hierviz.hierarchy.tree import Hierarchy

Indices = NDArray[np.integer[Any]]
Floats = NDArray[np.floating[Any]]
Texts = NDArray[Any]
"""An array whose items are strings, of any of NumPy's string or object types."""


@dataclass(frozen=True, eq=False)
class HeadPredictions:
    """One head's answers, as indices into the groups of `level` in the tree it was trained on."""

    stage: int
    level: int
    predicted: Indices


@dataclass(frozen=True, eq=False)
class Predictions:
    """One row per case; `true`, `predicted` and the probability columns index `class_names`."""

    class_names: tuple[str, ...]
    true: Indices
    predicted: Indices
    ids: Texts
    probabilities: Floats | None = None
    groups: Texts | None = None
    """The patient or specimen of each case."""
    paths: Texts | None = None
    columns: pd.DataFrame | None = None
    """Anything else known about each case, such as sex or site, by position."""
    features: Floats | None = None
    heads: tuple[HeadPredictions, ...] = ()

    def __post_init__(self) -> None:
        per_case = [self.predicted, self.ids, self.probabilities, self.groups, self.paths]
        per_case += [self.columns, self.features, *(head.predicted for head in self.heads)]
        if any(values is not None and len(values) != len(self) for values in per_case):
            raise ValueError("Every field of Predictions needs one entry per case.")
        if self.probabilities is not None and self.probabilities.shape[1] != len(self.class_names):
            raise ValueError("Predictions need one probability column per class.")

    def __len__(self) -> int:
        return len(self.true)

    def subset(self, rows: ArrayLike) -> "Predictions":
        """The cases chosen by an index array or a boolean mask."""
        chosen = np.asarray(rows)
        chosen = np.flatnonzero(chosen) if chosen.dtype == bool else chosen.astype(np.intp)

        def take(values: NDArray[Any] | None) -> NDArray[Any] | None:
            return None if values is None else values[chosen]

        columns = self.columns
        return Predictions(
            self.class_names,
            self.true[chosen],
            self.predicted[chosen],
            self.ids[chosen],
            probabilities=take(self.probabilities),
            groups=take(self.groups),
            paths=take(self.paths),
            columns=None if columns is None else columns.iloc[chosen].reset_index(drop=True),
            features=take(self.features),
            heads=tuple(replace(head, predicted=head.predicted[chosen]) for head in self.heads),
        )

    def on(self, hierarchy: Hierarchy) -> "Predictions":
        """The same predictions, indexed by the tree's classes.

        Classes that only the tree has get probability 0. `heads` are kept as they are: they mean
        something only on the tree that the model was trained on.
        """
        classes = tuple(hierarchy.classes)
        if self.class_names == classes:
            return self
        position = np.asarray(hierarchy.class_indices(self.class_names))
        probabilities = None
        if self.probabilities is not None:
            probabilities = np.zeros((len(self), len(classes)), self.probabilities.dtype)
            if len(np.unique(position)) == len(position):
                probabilities[:, position] = self.probabilities
            else:  # Several spellings of one class share its probability.
                np.add.at(probabilities.T, position, self.probabilities.T)
        return replace(
            self,
            class_names=classes,
            true=position[self.true],
            predicted=position[self.predicted],
            probabilities=probabilities,
        )
