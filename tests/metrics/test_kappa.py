import math

import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from hierviz.metrics.kappa import kappa


def readings(random, cases, readers, care=0.7, shares=(0.6, 0.3, 0.1)):
    """Each reader gives a case's own mark, or else guesses. Their kappa is `care` squared."""
    guesses = random.choice(3, (cases, readers + 1), p=shares)
    return np.where(random.random((cases, readers)) < care, guesses[:, :1], guesses[:, 1:])


@pytest.mark.parametrize("cases", [5, 40, 500])
def test_two_readers_give_scikit_learns_cohens_kappa(cases):
    ratings = np.array(["a", "b", "c"])[readings(np.random.default_rng(cases), cases, 2)]
    assert kappa(ratings).value == pytest.approx(cohen_kappa_score(*ratings.T), abs=1e-12)


def test_more_readers_give_fleiss_kappa():
    # Pairs alike: (1 + 1/3 + 1/3 + 1) / 4 = 2/3. Chance: (5² + 6² + 1²) / 12² = 31/72.
    ratings = [list("aaa"), list("aab"), list("bbc"), list("bbb")]
    assert kappa(ratings).value == pytest.approx((2 / 3 - 31 / 72) / (1 - 31 / 72))


def test_one_kind_of_mark_has_no_kappa_and_a_few_alike_prove_little():
    assert math.isnan(kappa([["a", "a"]] * 9).value)
    few = kappa([["a", "a"], ["b", "b"]] * 3)
    assert (few.value, few.high) == (1, 1)
    assert few.low < 0.6


@pytest.mark.parametrize("readers", [2, 4])
def test_the_interval_covers_the_true_kappa(readers):
    random = np.random.default_rng(0)
    found = [kappa(readings(random, 40, readers)) for _ in range(200)]
    assert 0.91 <= np.mean([each.low <= 0.49 <= each.high for each in found]) <= 0.99


def test_copies_of_one_patients_case_do_not_narrow_the_interval():
    ratings = readings(np.random.default_rng(1), 30, 2)
    once, copied = kappa(ratings), kappa(ratings.repeat(5, axis=0), np.arange(30).repeat(5))
    assert (copied.low, copied.high) == pytest.approx((once.low, once.high))
