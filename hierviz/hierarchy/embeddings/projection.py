"""Vectors down to two or three dimensions, for a map."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz.errors import InputError, listing

METHODS = ("pca", "umap")
_FEWEST_UMAP_POINTS = 6


def project(
    vectors: NDArray[np.floating[Any]], method: str = "pca", dimensions: int = 2
) -> NDArray[np.float64]:
    """N x `dimensions` coordinates, the same each time. UMAP's first use takes about a minute."""
    if method not in METHODS:
        raise InputError(f"There is no projection '{method}'. Choose from {listing(METHODS)}.")
    points = np.asarray(vectors, dtype=np.float64)
    return _umap(points, dimensions) if method == "umap" else _pca(points, dimensions)


def _pca(points: NDArray[np.float64], dimensions: int) -> NDArray[np.float64]:
    centred = points - points.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False).Vh[:dimensions]
    return np.pad(centred @ axes.T, ((0, 0), (0, dimensions - len(axes))))


def _umap(points: NDArray[np.float64], dimensions: int) -> NDArray[np.float64]:
    if len(points) < _FEWEST_UMAP_POINTS:
        raise InputError(f"UMAP needs at least {_FEWEST_UMAP_POINTS} points. Choose PCA.")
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
