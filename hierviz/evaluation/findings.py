"""Independent scores, one per finding: a case may have several findings, or none."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError
from hierviz.evaluation.glossary import FEW_CASES
from hierviz.evaluation.intervals import Estimate, groups_of, patient_codes, proportion
from hierviz.evaluation.predictions import Floats, Predictions, Texts
from hierviz.evaluation.wording import counted, percent, share_text
from hierviz.hierarchy.names import name_key

PRESENT, ABSENT, UNCERTAIN = 1, 0, -1
NO_FINDING = "No Finding"
NORMAL_KEYS = frozenset(map(name_key, (NO_FINDING, "No Findings", "normal", "none")))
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

    @property
    def can_have_normal_class(self) -> bool:
        """Not if the model scores the absence of findings as one more finding."""
        return NORMAL_KEYS.isdisjoint(map(name_key, self.findings))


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


def finding_table(errors: Sequence[FindingErrors]) -> pd.DataFrame:
    """The errors for people, each share with its interval."""
    table = pd.DataFrame(
        {
            "Finding": found.finding,
            "Cases with it": found.present,
            "Missed": found.missed,
            "Share missed": share_text(found.miss_rate),
            "Cases without it": found.absent,
            "False alarms": found.false_alarms,
            "Share of false alarms": share_text(found.false_alarm_rate),
            "Uncertain, left out": found.uncertain,
            "Too few cases": "yes" if min(found.present, found.absent) < FEW_CASES else "",
        }
        for found in errors
    )
    remarks = ("Uncertain, left out", "Too few cases")
    return table.drop(columns=[title for title in remarks if not any(table[title])])


def finding_sentence(errors: Sequence[FindingErrors], threshold: float) -> str:
    present = sum(found.present for found in errors)
    missed = sum(found.missed for found in errors)
    alarms = sum(found.false_alarms for found in errors)
    sentence = (
        f"Reporting a finding at a score of {threshold:g} or more, the model missed {missed:,} of "
        f"{counted(present, 'finding')} and raised {counted(alarms, 'false alarm')}."
    )
    if missed:
        worst = max(errors, key=lambda found: found.missed / max(found.present, 1))
        sentence += (
            f" It misses {worst.finding} most often: {worst.missed:,} of {worst.present:,}, "
            f"{share_text(worst.miss_rate)}."
        )
    return sentence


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
        f"have a single true class; {percent(left_out / len(scores))} are left out"
        f"{f' ({reasons})' if reasons else ''}. The predicted class is {rule}."
    )
