"""What the classes' names say of their samples: the head `names`, and where `prior` starts."""

from collections.abc import Iterator

import numpy as np

from hierviz.data.dataset import Indices
from hierviz.hierarchy.tree import Hierarchy
from hierviz.training.heads.choosing import Floats, LinearHead


def names_candidates(
    features: Floats, labels: Indices, tree: Hierarchy, names: Floats
) -> Iterator[LinearHead]:
    """Answers with the name that fits a sample best, and learns from none."""
    yield LinearHead(names, np.zeros(len(names)), {})


def expected_means(names: Floats, means: Floats, counts: Indices) -> tuple[Floats, float]:
    """Each class's centred mean as its name predicts it, and the share of `means` that explains.

    One slope is fitted from the names to the means, so names that the samples do not bear out
    count for nothing. A class whose row of `names` is 0 has no name to go by.
    """
    is_named = np.asarray(names.any(axis=1))[:, None]
    if not (weights := counts * is_named[:, 0]).any():
        return np.zeros_like(means), 0.0
    centred = is_named * (names - weights @ names / weights.sum())
    fit, size, whole = (
        float(counts @ (one * other).sum(axis=1))
        for one, other in ((centred, means), (centred, centred), (means, means))
    )
    slope = fit / size if fit > 0 else 0.0
    return slope * centred, slope * fit / (whole or 1)


def shared_with_namesakes(
    residuals: Floats, counts: Indices, rho: float, tree: Hierarchy, expected: Floats
) -> tuple[Floats, Floats]:
    """`posterior_means` and `sibling_residuals`, where like names also make classes related.

    What a name fails to foresee of one class, it fails to foresee of its namesakes too.
    """
    likeness = expected @ expected.T
    kernel = (1 - tree.distance_matrix() / tree.depth + likeness / likeness.diagonal().mean()) / 2
    seen = counts > 0
    inverse = np.linalg.inv(kernel[np.ix_(seen, seen)] + np.diag(rho / counts[seen]))
    evidence = inverse @ residuals[seen]
    return kernel[:, seen] @ evidence, evidence / np.sqrt(inverse.diagonal() / rho)[:, None]
