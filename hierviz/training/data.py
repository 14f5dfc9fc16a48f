"""What a method trains on, as plain arrays. No torch."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz.hierarchy.tree import Hierarchy
from hierviz.networks.inference import Inputs, Rows

_VALUES_AT_ONCE = 2**21


@dataclass(frozen=True, eq=False)
class TrainingData:
    inputs: Inputs
    labels: Rows  # indices into hierarchy.classes
    train_rows: Rows
    validation_rows: Rows
    hierarchy: Hierarchy
    class_vectors: NDArray[np.float32] | None = None  # for the methods that use them
    presence: NDArray[np.int8] | None = None  # N x classes, for several a sample; -1 is left out
    groups: NDArray[Any] | None = None  # such as patients, which a head's folds keep whole
    names: NDArray[np.float32] | None = None  # each class's name, in the space of the inputs
    widths: tuple[int, ...] = ()  # of each frozen backbone's share of the inputs

    @property
    def truth(self) -> NDArray[Any]:
        """What the loss is given for each sample: its label, or its row of `presence`."""
        return self.labels if self.presence is None else self.presence

    def sample(self) -> Inputs:
        """Training inputs, evenly spread, enough to estimate their statistics."""
        count = max(32, _VALUES_AT_ONCE // math.prod(self.inputs.shape[1:]))
        return self.inputs[self.train_rows[:: math.ceil(len(self.train_rows) / count)]]
