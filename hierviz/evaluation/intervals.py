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
_DRAWS_AT_ONCE = 4_000_000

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
    """The mean with its percentile interval over resampled cases or patients; seeded.

    Resampling equal values would claim certainty. Given the `limits` that a value could reach, the
    interval then allows for the share of other values that so few cases could have missed.
    """
    numbers = np.asarray(values, dtype=np.float64)
    if len(numbers) == 0:
        return UNDEFINED
    mean = float(numbers.mean())
    sums, sizes = _unit_totals(numbers, groups)
    if limits is not None and (len(sums) == 1 or np.ptp(numbers) == 0):
        unseen = wilson(0, len(sums)).high
        low, high = (mean + unseen * (limit - mean) for limit in limits)
        return Estimate(mean, low, high)
    if len(sums) == 1:
        return Estimate(mean, math.nan, math.nan)
    return percentile_interval(mean, _resampled_means(sums, sizes), len(sums))


def percentile_interval(value: float, resampled: Floats, units: int) -> Estimate:
    """The expanded percentile interval (Hesterberg): the plain one is too narrow for few units."""
    from scipy.special import stdtrit

    reach = math.sqrt(units / (units - 1)) * float(stdtrit(units - 1, _TAIL))
    tail = NormalDist().cdf(reach)
    ordered = np.sort(resampled)
    cut = int(tail * len(ordered))
    return Estimate(value, min(value, float(ordered[cut])), max(value, float(ordered[-1 - cut])))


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


def _resampled_means(sums: Floats, sizes: Floats) -> Floats:
    random = np.random.default_rng(0)
    units = len(sums)
    # Distances take few values, so most units are alike. Drawing how many of each kind there are
    # is the same bootstrap at a cost that does not grow with the cases.
    kinds, counts = np.unique(sums if sizes.max() == 1 else sums + 1j * sizes, return_counts=True)
    if len(kinds) * 8 <= units:
        drawn = random.multinomial(units, counts / units, size=RESAMPLES)
        totals = units if sizes.max() == 1 else drawn @ kinds.imag
        return np.asarray(drawn @ kinds.real / totals, dtype=np.float64)
    means = []
    step = max(1, _DRAWS_AT_ONCE // units)
    for start in range(0, RESAMPLES, step):
        picks = random.integers(units, size=(min(step, RESAMPLES - start), units))
        means.append(sums[picks].sum(axis=1) / sizes[picks].sum(axis=1))
    return np.concatenate(means)
