"""Independent scores, one per finding: a case may have several findings, or none."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError
from hierviz.evaluation.intervals import Estimate, groups_of, patient_codes, proportion
from hierviz.evaluation.predictions import Floats, Predictions, Texts

PRESENT, ABSENT, UNCERTAIN = 1, 0, -1
NO_FINDING = "No Finding"
DEFAULT_THRESHOLD = 0.5


@dataclass(frozen=True, eq=False)
class FindingScores:
    """A row per case and a column per finding. The scores are never made to add up to 1."""

    findings: tuple[str, ...]
    truth: NDArray[np.int8]
    scores: Floats
    ids: Texts
    groups: Texts | None = None
    paths: Texts | None = None
    columns: pd.DataFrame | None = None
    threshold: float = DEFAULT_THRESHOLD
    """A score at or above it reports the finding."""
    normal_class: str | None = None
    """The class of a case that has no finding, if those cases are to count in the tree."""
    other_findings: NDArray[np.bool_] | None = None
    """The cases known to have a finding that has no score, and so are not normal."""

    def __len__(self) -> int:
        return len(self.truth)


@dataclass(frozen=True)
class FindingErrors:
    finding: str
    present: int
    missed: int
    miss_rate: Estimate
    absent: int
    false_alarms: int
    false_alarm_rate: Estimate
    uncertain: int


def finding_errors(scores: FindingScores, threshold: float) -> list[FindingErrors]:
    """Misses and false alarms per finding. A case whose truth is uncertain counts as neither."""
    patients = patient_codes(scores.groups)
    errors = []
    for name, truth, values in zip(scores.findings, scores.truth.T, scores.scores.T, strict=True):
        present, absent = truth == PRESENT, truth == ABSENT
        missed, alarms = values[present] < threshold, values[absent] >= threshold
        errors.append(
            FindingErrors(
                name,
                present=len(missed),
                missed=int(missed.sum()),
                miss_rate=proportion(missed, groups_of(patients, present)),
                absent=len(alarms),
                false_alarms=int(alarms.sum()),
                false_alarm_rate=proportion(alarms, groups_of(patients, absent)),
                uncertain=int((truth == UNCERTAIN).sum()),
            )
        )
    return errors


def left_out_cases(scores: FindingScores) -> dict[str, NDArray[np.bool_]]:
    """The cases that have no single true class, by reason; no case has two reasons."""
    count = (scores.truth == PRESENT).sum(axis=1)
    uncertain = (scores.truth == UNCERTAIN).any(axis=1) & (count < 2)
    none = (count == 0) & ~uncertain
    if scores.normal_class is not None:
        none &= False if scores.other_findings is None else scores.other_findings
    return {
        "several findings": count > 1,
        "an uncertain finding": uncertain,
        "none of the scored findings": none,
    }


def single_finding_predictions(scores: FindingScores) -> Predictions:
    """The cases with one true class, each predicted as the finding with its highest score.

    With a normal class, a case whose scores all fall short of the threshold is predicted normal.
    There are no probabilities: independent scores are not a distribution over the classes.
    """
    kept = ~np.any(list(left_out_cases(scores).values()), axis=0)
    if not kept.any():
        raise InputError(
            "No case has exactly one finding, so there is nothing to score on a tree. "
            "Choose fewer findings, or count cases with no finding as a class."
        )
    names = scores.findings
    present = scores.truth == PRESENT
    true, predicted = present.argmax(axis=1), scores.scores.argmax(axis=1)
    if scores.normal_class is not None:
        true[~present.any(axis=1)] = len(names)
        predicted[scores.scores.max(axis=1) < scores.threshold] = len(names)
        names = (*names, scores.normal_class)
    return Predictions(
        names,
        true,
        predicted,
        scores.ids,
        groups=scores.groups,
        paths=scores.paths,
        columns=scores.columns,
    ).subset(kept)


def single_finding_sentence(scores: FindingScores) -> str:
    """Which cases the tree's figures rest on, and how each was decided."""
    counts = {reason: int(cases.sum()) for reason, cases in left_out_cases(scores).items()}
    left_out = sum(counts.values())
    reasons = ", ".join(f"{count:,} with {reason}" for reason, count in counts.items() if count)
    rule = "the finding with the highest score"
    if scores.normal_class is not None:
        rule += f", or '{scores.normal_class}' if no score reaches {scores.threshold:g}"
    return (
        f"Figures on the tree use the {len(scores) - left_out:,} of {len(scores):,} cases that "
        f"have a single true class; {left_out / len(scores):.0%} are left out"
        f"{f' ({reasons})' if reasons else ''}. The predicted class is {rule}."
    )
