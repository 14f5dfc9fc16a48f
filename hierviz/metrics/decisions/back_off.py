"""Answers that may be a group or "not sure": how often they are right, and how far they reach."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import open_levels
from hierviz.metrics.decisions import promise
from hierviz.metrics.decisions.cross_fit import FOLDS, fitted_on, folds
from hierviz.metrics.glossary import FEW_CASES
from hierviz.metrics.intervals import Estimate, groups_of, patient_codes, proportion
from hierviz.metrics.metric import class_pairs
from hierviz.metrics.wording import estimate_columns, level_name, share_text
from hierviz.predictions.classes import Floats, Indices, Predictions
from hierviz.wording import percent

THRESHOLDS = np.arange(101) / 100
PROMISE_LIMITS = (
    "A promise holds on average over cases like those that set its threshold: not for each class, "
    "and not once the data change."
)


@dataclass(frozen=True, eq=False)
class BackOff:
    hierarchy: Hierarchy
    true: Indices
    best: Indices
    """The leaf on whose path each answer lies."""
    levels: Indices
    """The level at which each case is answered; -1 for "not sure"."""
    patients: NDArray[np.intp] | None
    rule: str = ""
    threshold: float | None = None
    """The one to use on new cases. None where the model itself gave these answers."""
    is_cross_fitted: bool = False
    """If so, each fifth of the cases was answered by another threshold, from the other four."""
    promised: float | None = None
    """None too where these cases contradict the promise that was asked for."""
    supported: "BackOff | None" = None
    """Then what these cases support instead, if they are enough. Its answers are cross-fitted."""

    @cached_property
    def is_correct(self) -> NDArray[np.bool_]:
        """Whether the answer contains the true class. "Not sure" is never wrong."""
        apart = self.hierarchy.distance(self.true, self.best)
        return np.less(self.levels, self.hierarchy.depth - apart)

    @cached_property
    def correct(self) -> Estimate:
        return proportion(self.is_correct, self.patients)

    def contradicts(self, correctness: float) -> bool:
        """Whether these answers fall short of it by more than chance explains."""
        return bool(self.correct.high < correctness)

    @property
    def reach(self) -> float:
        return float((self.levels + 1).mean()) / self.hierarchy.depth

    @property
    def sentence(self) -> str:
        named = float(np.mean(self.levels == self.hierarchy.depth - 1))
        silent = float(np.mean(self.levels < 0))
        grouped = float(np.mean((self.levels >= 0) & (self.levels < self.hierarchy.depth - 1)))
        return (
            f"The model names a class for {percent(named)} of cases, only a group for "
            f"{percent(grouped)}, and is not sure of {percent(silent)}: its reach is "
            f"{percent(self.reach)}. {share_text(self.correct)} of all cases get no wrong "
            "answer."
        )

    def as_dict(self) -> dict[str, float | None]:
        found = {"correctness": self.correct.value, "reach": self.reach}
        if self.threshold is None:
            return {**found, "threshold": None}
        return {
            **found,
            "threshold": self.threshold,
            "cross_fitted": self.is_cross_fitted,
            "promised": self.promised,
            "supported_threshold": None if self.supported is None else self.supported.threshold,
        }

    def answers(self) -> list[str]:
        return promise.answer_names(self.hierarchy, self.best, self.levels)

    def table(self) -> pd.DataFrame:
        """How many cases are answered at each level, and how often rightly."""
        table = []
        for level in reversed(range(-1, self.hierarchy.depth)):
            rows = np.flatnonzero(self.levels == level)
            judged = rows if level >= 0 else rows[:0]
            table.append(
                {
                    "answered_at": level_name(self.hierarchy, level) if level >= 0 else "Not sure",
                    "cases": len(rows),
                    "share_of_cases": len(rows) / len(self.levels),
                }
                | self._correct_among(judged)
            )
        return pd.DataFrame(table)

    def class_table(self) -> pd.DataFrame:
        """Correctness and reach for each true class, the least correct first."""
        table = [
            {"class": self.hierarchy.classes[index], "cases": len(rows)}
            | self._correct_among(rows)
            | {
                "reach": float((self.levels[rows] + 1).mean()) / self.hierarchy.depth,
                "few_cases": len(rows) < FEW_CASES,
            }
            for index, rows in pd.Series(self.true).groupby(self.true).indices.items()
        ]
        return pd.DataFrame(table).sort_values("correct", kind="stable", ignore_index=True)

    def _correct_among(self, rows: Indices) -> dict[str, float]:
        correct = proportion(self.is_correct[rows], groups_of(self.patients, rows))
        return estimate_columns(correct=correct)


def given_back_off(predictions: Predictions, hierarchy: Hierarchy) -> BackOff | None:
    """The model's own answers, if any of them is a group or "not sure"."""
    true, predicted = class_pairs(predictions, hierarchy)
    left_open = open_levels(hierarchy)[predicted]
    if not left_open.any():
        return None
    levels = hierarchy.depth - 1 - left_open
    return BackOff(hierarchy, true, predicted, levels, patient_codes(predictions.clusters))


def promised_back_off(
    predictions: Predictions,
    validation: Predictions | None,
    hierarchy: Hierarchy,
    correctness: float,
    *,
    calibrated: bool = False,
) -> BackOff:
    """Back off just enough to promise `correctness`, by a threshold set on other cases than these.

    If these cases contradict the promise, none is made, and `supported` is what they allow.
    With `calibrated`, `predictions` are rescaled already, and `validation` is as the model gave it.
    """
    paths = _Paths.of(predictions, hierarchy)
    thresholds = np.empty(len(predictions))
    if validation is not None:
        thresholds[:] = for_new_cases = promise.promised_threshold(
            validation, hierarchy, correctness, calibrated=calibrated
        )
    else:
        _require_enough_to_cross_fit(paths, correctness, predictions.units)
        for held_out in folds(predictions):
            others = groups_of(paths.patients, ~held_out)
            thresholds[held_out] = promise.threshold_of(paths.wrong[~held_out], correctness, others)
        for_new_cases = promise.threshold_of(paths.wrong, correctness, paths.patients)
    shown = " to ".join(dict.fromkeys(f"{end(thresholds):.1%}" for end in (np.min, np.max)))
    source, asked = fitted_on(predictions, validation), f"{100 * correctness:g}%"
    answered = replace(
        paths.answer(thresholds), threshold=for_new_cases, is_cross_fitted=validation is None
    )
    if not answered.contradicts(correctness):
        need = f"an answer must be more than {shown} probable. That threshold was {source}"
        if not thresholds.any():
            need = f"the model need never back off. Its threshold of 0 was {source}"
        rule = f"To promise {asked} correct, {need}."
        return replace(answered, rule=rule, promised=correctness)
    supported, offer = None, "These cases are too few to set another threshold on. Promise less."
    with suppress(InputError):
        if validation is not None:
            supported = promised_back_off(predictions, None, hierarchy, correctness)
            offer = (
                f"They support a threshold of {supported.threshold:.1%}, which only new cases can "
                "test, since it is set on these. With each fifth of them judged by a threshold "
                f"from the others, {share_text(supported.correct)} get no wrong answer, at a reach "
                f"of {percent(supported.reach)}."
            )
    rule = (
        f"The threshold of {shown}, {source}, cannot promise {asked} correct: only "
        f"{percent(answered.correct.value)} of these {len(predictions):,} cases get no wrong "
        f"answer by it. {offer}"
    )
    return replace(answered, rule=rule, supported=supported)


def back_off_at(predictions: Predictions, hierarchy: Hierarchy, threshold: float) -> BackOff:
    return _Paths.of(predictions, hierarchy).answer(threshold)


def back_off_curve(predictions: Predictions, hierarchy: Hierarchy) -> pd.DataFrame:
    """Correctness against reach at every threshold."""
    paths = _Paths.of(predictions, hierarchy)
    return pd.DataFrame(
        {
            "threshold": THRESHOLDS,
            "correct": _share_at_most(paths.wrong),
            "reach": 1 - _share_at_most(paths.along),
        }
    )


@dataclass(frozen=True, eq=False)
class _Paths:
    """Each case's way down to its most probable class."""

    hierarchy: Hierarchy
    true: Indices
    best: Indices
    along: NDArray[np.float64]
    wrong: NDArray[np.float64]
    patients: NDArray[np.intp] | None

    @classmethod
    def of(cls, predictions: Predictions, hierarchy: Hierarchy) -> "_Paths":
        true, best, along = promise.case_paths(predictions, hierarchy)
        wrong = promise.wrong_probabilities(best, along, true, hierarchy)
        return cls(hierarchy, true, best, along, wrong, patient_codes(predictions.clusters))

    def answer(self, thresholds: float | Floats) -> BackOff:
        levels = promise.levels_above(self.along, thresholds)
        return BackOff(self.hierarchy, self.true, self.best, levels, self.patients)


def _share_at_most(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.searchsorted(np.sort(values, axis=None), THRESHOLDS, side="right") / values.size


def _require_enough_to_cross_fit(paths: _Paths, correctness: float, unit: str) -> None:
    fitted = promise.cases_needed(correctness)
    needed = max(FOLDS, math.ceil(fitted * FOLDS / (FOLDS - 1)))
    count = len(paths.true) if paths.patients is None else int(paths.patients.max()) + 1
    if count < needed:
        raise InputError(
            f"A promise of {100 * correctness:g}% needs at least {needed:,} {unit}, and these "
            f"predictions have {count:,}. Promise less, add {unit}, or add {fitted:,} whose "
            "'split' is 'validation'."
        )
