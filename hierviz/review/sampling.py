"""Choosing cases to read."""

import numpy as np

from hierviz.predictions.classes import Indices
from hierviz.review.review import Review
from hierviz.workspace.reviews.reading_lists import RANDOM


def chosen_rows(review: Review, origin: str, most: int, seed: int | None = None) -> Indices:
    """A random sample of all cases, or the worst mistakes."""
    if origin == RANDOM:
        return np.random.default_rng(seed).permutation(len(review.cases))[:most]
    return review.mistake_rows[:most]
