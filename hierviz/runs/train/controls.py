"""What the names and the tree each added to a head, by the same fit without them."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from hierviz.data.dataset import Dataset, Indices
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.intervals import mean
from hierviz.networks.backbones.features import Features
from hierviz.training.data import TrainingData
from hierviz.training.fit import fit
from hierviz.training.history import Watcher
from hierviz.training.plans import Plan
from hierviz.workspace.models.run_records import Control


def measure_controls(
    plan: Plan,
    data: TrainingData,
    dataset: Dataset,
    answers: Indices,
    names_on: Callable[[Hierarchy], Features | None],
    watcher: Watcher,
) -> dict[str, Control]:
    """By what each control lacks, "names" or "tree". `answers` are the run's own to the test cases.

    A control chooses its settings as the run did. Nothing is chosen by these scores.
    """
    tree, rows, fits = plan.hierarchy, dataset.split.test, {}
    if data.names is not None and plan.method.learns:
        fits["names"] = plan, replace(data, names=None)
    if plan.method.uses_tree and tree.depth > 1:
        flat = Hierarchy.flat(tree.classes)
        fits["tree"] = replace(plan, hierarchy=flat), replace(data, names=names_on(flat))
    truth, units = dataset.labels[rows], None if dataset.units is None else dataset.units[rows]
    own, controls = tree.distance(truth, answers) / tree.depth, {}
    for lacking, inputs in fits.items():
        given = fit(*inputs, watcher).outputs(rows).probabilities.argmax(axis=1)
        severities = tree.distance(truth, given) / tree.depth
        controls[lacking] = Control(
            accuracies=(float(np.mean(given == truth)), float(np.mean(answers == truth))),
            severities=(float(severities.mean()), float(own.mean())),
            is_clear=not (mean(own, units) - mean(severities, units)).estimate.spans_zero,
        )
    return controls
