"""Logistic regression that starts from the class means, and leaves them as samples grow."""

import numpy as np
from scipy.optimize import minimize

from hierviz.data.dataset import Indices
from hierviz.training.heads.choosing import Floats, LinearHead

# For features whose mean squared distance from their centre is 1. They were set on training
# samples of CLINC150 and of groceries.
_START, _PENALTY, _MARGIN, _BIAS_SCALE = 8.0, 0.05, 2.0, 0.3
_STEPS = 20
_MOST_LOGITS = 10_000_000


def refined(
    features: Floats, labels: Indices, means: Floats, settings: dict[str, object]
) -> LinearHead:
    """Minimise the log loss, with a penalty on the distance from the directions of `means`.

    `means` are centred. Every class weighs the same. Without the margin, a start that already gets
    the training samples right would learn nothing from them.
    """
    centre = features.mean(axis=0)
    scale = float(np.sqrt(features.var(axis=0).sum())) or 1.0
    rows, labels = _with_stand_ins(features - centre, labels, means)
    rows = np.column_stack([rows / scale, np.full(len(rows), _BIAS_SCALE)]).astype(np.float32)
    lengths = np.linalg.norm(means, axis=1, keepdims=True).clip(1e-12)
    start = np.pad(_START * means / lengths, ((0, 0), (0, 1))).astype(np.float32)
    weights = start if len(rows) * len(means) > _MOST_LOGITS else _fitted(rows, labels, start)
    slopes = weights[:, :-1] / scale
    return LinearHead(slopes, _BIAS_SCALE * weights[:, -1] - slopes @ centre, settings)


def _with_stand_ins(rows: Floats, labels: Indices, means: Floats) -> tuple[Floats, Indices]:
    """Gives a class with no samples some about its predicted mean, or it could only ever lose."""
    counts = np.bincount(labels, minlength=len(means))
    lacking = np.flatnonzero(counts == 0).repeat(int(np.median(counts[counts > 0])))
    lenders = np.random.default_rng(0).integers(len(rows), size=len(lacking))
    borrowed = rows[lenders] - means[labels[lenders]] + means[lacking]
    return np.concatenate([rows, borrowed]), np.concatenate([labels, lacking])


def _fitted(rows: Floats, labels: Indices, start: Floats) -> Floats:
    own = np.arange(len(labels)), labels
    shares = (len(labels) / len(start) / np.bincount(labels)[labels]).astype(np.float32)

    def loss_and_gradient(flat: Floats) -> tuple[float, Floats]:
        logits = rows @ (start + flat.reshape(start.shape).astype(np.float32)).T
        logits[own] -= _MARGIN
        logits -= logits.max(axis=1, keepdims=True)
        errors = np.exp(logits.clip(-40))  # The floor avoids subnormal numbers, which are slow.
        totals = errors.sum(axis=1)
        loss = np.sum(shares * (np.log(totals) - logits[own]), dtype=np.float64)
        errors *= (shares / totals)[:, None]
        errors[own] -= shares
        return float(loss + _PENALTY * flat @ flat / 2), (errors.T @ rows).ravel() + _PENALTY * flat

    options = {"maxiter": _STEPS, "maxcor": 5}
    found = minimize(
        loss_and_gradient, np.zeros(start.size), jac=True, method="L-BFGS-B", options=options
    )
    return np.asarray(start + found.x.reshape(start.shape))
