"""What a run on several findings an image trains on, and the scores that it leaves."""

import numpy as np
from numpy.typing import NDArray

from hierviz.data.dataset import Dataset, Indices
from hierviz.predictions.findings import ABSENT, PRESENT, UNCERTAIN, FindingScores

_UNCERTAIN_AS = {"ignore": UNCERTAIN, "ones": PRESENT, "zeros": ABSENT}


def training_marks(dataset: Dataset) -> NDArray[np.int8] | None:
    """The marks, with those that are uncertain in training rows taken as the data's spec says."""
    if dataset.marks is None:
        return None
    marks, rows = dataset.marks.copy(), dataset.split.train
    taken_as = _UNCERTAIN_AS[dataset.spec.uncertain]
    marks[rows] = np.where(marks[rows] == UNCERTAIN, taken_as, marks[rows])
    return marks


def finding_scores(dataset: Dataset, rows: Indices, outputs: NDArray[np.float32]) -> FindingScores:
    """The scores of some rows. That for No Finding is left out: no report means normal."""
    assert dataset.marks is not None
    marks = dataset.marks[rows]
    return FindingScores(
        dataset.class_names[1:],
        marks[:, 1:],
        outputs[:, 1:],
        normal_class=dataset.class_names[0],
        other_findings=(marks[:, 0] != PRESENT) & (marks[:, 1:] == ABSENT).all(axis=1),
        **dataset.case_fields(rows),
    )
