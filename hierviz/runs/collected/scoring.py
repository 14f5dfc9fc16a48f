"""A collected run's answers, from the vectors that its classifier gave the held-out images."""

import numpy as np
import torch

from hierviz.data.dataset import Dataset, Indices
from hierviz.hierarchy.vague_answers import OTHER_CLASS
from hierviz.networks.collected import MatchedOutputs
from hierviz.predictions.classes import Floats
from hierviz.runs.answering.familiar import fit_images, save_familiar
from hierviz.training.data import Outputs
from hierviz.workspace.models.predictions import PREDICTION_FILES
from hierviz.workspace.models.runs import Run

_AT_ONCE = 256


def match_and_save(
    run: Run, dataset: Dataset, rows: Indices, vectors: Floats
) -> dict[str, Outputs]:
    """`rows` is sorted, and has a vector each."""
    collected = run.settings.collected
    assert collected is not None
    matches = [collected.matches[name] for name in dataset.class_names]
    classes, level = run.tree.classes, run.tree.depth - 1
    head = MatchedOutputs.of(
        matches, collected.outputs, level, run.multi_label, OTHER_CLASS in classes
    )
    head.save(run.weights_path)
    logits = torch.cat([head(part).logits for part in torch.from_numpy(vectors).split(_AT_ONCE)])
    probabilities = (
        logits.sigmoid() if run.multi_label else logits.softmax(1)[:, : len(classes)]
    ).numpy()
    features = vectors[:, collected.outputs :]
    groups = None if dataset.groups is None else dataset.groups[rows]
    save_familiar(run, fit_images(features, dataset.labels[rows], groups))
    places = {name: np.searchsorted(rows, dataset.split.parts[name]) for name in PREDICTION_FILES}
    return {name: Outputs(probabilities[at], features[at], ()) for name, at in places.items()}
