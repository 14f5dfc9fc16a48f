"""The samples that a run saw: their ids, contents, labels and split, and the corrections."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz.data.dataset import SPLIT_NAMES, Correction, Dataset, Indices
from hierviz.data.roster import Roster, class_cells
from hierviz.files.archives import stored_arrays
from hierviz.files.atomic import atomic_path
from hierviz.workspace.damage import reading
from hierviz.workspace.models.runs import SPLIT_FILE, Run


@dataclass(frozen=True, eq=False)
class RunSamples:
    """As they were before any subpopulation shift."""

    roster: Roster
    parts: Indices
    labels: Indices | None = None
    """None for a run of the first release, which kept only the ids of each part."""
    class_names: tuple[str, ...] = ()
    corrections: tuple[Correction, ...] = ()
    marks: NDArray[np.int8] | None = None


def save_samples(folder: Path, dataset: Dataset, shifted: Dataset) -> None:
    arrays: dict[str, Any] = {name: shifted.ids[rows] for name, rows in shifted.split.parts.items()}
    arrays |= Roster.of(dataset).arrays() | {
        "parts": dataset.split.part_of_rows(len(dataset)),
        "labels": dataset.labels,
        "class_names": dataset.class_names,
        "corrections": np.array([[*vars(each).values()] for each in dataset.corrections], np.str_),
    }
    if dataset.marks is not None:
        arrays["marks"] = dataset.marks
    with atomic_path(folder / SPLIT_FILE) as draft:
        np.savez_compressed(draft, **arrays)


def run_samples(run: Run) -> RunSamples:
    path = run.folder / SPLIT_FILE
    with reading(path):
        arrays = stored_arrays(path)
        if "digests" not in arrays:
            ids = [arrays[name] for name in SPLIT_NAMES]
            parts = np.repeat(np.arange(len(ids)), [len(part) for part in ids])
            return RunSamples(Roster(np.concatenate(ids)), parts)
        roster, labels = Roster.from_arrays(arrays), arrays["labels"]
        classes = tuple(arrays["class_names"].tolist())
        corrections = tuple(Correction(*fields) for fields in arrays["corrections"].tolist())
        if not roster.cells:  # Format 2.
            roster = replace(roster, cells=class_cells(roster.ids, labels, classes, corrections))
        return RunSamples(
            roster, arrays["parts"], labels, classes, corrections, arrays.get("marks")
        )
