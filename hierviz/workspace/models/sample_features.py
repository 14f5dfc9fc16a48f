"""A run's features of its training samples and its held-out ones, to find which lie near which.

They can be computed again, so they lie apart from the files that an export or a report lists.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hierviz.files.archives import stored_arrays
from hierviz.files.atomic import atomic_path
from hierviz.predictions.cases import Cases
from hierviz.predictions.classes import Indices
from hierviz.workspace.damage import reading
from hierviz.workspace.models.runs import Run, require_run

_FILE = "cache/features.npz"


@dataclass(frozen=True, eq=False, kw_only=True)
class SampleFeatures(Cases):
    features: NDArray[np.float16]
    is_training: NDArray[np.bool_]
    class_names: tuple[str, ...]
    labels: Indices
    presence: NDArray[np.int8] | None
    """With several findings a sample, as in `Dataset.presence`."""
    training_count: int
    """How many training samples the run had. Of very many, only a random part is here."""

    def true_names(self, row: int) -> list[str]:
        if self.presence is None:
            return [self.class_names[self.labels[row]]]
        return [self.class_names[label] for label in np.flatnonzero(self.presence[row] > 0)]


def features_path(run: Run) -> Path:
    return run.folder / _FILE


def save_features(run: Run, samples: SampleFeatures) -> None:
    require_run(run.workspace, run.id)  # Writing would bring a deleted run's folder back.
    arrays = {name: value for name, value in vars(samples).items() if value is not None}
    with atomic_path(features_path(run)) as draft:
        np.savez(draft, allow_pickle=False, **arrays)  # Floats barely shrink.


def load_features(path: Path) -> SampleFeatures:
    with reading(path):
        arrays = stored_arrays(path)
        return SampleFeatures(
            ids=arrays["ids"],
            paths=arrays.get("paths"),
            features=arrays["features"],
            is_training=arrays["is_training"],
            class_names=tuple(arrays["class_names"].tolist()),
            labels=arrays["labels"],
            presence=arrays.get("presence"),
            training_count=int(arrays["training_count"]),
        )
