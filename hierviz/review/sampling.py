"""Choosing cases to read."""

import numpy as np

from hierviz.metrics.column_values import column_values
from hierviz.predictions.classes import Indices
from hierviz.review.findings import AnyReview
from hierviz.review.review import Review
from hierviz.workspace.reviews.reading_lists import RANDOM


def mistake_rows(review: AnyReview) -> Indices:
    """Every case with a mistake, the worst first."""
    return review.worst_cases.index.to_numpy() if isinstance(review, Review) else review.worst_rows


def mistakes_by(review: Review, column: str) -> dict[str, Indices]:
    """For each group that one of `review.columns` makes, its mistakes, the worst first."""
    table, rows = review.answers.columns, mistake_rows(review)
    values = None if table is None else column_values(table[column])
    if values is None:
        return {}
    return {str(name): rows[values[rows] == name] for name in values.categories}


def chosen_rows(review: AnyReview, origin: str, most: int, seed: int | None = None) -> Indices:
    """A random sample of all cases, or the worst mistakes."""
    if origin == RANDOM:
        return np.random.default_rng(seed).permutation(len(review.cases))[:most]
    return mistake_rows(review)[:most]
