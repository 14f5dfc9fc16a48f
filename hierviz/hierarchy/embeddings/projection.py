"""Vectors down to two or three dimensions, for a map."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz.errors import InputError, listing

METHODS = ("pca", "umap")
FEWEST_UMAP_POINTS = 6
MOST_QUICK_POINTS = 2_000
"""Up to here UMAP's steps are taken in NumPy, in less time than umap-learn needs to compile."""
_EPOCHS, _NEGATIVES = 200, 5
_A, _B = 0.992, 1.112  # UMAP's curve for a least distance of 0.3.


def project(
    vectors: NDArray[np.floating[Any]], method: str = "pca", dimensions: int = 2
) -> NDArray[np.float64]:
    """N x `dimensions` coordinates, the same each time."""
    if method not in METHODS:
        raise InputError(f"There is no projection '{method}'. Choose from {listing(METHODS)}.")
    points = np.asarray(vectors, dtype=np.float64)
    return _umap(points, dimensions) if method == "umap" else _pca(points, dimensions)


def _pca(points: NDArray[np.float64], dimensions: int) -> NDArray[np.float64]:
    centred = points - points.mean(axis=0)
    axes = np.linalg.svd(centred, full_matrices=False).Vh[:dimensions]
    return np.pad(centred @ axes.T, ((0, 0), (0, dimensions - len(axes))))


def _umap(points: NDArray[np.float64], dimensions: int) -> NDArray[np.float64]:
    if len(points) < FEWEST_UMAP_POINTS:
        raise InputError(f"UMAP needs at least {FEWEST_UMAP_POINTS} points. Choose PCA.")
    neighbours, start = min(15, len(points) // 2), _pca(points, dimensions)
    if len(points) <= MOST_QUICK_POINTS:
        return _laid_out(_memberships(points, neighbours), start)
    from umap import UMAP

    reducer = UMAP(
        n_components=dimensions,
        n_neighbors=neighbours,
        min_dist=0.3,
        metric="cosine",
        init=start,
        random_state=0,
        n_jobs=1,
    )
    return np.asarray(reducer.fit_transform(points), dtype=np.float64)


def _memberships(points: NDArray[np.float64], neighbours: int) -> NDArray[np.float64]:
    """UMAP's fuzzy graph by cosine distance: how surely each two points are neighbours."""
    unit = points / np.linalg.norm(points, axis=1, keepdims=True).clip(min=1e-12)
    distances = 1 - unit @ unit.T
    np.fill_diagonal(distances, np.inf)
    nearest = np.argpartition(distances, neighbours, axis=1)[:, :neighbours]
    gaps = np.take_along_axis(distances, nearest, axis=1)
    gaps -= gaps.min(axis=1, keepdims=True)
    # Bisection, for the scale at which each point has log2(neighbours) neighbours in all.
    scale = np.full((len(points), 1), 0.01)
    for step in 8 / 2 ** np.arange(16):
        excess = np.exp(-gaps / scale).sum(axis=1, keepdims=True) - np.log2(neighbours)
        scale *= 2 ** (-step * np.sign(excess))
    graph = np.zeros_like(distances)
    np.put_along_axis(graph, nearest, np.exp(-gaps / scale), axis=1)
    return np.asarray(graph + graph.T - graph * graph.T)


def _laid_out(graph: NDArray[np.float64], start: NDArray[np.float64]) -> NDArray[np.float64]:
    """UMAP's descent, with an epoch's moves made at once: neighbours pull, and others push."""
    random, (heads, tails) = np.random.default_rng(0), np.nonzero(graph)
    chances = graph[heads, tails]
    places = 5 * start.T / max(abs(start).max(), 1e-12) + random.normal(0, 1e-3, start.T.shape)
    for rate in np.linspace(0.5, 0, _EPOCHS, endpoint=False):
        drawn = random.random(len(heads)) < chances
        pulled, pushed = heads[drawn], heads[drawn].repeat(_NEGATIVES)
        moved = np.concatenate([pulled, pushed])
        others = np.concatenate([tails[drawn], random.integers(len(graph), size=len(pushed))])
        apart = places.take(moved, axis=1) - places.take(others, axis=1)
        squares = (apart**2).sum(axis=0) + 1e-3
        curve = _A * squares**_B
        force = 2 * _B / (squares * (1 + curve))
        force[: len(pulled)] *= -2 * curve[: len(pulled)]  # An edge pulls both of its ends.
        force[len(pulled) :] *= 1 - graph[pushed, others[len(pulled) :]]
        for axis, moves in zip(places, (force * apart).clip(-4, 4), strict=True):
            axis += rate * np.bincount(moved, moves, len(graph))
    return np.asarray(places.T)
