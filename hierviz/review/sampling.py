"""Choosing cases to read."""

import numpy as np

from hierviz.predictions.classes import Indices
from hierviz.review.classes import ClassReview
from hierviz.review.review import Review
from hierviz.workspace.reviews.reading_lists import RANDOM


def mistakes_by(review: ClassReview, column: str) -> dict[str, Indices]:
    """For each group that one of `review.columns` makes, its mistakes, the worst first."""
    values, rows = review.groups_by(column), review.mistake_rows
    if values is None:
        return {}
    return {str(name): rows[values[rows] == name] for name in values.categories}


def chosen_rows(review: Review, origin: str, most: int, seed: int | None = None) -> Indices:
    """A random sample of all cases, or the worst mistakes."""
    if origin == RANDOM:
        return np.random.default_rng(seed).permutation(len(review.cases))[:most]
    return review.mistake_rows[:most]
