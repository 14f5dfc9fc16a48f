"""Scoring on the adjudicated truth: the labels as readers have corrected them."""

from dataclasses import replace

import numpy as np
import pandas as pd

from hierviz.errors import listing
from hierviz.hierarchy.names import name_key
from hierviz.metrics.findings.assessment import Evidence
from hierviz.predictions.cases import Cases
from hierviz.predictions.classes import Predictions
from hierviz.predictions.findings import FindingScores
from hierviz.predictions.normal import NO_FINDING, NORMAL_KEYS
from hierviz.wording import counted
from hierviz.workspace.reviews.adjudication import Truth

ModelOutput = Predictions | Evidence

FLATTERY = (
    "Rereading only the model's mistakes flatters the model: a wrong label that it agrees with is "
    "never found. A random sample of all cases is fair to it."
)


def on_truth(answers: ModelOutput, truth: Truth) -> tuple[ModelOutput, tuple[str, ...]]:
    """The answers beside the chosen truth, and sentences that name it where there is a choice."""
    if not truth.adjudicated:
        waiting = counted(len(truth.corrections), "label")
        note = f"Scored on the original truth, without the {waiting} that readers corrected."
        return answers, (note,) if truth.corrections else ()
    if isinstance(answers, Evidence):
        scores, unknown = _corrected_findings(answers.scores, truth)
        changed = int((scores.truth != answers.scores.truth).any(axis=1).sum())
        answers = Evidence(scores, answers.validation) if changed else answers
    else:
        cases, unknown = _corrected_classes(answers, truth)
        answers, changed = cases, int((cases.true != answers.true).sum())
    notes = [f"Scored on the adjudicated truth: readers changed {counted(changed, 'label')}."]
    if truth.unsettled:
        notes.append(
            f"Kept until a final verdict says what is right: {counted(truth.unsettled, 'label')} "
            "marked wrong."
        )
    if unknown:
        notes.append(f"Not applied, as the model has no such answer: {listing(sorted(unknown))}.")
    if changed and truth.is_selective:
        notes.append(FLATTERY)
    return answers, tuple(notes)


def _by_row(cases: Cases, truth: Truth) -> dict[int, tuple[str, ...]]:
    corrections = dict(truth.corrections)
    rows = np.flatnonzero(pd.Index(cases.ids, dtype=object).isin(list(corrections)))
    return {int(row): corrections[cases.ids[row]] for row in rows}


def _corrected_classes(cases: Predictions, truth: Truth) -> tuple[Predictions, set[str]]:
    places = {name_key(name): place for place, name in enumerate(cases.class_names)}
    places |= {name: place for place, name in enumerate(cases.class_names)}
    true, unknown = cases.true.copy(), set()
    for row, right in _by_row(cases, truth).items():
        name = " | ".join(right) or NO_FINDING
        if (place := places.get(name, places.get(name_key(name)))) is None:
            unknown.add(name)
        else:
            true[row] = place
    return replace(cases, true=true), unknown


def _corrected_findings(scores: FindingScores, truth: Truth) -> tuple[FindingScores, set[str]]:
    keys, marks = [name_key(name) for name in scores.findings], scores.truth.copy()
    is_judged = np.isin(keys, [name_key(name) for name in truth.judged])
    unknown: set[str] = set()
    for row, right in _by_row(scores, truth).items():
        present = set(map(name_key, right)) - NORMAL_KEYS
        unknown.update(name for name in right if name_key(name) in present.difference(keys))
        has_other = scores.other_findings is not None and scores.other_findings[row]
        said = [
            not (present or has_other) if key in NORMAL_KEYS else key in present for key in keys
        ]
        marks[row] = np.where(is_judged, said, marks[row])
    return replace(scores, truth=marks), unknown
