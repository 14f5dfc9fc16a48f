"""A run as a user words it, by names and paths.

The Train page and `hierviz train` both go through here, so the command that the page shows makes
the same run.
"""

import os
import shlex
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial

from hierviz.data.corrections import carried_tree
from hierviz.data.dataset import Dataset
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.files.paths import user_path
from hierviz.hierarchy.embeddings.texts import read_descriptions
from hierviz.hierarchy.embeddings.vectors import (
    FROM_TREE,
    LabelVectors,
    embed_labels,
    vectors_from_tree,
)
from hierviz.networks.backbones.locating import has_text_side
from hierviz.runs.train.named_classes import with_empty_folders
from hierviz.runs.train.prepare import create_run, default_tree
from hierviz.training.naming import wants_names
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import default_recipe, load_recipe
from hierviz.training.settings import Recipe
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import Run, RunSettings
from hierviz.workspace.tree_references import COMPLETED, PRUNED, NamedTree, resolve_tree

# Flags that repeat are named in the singular.
_FLAG_NAMES = {
    "source": "data",
    "hierarchy_columns": "hierarchy-column",
    "findings": "finding",
    "columns": "column",
    "second_backbone": "backbone",
    "class_levels": "class-level",
}


@dataclass(frozen=True)
class RunRequest:
    data: DataSpec
    options: TrainingOptions
    model: str | None = None
    tree: str | None = None
    vectors: str | None = None
    threads: int | None = None
    name: str | None = None
    download: bool = False
    """Whether the backbone may be fetched."""
    descriptions: str | None = None
    """A file of what to read in place of the classes' names."""

    def arguments(self) -> list[str]:
        """What follows `hierviz` on the command line."""
        values = self.data.model_dump(exclude_defaults=True)
        values |= {"tree": self.tree, "vectors": self.vectors, "model": self.model}
        values |= {"descriptions": self.descriptions}
        arguments = ["train"]
        for key, value in values.items():
            for one in value if isinstance(value, tuple) else [value]:
                arguments += _flag(key, one)
        for key, value in (asdict(self.options) | {"threads": self.threads}).items():
            arguments += _flag(key, ",".join(map(_text, value)) if type(value) is tuple else value)
        arguments += _flag("name", self.name)
        return [*arguments, "--download"] if self.download else arguments

    def command_line(self) -> str:
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        return join(["hierviz", *self.arguments()])


def recipe_for(
    model: str | None, dataset: Dataset, options: TrainingOptions | None = None
) -> Recipe:
    if model is not None:
        return load_recipe(model)
    return default_recipe(
        dataset.input_shape, len(dataset.split.train), len(dataset.class_names), options
    )


def tree_for(
    workspace: Workspace,
    request: RunRequest,
    dataset: Dataset,
    embed: Callable[[Sequence[str], str], LabelVectors] | None = None,
) -> NamedTree:
    """The tree over the data's classes, with the label vectors asked for or saved with it.

    `embed` makes the vectors that are asked for by name; by default it downloads nothing.
    """
    vectors, with_samples, dataset = None, dataset, _as_requested(request, dataset)
    if request.vectors is not None and request.vectors != FROM_TREE:
        embed = embed or partial(embed_labels, cache=workspace.cache)
        vectors = embed(dataset.class_names, request.vectors)
    if request.tree is None:
        recipe = recipe_for(request.model, dataset)
        if dataset.modality.has_texts:
            recipe = request.options.applied_to(recipe)
        described = settings_for(request, with_samples).descriptions
        tree = default_tree(workspace, dataset, recipe, vectors, request.download, described)
    else:
        tree = _named_tree(workspace, request.tree, with_samples)
        if dataset is not with_samples:  # The tree need not have a class that has no samples yet.
            completed = COMPLETED + request.tree.removeprefix(PRUNED).removeprefix(COMPLETED)
            tree = _named_tree(workspace, completed, dataset)
    hierarchy = tree.hierarchy.aligned_to(dataset.class_names)
    if request.vectors == FROM_TREE:
        vectors = vectors_from_tree(hierarchy)
    return replace(tree, hierarchy=hierarchy, vectors=vectors or tree.vectors)


def _named_tree(workspace: Workspace, reference: str, dataset: Dataset) -> NamedTree:
    """A tree from before classes were separated or merged is carried along."""
    classes, origins = dataset.class_names, dataset.made_classes
    try:
        return resolve_tree(workspace, reference, classes, prune=True)
    except InputError:
        if not origins:
            raise
    earlier = list(dict.fromkeys(origins.get(name, name) for name in classes))
    tree = resolve_tree(workspace, reference, earlier, prune=True)
    notes = [f"In the tree, '{new}' has the groups of '{old}'." for new, old in origins.items()]
    hierarchy = carried_tree(tree.hierarchy, classes, origins)
    return replace(tree, hierarchy=hierarchy, vectors=None, notes=(*tree.notes, *notes))


def _as_requested(request: RunRequest, dataset: Dataset) -> Dataset:
    """With the classes whose folders are still empty, if the run can answer them by name."""
    if not wants_names(options := request.options):
        return dataset
    named = options.applied_to(recipe_for(request.model, dataset, options)).network.backbone
    backbones = filter(None, [named, options.second_backbone])
    return with_empty_folders(dataset) if any(map(has_text_side, backbones)) else dataset


def settings_for(request: RunRequest, dataset: Dataset) -> RunSettings:
    descriptions = {}
    if request.descriptions is not None:
        classes = _as_requested(request, dataset).class_names
        descriptions = read_descriptions(user_path(request.descriptions), classes)
    return RunSettings(
        data=request.data,
        recipe=recipe_for(request.model, dataset, request.options),
        options=request.options,
        threads=request.threads,
        name=request.name,
        descriptions=descriptions,
    )


def create_requested(
    workspace: Workspace, request: RunRequest, dataset: Dataset, tree: NamedTree
) -> Run:
    return create_run(
        workspace,
        settings_for(request, dataset),
        tree=tree.hierarchy,
        tree_name=tree.name,
        vectors=tree.vectors,
        dataset=_as_requested(request, dataset),
    )


def _flag(key: str, value: object) -> list[str]:
    name = _FLAG_NAMES.get(key, key.replace("_", "-"))
    if isinstance(value, bool):
        return [f"--{name}" if value else f"--no-{name}"]
    return [] if value is None else [f"--{name}", _text(value)]


def _text(value: object) -> str:
    return repr(value).removesuffix(".0") if isinstance(value, float) else str(value)
