"""A finished run again, on another tree."""

from dataclasses import replace
from functools import partial

from hierviz.data.dataset import Dataset
from hierviz.errors import InputError
from hierviz.hierarchy.embeddings.vectors import FROM_TREE, vectors_from_tree
from hierviz.hierarchy.tree import Hierarchy
from hierviz.runs.background import queue_once
from hierviz.runs.prepare import create_run
from hierviz.workspace.models.run_records import RunSettings
from hierviz.workspace.models.runs import Run

_WITH_TREE = {
    "e2e": "hxe", "he2e": "hxe", "cl": "scl", "ncl": "nscl", "rhcl": "nscl", "linear": "prior",
}  # fmt: skip
"""For each method that learns nothing from a tree's groups, the nearest that does."""


def retraining_settings(run: Run) -> RunSettings:
    options = replace(run.settings.options, method=_WITH_TREE.get(run.method, run.method))
    return run.settings.model_copy(update={"options": options, "name": None, "study": None})


def queue_retraining(
    run: Run, settings: RunSettings, dataset: Dataset, tree: Hierarchy, tree_name: str
) -> Run:
    request = f"{settings} {dataset.fingerprint} {tree.paths}"
    tree, vectors = tree.aligned_to(run.tree.classes), run.vectors
    if vectors is not None and vectors.source == FROM_TREE:
        vectors = vectors_from_tree(tree)
    create = partial(
        create_run,
        run.workspace,
        settings,
        tree=tree,
        tree_name=tree_name,
        vectors=vectors,
        dataset=dataset,
    )
    if (new := queue_once(run.workspace, request, create)) is None:
        raise InputError("This run is in the queue already. Follow it on the Train page.")
    return new
