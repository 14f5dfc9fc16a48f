"""Models that score each sample's classes without having seen it, its group or its copies."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from hierviz.data.dataset import Indices
from hierviz.hierarchy.tree import Hierarchy
from hierviz.progress import Progress
from hierviz.training.heads.choosing import Floats, LinearHead
from hierviz.training.heads.prior import SHRINKAGES, prior_candidates

FOLDS = 10
_FOREST_FOLDS, _TREES, _ROWS_A_TREE = 5, 60, 5000
_VOTES_A_TREE = 100_000
"""A tree stores a vote for every class at every leaf, so many classes must have fewer leaves."""
_LEAST_VOTE = 0.02

Mask = NDArray[np.bool_]


def deal_folds(labels: Indices, units: Indices) -> Indices:
    """Each sample's fold. Units, numbered from 0, stay whole and are dealt class by class."""
    first = np.unique(units, return_index=True)[1]
    order = np.lexsort((np.random.default_rng(0).random(len(first)), labels[first]))
    return np.argsort(order)[units] % FOLDS


def learnable(labels: Indices, folds: Indices) -> Mask:
    """Whether the other folds hold a sample's own class, and another to tell it from."""
    found = np.zeros(len(labels), bool)
    for fold in np.unique(folds):
        seen = np.unique(labels[folds != fold])
        found[folds == fold] = np.isin(labels[folds == fold], seen) & (len(seen) > 1)
    return found


@dataclass(frozen=True, eq=False)
class Discriminants:
    """For each fold, the heads of `prior` in both forms and at every shrinkage."""

    vectors: Floats
    folds: Indices
    heads: dict[int, list[LinearHead]]

    @classmethod
    def fit(
        cls,
        vectors: Floats,
        labels: Indices,
        tree: Hierarchy,
        folds: Indices,
        trusted: Mask,
        progress: Progress,
    ) -> "Discriminants":
        heads = {}
        for fold, rows in _training_rows(folds, trusted, progress):
            candidates = prior_candidates(vectors[rows], labels[rows], tree)
            heads[fold] = [_compact(head) for head in islice(candidates, 2 * len(SHRINKAGES))]
        return cls(vectors, folds, heads)

    def scores(self, rows: Indices) -> Floats:
        """Heads x rows x classes, each row by the heads of its own fold."""
        first = next(iter(self.heads.values()))
        scores = np.zeros((len(first), len(rows), len(first[0].bias)), np.float32)
        for fold, heads in self.heads.items():
            held = self.folds[rows] == fold
            vectors = self.vectors[rows[held]]
            scores[:, held] = [head.logits(vectors) for head in heads]
        return scores


def forest_scores(
    vectors: Floats, labels: Indices, classes: int, folds: Indices, progress: Progress
) -> Floats:
    """The logarithm of a random forest's votes, for columns and pixels: no plane parts those."""
    from sklearn.ensemble import RandomForestClassifier

    # Two folds make one, which halves the time, unless that would hide a whole class.
    fewer = folds % _FOREST_FOLDS
    folds = fewer if (learnable(labels, fewer) == learnable(labels, folds)).all() else folds
    votes = np.zeros((len(labels), classes), np.float32)
    for fold, rows in _training_rows(folds, np.ones(len(labels), bool), progress):
        forest = RandomForestClassifier(
            _TREES,
            max_samples=min(len(rows), _ROWS_A_TREE),
            max_leaf_nodes=max(_VOTES_A_TREE // classes, 2),
            random_state=0,
        ).fit(vectors[rows], labels[rows])
        votes[np.ix_(folds == fold, forest.classes_)] = forest.predict_proba(vectors[folds == fold])
    return np.asarray(np.log(votes + _LEAST_VOTE))


def _training_rows(
    folds: Indices, trusted: Mask, progress: Progress
) -> Iterator[tuple[int, Indices]]:
    for done, fold in enumerate(present := np.unique(folds).tolist()):
        progress(done, len(present))
        if len(rows := np.flatnonzero(trusted & (folds != fold))):
            yield fold, rows


def _compact(head: LinearHead) -> LinearHead:
    return LinearHead(head.weights.astype(np.float32), head.bias.astype(np.float32), {})
