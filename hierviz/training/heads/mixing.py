"""The mix of two backbones' features that a head is fitted on."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from hierviz.data.dataset import Indices
from hierviz.training.heads.choosing import Candidates, Floats, LinearHead

MIXES = (0.5, 0.7, 0.3, 0.9, 0.1)
"""The first backbone's share of the features' variance. The default first."""


def best_mixed(
    candidates: Candidates, width: int, choose: Callable[[Candidates], LinearHead]
) -> Candidates:
    """`candidates` at the mix that suits their default best. The first backbone has `width`."""

    def defaults(features: Floats, labels: Indices) -> Iterator[LinearHead]:
        return (next(_mixed(candidates, width, mix, features, labels)) for mix in MIXES)

    return partial(_mixed, candidates, width, choose(defaults).settings["mix"])


def _mixed(
    candidates: Candidates, width: int, mix: float, features: Floats, labels: Indices
) -> Iterator[LinearHead]:
    variances = np.split(features.var(axis=0), [width])
    parts = zip((mix, 1 - mix), variances, strict=True)
    scales = np.concatenate(
        [np.full_like(part, np.sqrt(share / (part.sum() or 1))) for share, part in parts]
    )
    for head in candidates(features * scales, labels):
        yield replace(head, weights=head.weights * scales, settings=head.settings | {"mix": mix})
