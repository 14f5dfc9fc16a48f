"""Samples that are too close to another, or far from all."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hierviz.data.dataset import Indices
from hierviz.data.ties import joined
from hierviz.progress import Progress, no_progress
from hierviz.training.heads.choosing import Floats

ALONE = -1
MOST_COMPARED = 60_000
"""Comparing every pair takes quadratic time, so larger data is first cut into regions."""
_NEIGHBOURS, _ISOLATION_NEIGHBOURS = 10, 3
_PAIRS_AT_ONCE = 8_000_000


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For each sample, its nearest others in order: N x K."""

    rows: Indices
    distances: Floats

    def close_pairs(self, share: float) -> Indices:
        """2 x P rows that lie within this share of the distance to the last neighbour.

        That is the sample's own or the median one, whichever is less: neither a crowded region
        nor two strays that are merely alike make copies.
        """
        reach = np.minimum(self.distances[:, -1], np.median(self.distances[:, -1]))
        samples, places = np.nonzero(self.distances < share * reach[:, None])
        return np.stack([samples, self.rows[samples, places]])


def nearest(vectors: Floats, progress: Progress = no_progress) -> Neighbours:
    count = min(_NEIGHBOURS, len(vectors) - 1)
    found = np.empty((len(vectors), count), np.int64)
    distances, done = np.empty(found.shape, np.float32), 0
    for region in _regions(vectors, np.arange(len(vectors))):
        centred = vectors[region] - vectors[region].mean(axis=0)
        halves, step = (centred**2).sum(axis=1) / 2, max(_PAIRS_AT_ONCE // len(region), 1)
        step = min(step, max(_PAIRS_AT_ONCE // (count * centred.shape[1]), 1))
        for start in range(0, len(region), step):
            progress(done, len(vectors))
            block = np.arange(start, min(start + step, len(region)))
            farness = halves - centred[block] @ centred.T
            farness[np.arange(len(block)), block] = np.inf
            near = np.argpartition(farness, count - 1, axis=1)[:, :count]
            # Taken again by subtraction: the products above lose the smallest distances.
            exact = np.linalg.norm(centred[near] - centred[block, None], axis=2)
            order = exact.argsort(axis=1, kind="stable")
            found[region[block]] = region[np.take_along_axis(near, order, axis=1)]
            distances[region[block]] = np.take_along_axis(exact, order, axis=1)
            done += len(block)
    return Neighbours(found, distances)


def copy_sets(count: int, pairs: Sequence[Indices]) -> Indices:
    """As `joined`, but `ALONE` for a sample with no link to another."""
    sets = joined(count, pairs)
    return np.where(np.bincount(sets)[sets] > 1, sets, ALONE)


def isolation(neighbours: Neighbours, fence: float) -> tuple[Floats, NDArray[np.bool_]]:
    """The distance to the nearest samples over the median one, and whether it stands out.

    It does if it is `fence` interquartile ranges above the upper quartile (Tukey's rule).
    """
    distances = neighbours.distances[:, :_ISOLATION_NEIGHBOURS].mean(axis=1, dtype=np.float64)
    if not distances.any():
        return distances, distances > 0
    low, median, high = np.percentile(distances[distances > 0], [25, 50, 75])
    return distances / median, distances > high + fence * (high - low)


def _regions(vectors: Floats, rows: Indices) -> Iterator[Indices]:
    """Halve along the direction of most variance until every pair can be compared."""
    if len(rows) <= MOST_COMPARED:
        yield rows
        return
    some = vectors[rows[:: len(rows) // 1000 + 1]]
    direction = np.linalg.svd(some - some.mean(axis=0), full_matrices=False)[2][0]
    for half in np.array_split(rows[np.argsort((vectors @ direction)[rows], kind="stable")], 2):
        yield from _regions(vectors, half)
