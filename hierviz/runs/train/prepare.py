"""From settings to a queued run in the workspace."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from hierviz.data.dataset import Dataset
from hierviz.data.summary import sample_notes
from hierviz.errors import InputError
from hierviz.files.atomic import atomic_path
from hierviz.hierarchy.clustering import Dendrogram
from hierviz.hierarchy.embeddings.vectors import LabelVectors, default_vectors
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import with_vague
from hierviz.networks.architecture import BackboneFacts
from hierviz.networks.backbones.locating import canonical_name, find_model, locate
from hierviz.networks.backbones.originals import needs_whole
from hierviz.networks.backbones.samples import require_suited
from hierviz.runs.data import as_trained_on, open_dataset
from hierviz.runs.name_sources import NameSources
from hierviz.training.methods import METHODS
from hierviz.training.naming import require_readable_names
from hierviz.training.plans import Plan, build_plan
from hierviz.training.settings import Recipe
from hierviz.workspace.data.regions import region_paths
from hierviz.workspace.folders import new_folder
from hierviz.workspace.home import Workspace
from hierviz.workspace.models import claims
from hierviz.workspace.models.run_records import (
    RECORD_FILE,
    STATE_FILE,
    DataSummary,
    RunRecord,
    RunSettings,
    RunState,
    revision_fields,
    write_stored,
)
from hierviz.workspace.models.run_samples import save_samples
from hierviz.workspace.models.runs import VECTORS_FILE, Run, new_run_id, tidy_name
from hierviz.workspace.tree_references import NamedTree


def default_tree(
    workspace: Workspace,
    dataset: Dataset,
    recipe: Recipe,
    vectors: LabelVectors | None = None,
    download: bool = False,
    descriptions: Mapping[str, str] | None = None,
) -> NamedTree:
    """The data's own tree, else its clustered class names or their descriptions, else a flat one.

    The names of texts are read by the recipe's sentence model, which `download` lets it fetch.
    """
    if dataset.tree is not None:
        return NamedTree(dataset.tree, dataset.name, vectors=vectors)
    names = dataset.class_names
    source = recipe.network.backbone if dataset.modality.has_texts and not vectors else None
    if source:
        require_suited(source, dataset)
        source = locate(source, download=True).name if download else canonical_name(source)
    sources = NameSources(names, workspace.cache, source, descriptions=descriptions or {})
    try:
        sources = sources if vectors else sources.with_best(dataset.modality)
        vectors = (vectors or sources.vectors()).aligned_to(names)
    except InputError as error:
        warning = (
            "The class names could not be clustered, so the tree is flat and every mistake counts "
            f"the same. {error}"
        )
        return NamedTree(Hierarchy.flat(names), "flat", notes=(warning,))
    counts = recipe.levels and [count for count in recipe.levels if count < len(names)]
    clustered = Dendrogram.of(names, vectors.vectors).cut(counts or None, sources.naming)
    return NamedTree(clustered, "clustered names", vectors=vectors)


def plan_for(
    settings: RunSettings, tree: Hierarchy, dataset: Dataset, backbone: BackboneFacts | None = None
) -> Plan:
    # A collected model may have no training split, and its plan only describes its head.
    samples = len(dataset if settings.collected else dataset.split.train)
    recipe, options = settings.recipe, settings.options
    for name in settings.backbones:
        require_suited(name, dataset)
    plan = build_plan(recipe, options, tree, dataset.input_shape, samples, backbone)
    require_readable_names(options, settings.backbones, tree, settings.descriptions)
    criterion = plan.recipe.loss.criterion if plan.method.iterates else "cross-entropy"
    is_usable = plan.method.takes_findings
    if settings.data.multi_label and not (is_usable and criterion == "cross-entropy"):
        culprit = f"loss '{criterion}'" if is_usable else f"method '{plan.options.method}'"
        usable = [name for name, method in METHODS.items() if method.takes_findings]
        raise InputError(
            f"The {culprit} needs one place in the tree for each image, and {dataset.name} has "
            f"several findings an image. Choose one of {', '.join(usable)}, with the plain loss."
        )
    return plan


def create_run(
    workspace: Workspace,
    settings: RunSettings,
    *,
    tree: Hierarchy | None = None,
    tree_name: str | None = None,
    vectors: LabelVectors | None = None,
    dataset: Dataset | None = None,
    before_adding: Callable[[str], object] = lambda run_id: None,
) -> Run:
    """Check the settings and store a queued run, which this process holds until it is executed.

    `dataset` is `settings.data` already loaded, before any shift; `tree` and `vectors` cover the
    classes after it. A backbone is neither fetched nor loaded until the run is executed.
    """
    if dataset is None:
        dataset = open_dataset(workspace, settings.data)
    whole, dataset = dataset, as_trained_on(dataset, settings)
    if tree is None:
        recipe = settings.options.applied_to(settings.recipe)
        default = default_tree(
            workspace, dataset, recipe, vectors, descriptions=settings.descriptions
        )
        tree, tree_name, vectors = default.hierarchy, default.name, default.vectors
    answers = tree.classes if settings.collected else ()
    tree = with_vague(tree.aligned_to(dataset.class_names), answers)
    plan = plan_for(settings, tree, dataset)
    if vectors is not None:
        vectors = vectors.aligned_to(tree.classes)
    elif plan.method.uses_vectors:
        vectors = default_vectors(tree, cache=workspace.cache)

    tidied: dict[str, object] = {"data": settings.data.resolved(), "name": tidy_name(settings.name)}
    if backbones := [canonical_name(name) for name in settings.backbones]:
        second = next(iter(backbones[1:]), None)
        if second == backbones[0]:
            raise InputError(f"The backbone {second} is given twice. Leave one out.")
        tidied["options"] = replace(settings.options, backbone=backbones[0], second_backbone=second)
    record = RunRecord(
        settings=settings.model_copy(update=tidied),
        data=_summary(dataset),
        tree=tree.paths,
        tree_name=tree_name or "given",
        vectors_source=None if vectors is None else vectors.source,
        flops=0 if backbones else plan.flops,
        whole_images=_sees_whole(workspace, settings, dataset),
        **revision_fields(
            [files.revision if files else None for files in map(find_model, backbones)]
        ),
    )
    run_id = new_run_id(workspace, settings.method)
    run = Run(workspace, run_id, record, RunState(status="queued"))
    claims.claim(workspace, run.id)
    try:
        before_adding(run.id)
        with new_folder(workspace, "runs", run.id) as folder:
            _fill(folder, run, vectors)
            save_samples(folder, whole, dataset)
    except BaseException:
        claims.release(workspace, run.id)
        raise
    return run


def _sees_whole(workspace: Workspace, settings: RunSettings, dataset: Dataset) -> bool:
    asked = settings.options.whole_images
    if not settings.network.backbone or not dataset.modality.has_pictures:
        if asked is False:
            raise InputError("Only a backbone crops images. Add one, or leave whole-images out.")
        return False
    if asked is not None or not settings.has_samples:
        return bool(asked)
    return needs_whole(dataset) or bool(region_paths(workspace, settings.data.resolved()))


def _summary(dataset: Dataset) -> DataSummary:
    return DataSummary(
        name=dataset.name,
        kind=dataset.kind,
        fingerprint=dataset.fingerprint,
        input_shape=dataset.input_shape,
        encoder=None if dataset.encoder is None else dataset.encoder.model_dump(mode="json"),
        target=dataset.target,
        notes=sample_notes(dataset),
        has_test_split=len(dataset.split.test) > 0,
    )


def _fill(folder: Path, run: Run, vectors: LabelVectors | None) -> None:
    write_stored(run.record, folder / RECORD_FILE)
    write_stored(run.state, folder / STATE_FILE)
    if vectors is not None:
        with atomic_path(folder / VECTORS_FILE) as draft:
            np.savez(draft, vectors=vectors.vectors)
