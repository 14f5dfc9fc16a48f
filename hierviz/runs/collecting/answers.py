"""From a model's outputs and a loader's labels to one class a case, or a score per finding."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor

from hierviz.errors import InputError
from hierviz.predictions.classes import Floats, Indices, Predictions
from hierviz.predictions.findings import ABSENT, PRESENT, UNCERTAIN, FindingScores


def has_findings(labels: Tensor, multi_label: bool | None) -> bool:
    """Unless told: whether the labels are rows that do not each mark one class."""
    if multi_label is not None:
        return multi_label
    rows = _rows(labels)
    return rows.shape[1] > 1 and not (_is_one_hot(rows) and rows.min() >= 0)


def class_labels(labels: Tensor) -> Indices:
    rows = _rows(labels)
    if rows.shape[1] > 1 and not _is_one_hot(rows):
        raise InputError(
            "The loader gives several labels for a sample, or none. Leave out multi_label=False."
        )
    return (rows[:, 0].long() if rows.shape[1] == 1 else rows.long().argmax(1)).numpy()


def class_answers(
    scores: Tensor,
    true: Indices,
    names: tuple[str, ...],
    outputs: str | None,
    *,
    classes: tuple[str, ...],
    matched_only: bool,
    **fields: Any,
) -> Predictions:
    """`true` indexes `classes`, which are the `names` of the outputs and then any without one."""
    _check_scores(scores, len(true), names)
    if true.min() < 0 or true.max() >= len(classes):
        raise InputError(
            f"The labels run from {true.min()} to {true.max()}, but {len(names):,} class names "
            f"mean 0 to {len(names) - 1}. Give a name for every class."
        )
    allowed = np.isin(np.arange(len(names)), true) if matched_only else None
    probabilities = _probabilities(scores, outputs, allowed)
    probabilities = np.pad(probabilities, ((0, 0), (0, len(classes) - len(names))))
    return Predictions(
        classes, true, probabilities.argmax(axis=1), probabilities=probabilities, **fields
    )


def finding_answers(
    scores: Tensor, labels: Tensor, names: tuple[str, ...], outputs: str | None, **fields: Any
) -> FindingScores:
    scores = scores[:, None] if scores.ndim == 1 else scores
    _check_scores(scores, len(labels), names)
    truth = _rows(labels).double().numpy()
    if truth.shape[1] != len(names) or not np.isin(truth, (PRESENT, ABSENT, UNCERTAIN)).all():
        raise InputError(
            f"With several labels a sample, the loader must give each of the {len(names):,} "
            "findings as 1 (present), 0 (absent) or -1 (uncertain)."
        )
    if outputs == "logits" or (outputs is None and not _in_range(scores)):
        scores = scores.sigmoid()
    elif not _in_range(scores):
        raise InputError("The model's outputs are not all from 0 to 1. Pass outputs='logits'.")
    return FindingScores(names, truth.astype(np.int8), scores.numpy(), **fields)


def finding_table(scores: FindingScores) -> pd.DataFrame:
    """The table that `findings_from_tables` reads back."""
    cases = {"id": scores.ids, "group": scores.groups, "path": scores.paths}
    parts = [pd.DataFrame({name: cells for name, cells in cases.items() if cells is not None})]
    for prefix, values in (("true", scores.truth), ("score", scores.scores)):
        parts.append(pd.DataFrame(values, columns=[f"{prefix}:{n}" for n in scores.findings]))
    return pd.concat(parts, axis=1)


def _rows(labels: Tensor) -> Tensor:
    return labels.reshape(len(labels), -1)


def _is_one_hot(rows: Tensor) -> bool:
    return bool(((rows != 0).sum(1) == 1).all())


def _in_range(scores: Tensor) -> bool:
    return bool(scores.min() >= 0 and scores.max() <= 1)


def _check_scores(scores: Tensor, count: int, names: tuple[str, ...]) -> None:
    if scores.shape != (count, len(names)):
        raise InputError(
            f"The model's output has shape {tuple(scores.shape)}, for {count:,} samples and "
            f"{len(names):,} class names. It needs one column for each name."
        )
    if scores.isnan().any() or scores.isposinf().any():
        raise InputError("The model returned NaN. Check its weights and the preprocessing.")


def _probabilities(
    scores: Tensor, outputs: str | None, allowed: NDArray[np.bool_] | None
) -> Floats:
    if outputs == "probabilities" or (outputs is None and _in_range(scores)):
        if not _in_range(scores) or (scores.sum(1) - 1).abs().max() >= 0.01:
            raise InputError(
                "The model's outputs do not add up to 1. If they are logits, pass "
                "outputs='logits'. If they are independent scores, pass multi_label=True."
            )
        if allowed is None:
            return scores.numpy()
        scores = scores.clamp(min=torch.finfo(scores.dtype).tiny).log()
    if allowed is not None:
        scores = scores.masked_fill(torch.from_numpy(~allowed), -torch.inf)
    return scores.softmax(1).numpy()
