"""A whole head, as a contributor would write one: answer with the nearest class mean."""

import numpy as np

from hierviz.training.heads.choosing import LinearHead


def candidates(features, labels, tree, vectors=None):
    means = np.stack([features[labels == label].mean(0) for label in range(len(tree.classes))])
    settings = {"label_vectors": 0 if vectors is None else len(vectors)}
    yield LinearHead(means, -(means**2).sum(1) / 2, settings)
