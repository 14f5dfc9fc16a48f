"""How far sets of cases stand out, on the real mistakes and on mistakes dealt out at random."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.metrics.intervals import Codes, Floats, Mask
from hierviz.metrics.slices.slice import Subject

SHUFFLES = 499
_SIZE_RATIO = 1.5
_FEWEST_FOR_A_TREND = 6
_CELLS_AT_ONCE = 1_000_000
_LEAST_SPREAD = 0.7


@dataclass(frozen=True, eq=False)
class Candidates:
    """Sets of one subject's cases. Each is the cases that have two traits, or one given twice."""

    has: NDArray[np.uint8]
    """Traits x cases, eight to a byte."""
    stated: Mask
    """Scopes x cases: those of which a column says anything."""
    scope: Codes
    """Of each trait."""
    pairs: Codes
    """Candidates x 2 traits."""

    def members(self, at: int | slice) -> Mask:
        both = self.has[self.pairs[at, 0]] & self.has[self.pairs[at, 1]]
        return np.unpackbits(both, axis=-1, count=self.stated.shape[1]).view(bool)

    def among(self, at: int | Codes) -> Mask:
        first, second = self.scope[self.pairs[at]].T
        return np.asarray(self.stated[first] & self.stated[second])

    def smaller_sides(self) -> Codes:
        size = np.concatenate([np.count_nonzero(each, axis=1) for each in self._in_blocks()])
        scopes, scope = self._scopes()
        return np.asarray(np.minimum(size, scopes.sum(axis=1)[scope] - size))

    def summing(self) -> Callable[[NDArray[np.float32]], tuple[Floats, Floats]]:
        """Sums the columns of cases x K values: inside each candidate, and on both its sides."""
        from scipy.sparse import csr_array

        cases, (scopes, scope) = self.stated.shape[1], self._scopes()
        sizes, columns = [np.zeros(1, int)], []
        for block in self._in_blocks():
            sizes.append(np.count_nonzero(block, axis=1))
            columns.append(np.flatnonzero(block).astype(np.int32) % cases)
        starts = np.concatenate(sizes).cumsum().astype(np.int32)
        ones = np.ones(starts[-1], np.float32)
        inside = csr_array((ones, np.concatenate(columns), starts), (len(scope), cases)).tocsc()
        return lambda values: (
            (inside @ values).astype(float),
            (scopes @ values).astype(float)[scope],
        )

    def _in_blocks(self) -> Iterator[Mask]:
        step = max(_CELLS_AT_ONCE // self.stated.shape[1], 1)
        return (self.members(slice(at, at + step)) for at in range(0, len(self.pairs), step))

    def _scopes(self) -> tuple[Mask, Codes]:
        """The few distinct values of `among`, and which is each candidate's."""
        kinds = self.scope[self.pairs] @ [len(self.stated), 1]
        _, examples, kind = np.unique(kinds, return_index=True, return_inverse=True)
        return self.among(examples), kind


class Mistakes:
    """A subject's severities from 0 to 1, with the patient of each."""

    def __init__(self, subject: Subject, patients: Codes) -> None:
        self.values = subject.severity / (subject.severity.max() or 1)
        self.patients: Codes = pd.factorize(patients[subject.rows])[0]
        self.sizes = np.bincount(self.patients)

    @cached_property
    def weights(self) -> Floats:
        """The more that one patient's cases fail together, the less each of them counts."""
        residuals = self.values - self.values.mean()
        squares, sizes = residuals @ residuals, self.sizes
        together = (np.bincount(self.patients, residuals) ** 2).sum() - squares
        expected = (sizes * (sizes - 1)).sum() * squares / len(residuals)
        correlation = np.clip(together / expected, 0, 1) if expected else 0
        return np.asarray(1 / (1 + (sizes[self.patients] - 1) * correlation))

    def strengths(self, candidates: Candidates, random: np.random.Generator) -> Floats:
        """Candidates x (the real mistakes, then each shuffle). Above 0, the candidate is worse.

        Each row is scaled by its own spread, so that a set which holds few patients, and swings
        widely, does not set the bar for the others.
        """
        weights, summed = self.weights.astype(np.float32)[:, None], candidates.summing()
        sizes = summed(weights)
        roots = np.hstack([_signed_root(*summed(v * weights), *sizes) for v in self._dealt(random)])
        spread = np.sqrt((roots**2).mean(axis=1, keepdims=True))
        return np.asarray(roots / np.maximum(spread, _LEAST_SPREAD))

    def _dealt(self, random: np.random.Generator) -> Iterator[NDArray[np.float32]]:
        """The real values, then blocks of cases x shuffles.

        Each patient is dealt the results of one with about as many cases, from a random one of
        them on and round again if need be. So results that came together stay together.

        Patients with many cases may fare worse or better than those with few, and that would
        stand out in every shuffle. So a coin decides, for each patient, which way it goes.
        """
        yield self.values[:, None].astype(np.float32)
        sizes, patients, cases = self.sizes, self.patients, len(self.values)
        starts = sizes.cumsum() - sizes
        place = np.argsort(np.argsort(patients, kind="stable")) - starts[patients]
        bands = pd.factorize(np.floor(np.log(sizes) / np.log(_SIZE_RATIO)))[0]
        trend = self._trend(bands)
        # Each patient's results are laid out three times over, which is as far as one is read.
        laid = np.empty((2, 3 * cases), np.float32)
        places = 3 * starts[patients] + place + np.arange(3)[:, None] * sizes[patients]
        laid[0, places], laid[1, places] = self.values, self.values - 2 * trend
        step = max(_CELLS_AT_ONCE // cases, 1)
        for done in range(0, SHUFFLES, step):
            donors = np.empty((len(sizes), min(step, SHUFFLES - done)), np.intp)
            for alike in (np.flatnonzero(bands == band) for band in range(bands.max() + 1)):
                donors[alike] = random.permuted(np.tile(alike, (donors.shape[1], 1)), axis=1).T
            first = 3 * starts[donors]
            if len(sizes) < cases:
                first += (random.random(donors.shape) * sizes[donors]).astype(np.intp)
                first += 3 * cases * random.integers(2, size=donors.shape)
            taken = first[patients]
            taken += place[:, None]
            yield laid.take(taken)

    def _trend(self, bands: Codes) -> Floats:
        """By case, how much worse its patient's band does. A band of a few tells nothing."""
        theirs = bands[self.patients]
        is_told = (np.bincount(bands) >= _FEWEST_FOR_A_TREND)[theirs]
        if not is_told.any():
            return np.zeros(len(theirs))
        means = (np.bincount(theirs, self.values) / np.bincount(theirs))[theirs]
        return np.asarray(is_told * (means - np.average(means, weights=self.weights * is_told)))

    def own_share(self, members: Mask, among: Mask, cells: Codes) -> float:
        """How much of some cases' lead is left when each is compared only within its own cell."""
        sides, weights = 2 * cells + members, self.weights * among
        sizes, totals = (
            np.bincount(sides, each, 2 * cells.max() + 2).reshape(-1, 2).astype(float)
            for each in (weights, weights * self.values)
        )
        alone = _lead(sizes.sum(axis=0, keepdims=True), totals.sum(axis=0, keepdims=True))
        return _lead(sizes, totals) / alone if alone > 0 else 0.0


def _lead(sizes: Floats, totals: Floats) -> float:
    """Mantel and Haenszel's statistic up to a factor, from cells x (outside, inside)."""
    share = sizes[:, 1] / sizes.sum(axis=1).clip(1e-12)
    variance = share @ sizes[:, 0]
    excess = totals[:, 1].sum() - share @ totals.sum(axis=1)
    return float(excess / np.sqrt(variance)) if variance > 1e-9 else 0.0


def _signed_root(inside: Floats, both: Floats, size: Floats, whole: Floats) -> Floats:
    """The root of twice the log likelihood ratio of a rate on each side, against one for both."""

    def likelihood(total: Floats, count: Floats) -> Floats:
        rate = np.clip(total / count, 1e-9, 1 - 1e-9)
        return np.asarray(count * (rate * np.log(rate) + (1 - rate) * np.log1p(-rate)))

    gain = likelihood(inside, size) + likelihood(both - inside, whole - size)
    gain -= likelihood(both, whole)
    return np.asarray(np.sign(inside / size - both / whole) * np.sqrt(2 * gain.clip(0)))
