"""Equal rows, and which of them are one sample written twice."""

import numpy as np
import pandas as pd

from hierviz.data.dataset import Digests, Indices, mixed, row_digests
from hierviz.data.encoding import category_codes, holds_numbers
from hierviz.data.roles import FEW_VALUES

_TIMES_CHANCE = 10


def value_digests(features: pd.DataFrame) -> Digests:
    """A number for each row's values, which is the same however the file is saved."""
    digests = np.zeros(len(features), np.uint64)
    for _, column in features.items():
        if holds_numbers(column):
            values = np.nan_to_num(column.to_numpy(np.float64) + 0.0, nan=np.inf).view(np.uint64)
        else:
            codes, keys = category_codes(column)
            values = row_digests(np.frombuffer(key.encode(), np.uint8) for key in keys)[codes]
        digests = mixed(digests + values)
    return digests


def row_copies(features: pd.DataFrame, digests: Digests, labels: Indices) -> Indices | None:
    """A number for each row that its copies share, or None if there are no copies.

    With a few categories many rows must be equal. So equal rows are copies only if they are far
    more than each one's class would have, were its columns drawn independently.
    """
    _, first, sets, sizes = np.unique(
        digests, return_index=True, return_inverse=True, return_counts=True
    )
    class_sizes = np.bincount(labels)[labels]
    rows = np.flatnonzero((sizes[sets] > 1) & (sizes[sets] <= np.maximum(class_sizes // 4, 3)))
    equals, expected = sizes[sets[rows]], class_sizes[rows].astype(float)
    for _, column in features.items():
        if (expected * _TIMES_CHANCE < equals).all():
            break
        codes, values = pd.factorize(column, use_na_sentinel=False)
        cells = pd.factorize(codes * (labels.max() + 1) + labels)[0]
        alike = np.bincount(cells)[cells[rows]]
        if holds_numbers(column) and len(values) > FEW_VALUES:
            alike = (alike - equals).clip(0)  # A measurement is not common for being copied.
        expected *= alike / class_sizes[rows]
    unlikely = np.bincount(sets[rows[expected * _TIMES_CHANCE < equals]], minlength=len(sizes))
    is_copy = (unlikely == sizes)[sets]
    return np.where(is_copy, first[sets], np.arange(len(sets))) if is_copy.any() else None
