"""Agreement beyond chance: Cohen's kappa for two readers, and Fleiss' for more."""

import numpy as np
from numpy.typing import ArrayLike

from hierviz.metrics.intervals import (
    RESAMPLES,
    UNDEFINED,
    Estimate,
    Floats,
    Labels,
    patient_codes,
)


def kappa(ratings: ArrayLike, groups: Labels | None = None) -> Estimate:
    """Of a table with a row per case and a column per reader. NaN if all its ratings are one.

    The interval is a seeded Bayesian bootstrap over cases or patients. Half a case of agreement
    and half a case of disagreement take part, so that a few cases rated alike do not prove 1.
    """
    kinds, codes = np.unique(ratings, return_inverse=True)
    if len(kinds) < 2:
        return UNDEFINED
    chosen = (codes.reshape(np.shape(ratings))[..., None] == np.arange(len(kinds))).astype(float)
    cases, readers = chosen.shape[:2]
    votes = chosen.sum(axis=1)
    alike = (votes * (votes - 1)).sum(axis=1) / (readers * (readers - 1))
    # Cohen's chance comes from each reader's own shares, and Fleiss' from those of all together.
    shares = [chosen[:, 0], chosen[:, 1]] if readers == 2 else [votes / readers] * 2
    terms = np.column_stack([np.ones(cases), alike, *shares])
    value = float(_from_totals(terms.sum(axis=0)))

    patients = patient_codes(groups)
    units = np.zeros_like(terms)
    np.add.at(units, np.arange(cases) if patients is None else patients, terms)
    units = units[units[:, 0] > 0]
    halves = np.column_stack([(1, 1), (0, 1), np.full((2, 2 * len(kinds)), 1 / len(kinds))])
    sizes = np.append(np.ones(len(units)), (0.5, 0.5))
    weights = np.random.default_rng(0).standard_gamma(sizes, (RESAMPLES, len(sizes)))
    resampled = _from_totals(weights @ np.vstack([units, halves * cases / len(units)]))
    low, high = np.quantile(resampled, (0.025, 0.975))
    return Estimate(value, min(value, max(float(low), -1.0)), max(value, float(high)))


def _from_totals(totals: Floats) -> Floats:
    means = totals[..., 1:] / totals[..., :1]
    first, second = np.split(means[..., 1:], 2, axis=-1)
    chance = (first * second).sum(axis=-1)
    return np.asarray((means[..., 0] - chance) / (1 - chance))
