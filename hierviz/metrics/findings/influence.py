"""Intervals by patient in closed form, from each patient's influence on a figure.

The influences of two figures subtract, which gives paired differences with no resampling.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hierviz.metrics.intervals import UNDEFINED, Estimate, Floats, patient_codes, wilson
from hierviz.predictions.cases import Cases

Codes = NDArray[np.intp]
Mask = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Patients:
    """The patient of each of some cases, numbered from 0 to below `count`."""

    codes: Codes
    count: int

    @classmethod
    def of(cls, cases: Cases) -> "Patients":
        """Where patients are not known, each case is one."""
        codes = patient_codes(cases.groups)
        codes = np.arange(len(cases)) if codes is None else codes
        return cls(codes, int(codes.max(initial=-1)) + 1)

    def __getitem__(self, rows: Codes | Mask) -> "Patients":
        return Patients(self.codes[rows], self.count)


@dataclass(frozen=True, eq=False)
class Measured:
    """A figure, and how far each patient moves it. NaN where it has no cases to rest on."""

    value: float
    influence: Floats
    cases: int
    patients: int
    effective_patients: float
    """Fewer than `patients` where a few of them have most of the cases."""

    @property
    def variance(self) -> float:
        return float(self.influence @ self.influence)

    @property
    def share(self) -> Estimate:
        """For a figure from 0 to 1: Wilson's interval on the cases that its variance is worth."""
        if math.isnan(self.value):
            return UNDEFINED
        spread = self.value * (1 - self.value)
        cases = self.effective_patients
        if spread > 1e-12 and self.variance > 1e-20 and self.effective_patients > 1:
            widening = _quantile(self.effective_patients) / _quantile(math.inf)
            cases = max(spread / self.variance / widening**2, min(cases, 1.0))
        interval = wilson(self.value * cases, cases)
        return Estimate(self.value, interval.low, interval.high)

    @property
    def change(self) -> Estimate:
        """For a difference of two such figures: Student's interval."""
        if not self.effective_patients > 1:
            return Estimate(self.value, math.nan, math.nan)
        half = _quantile(self.effective_patients) * math.sqrt(self.variance)
        return Estimate(self.value, max(self.value - half, -1.0), min(self.value + half, 1.0))

    def __sub__(self, other: "Measured") -> "Measured":
        return weighted_sum((self, other), (1, -1))


def mean(values: NDArray[np.float64] | Mask, patients: Patients) -> Measured:
    """The mean of a value per case."""
    cases = len(values)
    if cases == 0:
        return Measured(math.nan, np.zeros(patients.count), 0, 0, 0.0)
    value = float(values.mean())
    sizes = np.bincount(patients.codes, minlength=patients.count)
    sums = np.bincount(patients.codes, values, patients.count) - value * sizes
    # Bell and McCaffrey's correction: a patient with many cases pulls the mean towards itself.
    influence = sums / np.sqrt(cases * np.maximum(cases - sizes, 1))
    effective = cases**2 / float(sizes @ sizes)
    return Measured(value, influence, cases, int(np.count_nonzero(sizes)), effective)


def weighted_sum(parts: Sequence[Measured], weights: Sequence[float]) -> Measured:
    """It is as well founded as the smallest of its parts."""
    pairs = list(zip(parts, weights, strict=True))
    return Measured(
        sum(weight * part.value for part, weight in pairs),
        np.sum([weight * part.influence for part, weight in pairs], axis=0),
        min(part.cases for part in parts),
        min(part.patients for part in parts),
        min(part.effective_patients for part in parts),
    )


def _quantile(patients: float) -> float:
    from scipy.special import stdtrit

    return float(stdtrit(max(patients - 1, 1), 0.975))
