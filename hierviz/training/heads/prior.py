"""`prior`: linear discriminant analysis, to which names and related classes lend evidence."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from scipy import sparse

from hierviz.data.dataset import Indices
from hierviz.hierarchy.tree import Hierarchy
from hierviz.training.heads.choosing import BORNE_OUT, NAMES_EXPLAIN, Floats, LinearHead
from hierviz.training.heads.names import expected_means
from hierviz.training.heads.refining import refined

RHOS = (1.0, 0.3, 3.0, 0.1)
"""A sample's variance about its class's mean, over that of the class means. The default first."""
SHRINKAGES = (0.7, 0.9, 0.4, 0.1, 0.001)
"""How far the covariance is pulled to a sphere. The small values serve tables with many rows."""
_NAMED_GAIN = 1.06
"""A name foresees only part of a class's mean, so a class with no samples would win too seldom."""
_ROWS_AT_ONCE = 4096


def prior_candidates(
    features: Floats,
    labels: Indices,
    tree: Hierarchy,
    names: Floats | None = None,
    *,
    refine: bool = False,
) -> Iterator[LinearHead]:
    """A head for each `rho`, `shrinkage` and form, and with `refine` a discriminative one.

    `names` holds each class's name in the features' space. Without them, or with a flat tree, it
    is a control.
    """
    counts = np.bincount(labels, minlength=len(tree.classes))
    members = sparse.csr_array(
        (np.ones(len(labels), features.dtype), (labels, np.arange(len(labels)))),
        shape=(len(counts), len(labels)),
    )
    centre = features.mean(axis=0, dtype=np.float64)
    means = (members @ features - counts[:, None] * centre) / np.maximum(counts, 1)[:, None]
    expected, explained = (0.0, 0.0) if names is None else expected_means(names, means, counts)
    surprises = sibling_residuals(means - expected, counts, 1.0, tree)[counts > 0]
    variances, axes = _noise(features, labels, means + centre, surprises)
    trust = {} if names is None else {NAMES_EXPLAIN: explained}
    gains = np.where((counts == 0) & (explained > BORNE_OUT), _NAMED_GAIN, 1)

    def shrunk_means(rho: float) -> Floats:
        return expected + posterior_means(means - expected, counts, rho, tree)[0]

    for rho in RHOS:
        shrunk = shrunk_means(rho)
        along_axes = shrunk @ axes
        for shrinkage in SHRINKAGES:
            # The shrunk covariance is `shrinkage` in every direction but `axes`.
            corrections = 1 / ((1 - shrinkage) * variances + shrinkage) - 1 / shrinkage
            weights = shrunk / shrinkage + (along_axes * corrections) @ axes.T
            squares = (weights * shrunk).sum(axis=1)
            weights *= gains[:, None]
            offsets, settings = -weights @ centre, {"rho": rho, "shrinkage": shrinkage} | trust
            yield LinearHead(weights, offsets - squares / 2, settings | {"form": "distance"})
            lengths = np.sqrt(np.where(squares > 0, squares, 1))
            yield LinearHead(
                weights / lengths[:, None], offsets / lengths, settings | {"form": "angle"}
            )
    if refine:
        yield refined(features, labels, shrunk_means(RHOS[0]), {"form": "discriminative", **trust})


def _noise(
    features: Floats, labels: Indices, means: Floats, surprises: Floats
) -> tuple[Floats, Floats]:
    """The noise's variances, scaled to a mean of 1 over all D directions, and their axes.

    It is seen in how samples differ from their class's mean, and in how classes differ from what
    their relatives predict. The second needs only one sample a class.
    """
    width = features.shape[1]
    starts = range(0, len(labels), _ROWS_AT_ONCE)
    blocks = (slice(start, start + _ROWS_AT_ONCE) for start in starts)
    residuals = chain((features[rows] - means[labels[rows]] for rows in blocks), [surprises])
    if len(labels) + len(surprises) >= width:
        variances, axes = np.linalg.eigh(sum(part.T @ part for part in residuals))
    else:  # The rows' own products are the smaller problem, and have the same eigenvalues.
        stacked = np.concatenate(list(residuals))
        variances, mixes = np.linalg.eigh(stacked @ stacked.T)
        real = variances > 1e-12 * variances.max()
        variances = variances[real]
        axes = stacked.T @ mixes[:, real] / np.sqrt(variances)
    return variances.clip(0) * width / (variances.sum() or 1), axes


def posterior_means(
    means: Floats, counts: Indices, rho: float, tree: Hierarchy
) -> tuple[Floats, Floats]:
    """The posterior mean and variance of each class's true mean.

    `means` (C x D) average `counts` samples, in whose variance the result's (C x 1) is measured.
    One pass up the tree and one down give `K (K + diag(rho / counts))^-1 means`, where
    `K = 1 - d / L`, without forming that C x C matrix.
    """
    offset = 1 / (rho * tree.depth)  # The variance that each level adds.
    parents = [_parents(tree, level) for level in range(tree.depth)]
    precision, evidence = counts[:, None].astype(float), means * counts[:, None]
    below = []
    for level in reversed(range(tree.depth)):
        passed = 1 / (1 + offset * precision)
        below.append((passed, evidence))
        nodes = len(parents[level])
        total = sparse.csr_array((np.ones(nodes), (parents[level], np.arange(nodes))))
        precision, evidence = total @ (passed * precision), total @ (passed * evidence)
    mean, variance = np.zeros((1, 1)), np.zeros((1, 1))
    for level, (passed, evidence) in enumerate(reversed(below)):
        mean = passed * (mean[parents[level]] + offset * evidence)
        variance = passed * (passed * variance[parents[level]] + offset)
    return mean, variance


def sibling_residuals(means: Floats, counts: Indices, rho: float, tree: Hierarchy) -> Floats:
    """How far each class's mean lies from what all other classes predict, in standard errors."""
    shrunk, variances = posterior_means(means, counts, rho, tree)
    samples = counts[:, None]
    return (means - shrunk) * np.sqrt(samples / (1 - samples * variances))


def _parents(tree: Hierarchy, level: int) -> Indices:
    """Each node's group one level up; the root, 0, for the coarsest."""
    parents = np.zeros(tree.group_counts[level], dtype=np.int64)
    if level:
        parents[tree.group_index[level]] = tree.group_index[level - 1]
    return parents
