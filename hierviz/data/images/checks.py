"""Warnings about decoded images."""

import numpy as np

from hierviz.data.dataset import Dataset
from hierviz.data.images.cache import Images
from hierviz.data.ties import equal_pairs
from hierviz.errors import listing


def image_warnings(images: Images) -> list[str]:
    warnings = []
    if images.failures:
        causes = " ".join(list(images.failures.values())[:3])
        warnings.append(f"Images left out as unreadable: {len(images.failures):,}. {causes}")
    if len(images.white_levels) > 1:
        levels = listing((f"{level:g}" for level in images.white_levels), 3)
        warnings.append(
            f"Images of over 8 bits were scaled with different values as white ({levels}), so "
            "their brightness is not comparable. If it matters, convert them to 8 bits yourself."
        )
    return warnings


def label_warnings(dataset: Dataset) -> list[str]:
    """Count the equal images whose label is not their original's, and name one."""
    if dataset.kind != "images":
        return []
    ids, originals = dataset.ids, equal_pairs(dataset.digests)[1]
    if not len(copies := np.flatnonzero(dataset.labels != dataset.labels[originals])):
        return []
    return [
        f"Duplicate images with different labels: {len(copies):,}, such as "
        f"'{ids[originals[copies[0]]]}' and '{ids[copies[0]]}'."
    ]
