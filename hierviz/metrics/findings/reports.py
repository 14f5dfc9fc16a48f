"""What a model reports at its thresholds, beside what is true."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from hierviz.metrics.findings.thresholds import Threshold
from hierviz.metrics.intervals import Codes, Mask, Patients
from hierviz.metrics.ranking import known_cells
from hierviz.predictions.classes import Floats
from hierviz.predictions.findings import PRESENT, FindingScores

Mistake = Literal["misses", "false alarms"]


@dataclass(frozen=True, eq=False)
class Reports:
    """Masks are cases x findings. An uncertain truth or a missing score is in none of them."""

    scores: FindingScores
    thresholds: Mapping[str, Threshold]
    patients: Patients
    is_cross_fitted: bool = False

    @cached_property
    def cross_fitted(self) -> "Reports":
        """For estimates, never for counts: no case is judged at a threshold that it helped set."""
        return replace(self, is_cross_fitted=True)

    @cached_property
    def levels(self) -> Floats:
        """Each finding's threshold in the scores' precision, so that a score of 0.7 reaches 0.7."""
        values = [self.thresholds[name].value for name in self.scores.findings]
        return np.array(values, self.scores.scores.dtype)

    @cached_property
    def known(self) -> Mask:
        return np.asfortranarray(known_cells(self.scores))

    @cached_property
    def true(self) -> Mask:
        return np.asfortranarray(self.known & (self.scores.truth == PRESENT))

    @cached_property
    def reported(self) -> Mask:
        scores = self.scores.scores
        reached = scores >= self.levels
        for column, name in enumerate(self.scores.findings):
            if self.is_cross_fitted and (folded := self.thresholds[name].by_patient) is not None:
                own = folded.astype(scores.dtype)[self.patients.codes]
                reached[:, column] = scores[:, column] >= own
        return np.asfortranarray(self.known & reached)

    def mistakes(self, finding: str, kind: Mistake) -> Codes:
        """Rows, worst first: misses with the lowest score, false alarms with the highest."""
        column = self.scores.findings.index(finding)
        true, reported = self.true[:, column], self.reported[:, column]
        rows = np.flatnonzero(true & ~reported if kind == "misses" else reported & ~true)
        values = self.scores.scores[rows, column]
        return rows[np.argsort(values if kind == "misses" else -values, kind="stable")]
