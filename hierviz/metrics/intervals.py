"""95% intervals: Wilson's for proportions and the bootstrap for other means.

Cases of one patient resemble each other, so wherever `groups` is given the patient is the unit.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

RESAMPLES = 1000
_TAIL = 0.025
_Z = NormalDist().inv_cdf(1 - _TAIL)
_KINDS_AT_ONCE = 1000

Floats = NDArray[np.float64]
Labels = NDArray[Any]


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. What cannot be estimated is NaN."""

    value: float
    low: float
    high: float

    @property
    def spans_zero(self) -> bool:
        return not (self.low > 0 or self.high < 0)

    def scaled(self, factor: float, offset: float = 0.0) -> "Estimate":
        low, high = sorted((offset + factor * self.low, offset + factor * self.high))
        return Estimate(offset + factor * self.value, low, high)


UNDEFINED = Estimate(math.nan, math.nan, math.nan)


def wilson(count: float, total: float) -> Estimate:
    """Wilson's score interval for `count` of `total` independent cases."""
    if total <= 0:
        return UNDEFINED
    share = float(count / total)
    centre = (count + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(total * share * (1 - share) + _Z**2 / 4) / (total + _Z**2)
    low = 0.0 if share == 0 else float(centre - half)
    high = 1.0 if share == 1 else float(centre + half)
    return Estimate(share, low, high)


def proportion(flags: ArrayLike, groups: Labels | None = None) -> Estimate:
    """Wilson's interval for the share of true flags, on the effective number of cases.

    That number is what independent cases would need to be as precise as these patients are: never
    more than the cases, nor fewer than the patients would give if each one's cases were all alike.
    """
    hits = np.asarray(flags, dtype=bool)
    count, total = int(hits.sum()), len(hits)
    if groups is None or total == 0:
        return wilson(count, total)
    sums, sizes = _unit_totals(hits.astype(np.float64), groups)
    share, patients = count / total, len(sizes)
    effective = total**2 / float(sizes @ sizes)
    if patients > 1 and 0 < count < total:
        residuals = sums - share * sizes
        variance = patients / (patients - 1) * float(residuals @ residuals) / total**2
        measured = share * (1 - share) / variance if variance > 0 else total
        effective = min(total, max(effective, measured))
    interval = wilson(share * effective, effective)
    return Estimate(share, interval.low, interval.high)


def bootstrap_mean(
    values: ArrayLike, groups: Labels | None = None, *, limits: tuple[float, float] | None = None
) -> Estimate:
    """The mean, with its interval from the Bayesian bootstrap over cases or patients; seeded.

    No resample holds a worse mistake than was seen, so with few mistakes a bootstrap claims too
    much. Given the `limits` that a value can reach, half a unit at each of them takes part too;
    for values of 0 and 1 that is Jeffreys' interval.
    """
    numbers = np.asarray(values, dtype=np.float64)
    if len(numbers) == 0:
        return UNDEFINED
    mean = float(numbers.mean())
    sums, sizes = _unit_totals(numbers, groups)
    if len(sums) == 1:
        return Estimate(mean, *(limits or (math.nan, math.nan)))
    means = np.sort(_resampled_means(sums, sizes, limits))
    cut = int(_expanded_tail(len(sums)) * RESAMPLES)
    return Estimate(mean, min(mean, float(means[cut])), max(mean, float(means[-1 - cut])))


def patient_codes(groups: Labels | None) -> NDArray[np.intp] | None:
    """Groups as integers, which are much quicker to count again and again than names."""
    return None if groups is None else np.unique(groups, return_inverse=True)[1]


def groups_of(groups: Labels | None, rows: Labels) -> Labels | None:
    return None if groups is None else groups[rows]


def _unit_totals(values: Floats, groups: Labels | None) -> tuple[Floats, Floats]:
    """The sum and the number of values in each independent unit."""
    codes = patient_codes(groups)
    if codes is None:
        return values, np.ones(len(values))
    sums = np.bincount(codes, weights=values).astype(np.float64)
    return sums, np.bincount(codes).astype(np.float64)


def _expanded_tail(units: int) -> float:
    """Hesterberg's correction: with few units, the plain percentiles are too close together."""
    from scipy.special import stdtrit

    return NormalDist().cdf(math.sqrt((units + 1) / (units - 1)) * stdtrit(units - 1, _TAIL))


def _resampled_means(sums: Floats, sizes: Floats, limits: tuple[float, float] | None) -> Floats:
    # Distances take few values, so most units are alike. One weight for each kind of unit gives
    # the same bootstrap at a cost that does not grow with the cases.
    if sizes.max() == 1:
        distinct, alike = np.unique(sums, return_counts=True)
        kinds = np.column_stack([distinct, np.ones(len(distinct))])
    else:
        pairs, alike = np.unique(sums + 1j * sizes, return_counts=True)
        kinds = np.column_stack([pairs.real, pairs.imag])
    counts = alike.astype(np.float64)
    if limits is not None:
        kinds = np.vstack([kinds, sizes.mean() * np.column_stack([limits, (1, 1)])])
        counts = np.append(counts, (0.5, 0.5))
    random, totals = np.random.default_rng(0), np.zeros((RESAMPLES, 2))
    for start in range(0, len(kinds), _KINDS_AT_ONCE):
        some = slice(start, start + _KINDS_AT_ONCE)
        totals += random.standard_gamma(counts[some], (RESAMPLES, len(kinds[some]))) @ kinds[some]
    return totals[:, 0] / totals[:, 1]
