"""The samples that a run saw: their ids, contents, labels and split, and the corrections."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz.data.dataset import Correction, Dataset, Indices
from hierviz.data.roster import Roster
from hierviz.files.archives import store_arrays, stored_arrays
from hierviz.workspace.damage import reading
from hierviz.workspace.migrations.samples import ListedSamples, listed_samples, upgraded_samples
from hierviz.workspace.models.runs import SPLIT_FILE, Run


@dataclass(frozen=True, eq=False)
class RunSamples:
    """As they were before any subpopulation shift."""

    roster: Roster
    parts: Indices
    labels: Indices
    class_names: tuple[str, ...]
    corrections: tuple[Correction, ...]
    presence: NDArray[np.int8] | None

    def restored(self, dataset: Dataset, rows: Indices, classes: tuple[str, ...]) -> Dataset | None:
        """These samples, taken from `rows` of the data. None if their contents have changed."""
        has_same_classes = dataset.class_names == self.class_names
        if (dataset.digests[rows] != self.roster.digests).any():
            return None
        if self.presence is not None and not has_same_classes:
            return None
        return replace(
            dataset.rearranged(rows, self.parts),
            ids=self.roster.ids,
            presence=self.presence,
            labels=self.labels,
            class_names=self.class_names,
            tree=dataset.tree if has_same_classes else None,
        )

    def can_be_found_in(self, dataset: Dataset, *, is_its_source: bool, has_moved: bool) -> bool:
        """Whether these samples can be looked up in data at the run's own path, or at another."""
        return is_its_source or (has_moved and self.roster.recognises(Roster.of(dataset)))


def save_samples(folder: Path, dataset: Dataset, shifted: Dataset) -> None:
    arrays: dict[str, Any] = {name: shifted.ids[rows] for name, rows in shifted.split.parts.items()}
    arrays |= Roster.of(dataset).arrays() | {
        "parts": dataset.split.part_of_rows(len(dataset)),
        "labels": dataset.labels,
        "class_names": dataset.class_names,
        "corrections": np.array([[*vars(each).values()] for each in dataset.corrections], np.str_),
    }
    if dataset.presence is not None:
        arrays["marks"] = dataset.presence
    store_arrays(folder / SPLIT_FILE, arrays)


def run_samples(run: Run) -> RunSamples | ListedSamples:
    path = run.folder / SPLIT_FILE
    with reading(path):
        arrays = stored_arrays(path)
        if listed := listed_samples(arrays, run.record.data.fingerprint):
            return listed
        return RunSamples(
            Roster.from_arrays(upgraded_samples(arrays)),
            arrays["parts"],
            arrays["labels"],
            tuple(arrays["class_names"].tolist()),
            tuple(Correction(*fields) for fields in arrays["corrections"].tolist()),
            arrays.get("marks"),
        )
