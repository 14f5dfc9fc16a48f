"""Vectors down to two or three dimensions, for a map."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz.errors import InputError, listing

METHODS = ("pca", "mds", "umap")
MOST_MDS_POINTS = 500
_FEWEST_UMAP_POINTS = 6


def project(
    vectors: NDArray[np.floating[Any]], method: str = "pca", dimensions: int = 2
) -> NDArray[np.float64]:
    """N x `dimensions` coordinates, the same each time. UMAP's first use takes about a minute."""
    if method not in METHODS:
        raise InputError(f"There is no projection '{method}'. Choose from {listing(METHODS)}.")
    points = np.asarray(vectors, dtype=np.float64)
    if method == "umap":
        return _umap(points, dimensions)
    start = _pca(points, dimensions)
    return start if method == "pca" or len(points) < 3 else _mds(points, start)


def _pca(points: NDArray[np.float64], dimensions: int) -> NDArray[np.float64]:
    centred = points - points.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False).Vh[:dimensions]
    return np.pad(centred @ axes.T, ((0, 0), (0, dimensions - len(axes))))


def _mds(points: NDArray[np.float64], start: NDArray[np.float64]) -> NDArray[np.float64]:
    if len(points) > MOST_MDS_POINTS:
        raise InputError(f"MDS is slow beyond {MOST_MDS_POINTS} points. Choose PCA or UMAP.")
    from sklearn.manifold import smacof
    from sklearn.metrics import pairwise_distances

    distances = pairwise_distances(points)
    if not distances.any():
        return start
    placed = smacof(distances, n_components=start.shape[1], init=start, n_init=1)[0]
    return np.asarray(placed, dtype=np.float64)


def _umap(points: NDArray[np.float64], dimensions: int) -> NDArray[np.float64]:
    if len(points) < _FEWEST_UMAP_POINTS:
        raise InputError(f"UMAP needs at least {_FEWEST_UMAP_POINTS} points. Choose PCA or MDS.")
    from umap import UMAP

    reducer = UMAP(
        n_components=dimensions,
        n_neighbors=min(15, len(points) // 2),
        metric="cosine",
        init=_pca(points, dimensions),
        random_state=0,
        n_jobs=1,
    )
    return np.asarray(reducer.fit_transform(points), dtype=np.float64)
