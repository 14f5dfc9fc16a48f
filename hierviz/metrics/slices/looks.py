"""The branches of a class: its cases, clustered by their features alone."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz.metrics.intervals import Codes, Mask
from hierviz.metrics.slices.slice import FEWEST_CASES

Features = NDArray[np.floating[Any]]

_MOST_CLUSTERED = 600
_COARSE_CLUSTERS, _COARSE_WIDTH, _COARSE_ROUNDS = 400, 64, 4
_LARGEST_SHARE = 0.5


def directions(features: Features, centre: Features) -> NDArray[np.float32]:
    """Centred, and at unit length."""
    centred = np.nan_to_num(features.astype(np.float32) - centre, copy=False)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True).clip(1e-12)
    return centred.astype(np.float32, copy=False)


def branches(points: NDArray[np.float32]) -> Mask:
    """Branches x cases: those of Ward's tree that are neither tiny nor most of the class."""
    from scipy.cluster.hierarchy import linkage
    from scipy.spatial.distance import squareform

    cases = len(points)
    if cases < 2 * FEWEST_CASES:
        return np.zeros((0, cases), bool)
    leaf = _coarse_clusters(points) if cases > _MOST_CLUSTERED else _copies(points)
    centres = _means(points, leaf).astype(float)
    if (leaves := len(centres)) < 2:
        return np.zeros((0, cases), bool)
    products = centres @ centres.T
    squares = products.diagonal()[:, None] + products.diagonal() - 2 * products
    merges = linkage(np.sqrt(squareform(squares, checks=False).clip(0)), "ward")
    nodes = np.eye(2 * leaves - 1, leaves, dtype=bool)
    for node, (left, right) in enumerate(merges[:, :2].astype(int).tolist(), start=leaves):
        nodes[node] = nodes[left] | nodes[right]
    sizes = nodes @ np.bincount(leaf)
    return nodes[(sizes >= FEWEST_CASES) & (sizes <= _LARGEST_SHARE * cases)][:, leaf]


def _copies(points: NDArray[np.float32]) -> Codes:
    """Numbers the distinct points. A cut between equal ones would follow only their order."""
    numbers: dict[bytes, int] = {}
    return np.array([numbers.setdefault(each.tobytes(), len(numbers)) for each in points])


def _coarse_clusters(points: NDArray[np.float32]) -> Codes:
    """A few rounds of k-means along the main directions, in time that is linear in the cases."""
    chosen = np.random.default_rng(0).permutation(len(points))
    if points.shape[1] > _COARSE_WIDTH:
        sample = points[chosen[: 5 * _COARSE_CLUSTERS]]
        sample = sample - sample.mean(axis=0)
        points = points @ np.linalg.qr(sample.T @ (sample @ sample[:_COARSE_WIDTH].T))[0]
    centres = points[chosen[:_COARSE_CLUSTERS]]
    for _ in range(_COARSE_ROUNDS):
        nearest = (points @ centres.T - (centres**2).sum(axis=1) / 2).argmax(axis=1)
        cluster = np.unique(nearest, return_inverse=True)[1]
        centres = _means(points, cluster)
    return cluster


def _means(points: NDArray[np.float32], cluster: Codes) -> NDArray[np.float32]:
    from scipy.sparse import csr_array

    shares = (1 / np.bincount(cluster)[cluster]).astype(np.float32)
    return np.asarray(csr_array((shares, (cluster, np.arange(len(points))))) @ points)
