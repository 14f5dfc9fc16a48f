"""A run's data, rebuilt from the samples that it recorded and checked to be the very same."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from hierviz.data.dataset import Dataset, Indices, Split
from hierviz.data.images.pixels import ImageShape
from hierviz.data.load import content_fingerprint, read_dataset
from hierviz.data.roster import ABSENT, Roster
from hierviz.data.scarcity import with_fewer
from hierviz.data.shift import apply_shift
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError, listing
from hierviz.hierarchy.vague_answers import without_vague
from hierviz.progress import Progress, no_progress
from hierviz.workspace.data.moved import move_memory
from hierviz.workspace.data.regions import load_region_paths, save_region_paths
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.imported_maps import list_imported_maps, relink_maps
from hierviz.workspace.models.run_samples import RunSamples, run_samples
from hierviz.workspace.models.runs import Run, RunSettings, list_runs, update_settings
from hierviz.workspace.models.studies import relink_studies


def as_trained_on(dataset: Dataset, settings: RunSettings) -> Dataset:
    if settings.collected and settings.collected.all_cases:
        train, validation, test = dataset.split.parts.values()
        return replace(dataset, split=Split(train[:0], validation, np.union1d(train, test)))
    if settings.shift is not None:
        dataset = apply_shift(dataset, settings.shift)
    if settings.per_class is not None:
        dataset = with_fewer(dataset, settings.per_class, settings.options.seed)
    return dataset


def run_dataset(
    workspace: Workspace,
    run: Run,
    *,
    dataset: Dataset | None = None,
    read: Callable[..., Dataset] | None = None,
    progress: Progress = no_progress,
) -> Dataset:
    """The run's data, with its shift applied.

    `dataset` is `run.settings.data`, already loaded. `read` stands in for `read_dataset`, to share
    one reading among runs.
    """
    if dataset is not None and dataset.fingerprint == run.record.data.fingerprint:
        return _rebuilt(run, dataset)
    return _load(run, run.settings.data, read or _reader(workspace, progress))


def relink_data(
    workspace: Workspace, run: Run, source: str, *, progress: Progress = no_progress
) -> Run:
    """Point a run at the new place of its data, if the contents are the same.

    If the data is gone from its old place, all else that used it there follows too.
    """
    spec = DataSpec.checked(**run.settings.data.model_dump() | {"source": source}).resolved()
    _load(run, spec, _reader(workspace, progress))
    old = run.settings.data
    if old.path is None and Path(old.source).is_absolute():
        follow_data(workspace, old.source, spec.source, progress=progress)
    move_memory(workspace, old.source, spec.source)
    return update_settings(run, data=spec)


def follow_data(
    workspace: Workspace, old: str, new: str, *, progress: Progress = no_progress
) -> list[Run]:
    """Point the runs, studies, corrections, maps and regions of moved data at its new path.

    Returns the runs that were left alone, because they were trained on other contents.
    """
    if old == new:
        return []
    move_memory(workspace, old, new)
    read, left = _reader(workspace, progress), []
    for run in list_runs(workspace):
        if run.settings.data.source == old:
            spec = run.settings.data.model_copy(update={"source": new})
            try:
                _load(run, spec, read)
                update_settings(run, data=spec)
            except InputError:
                left.append(run)
    relink_studies(workspace, old, new, left)
    for maps in list_imported_maps(workspace):
        if maps.data.source == old:
            relink_maps(maps, new)
    if regions := load_region_paths(workspace, old):
        moved = [Path(new, p.relative_to(old)) if p.is_relative_to(old) else p for p in regions]
        save_region_paths(workspace, new, moved)
    return left


def _reader(workspace: Workspace, progress: Progress) -> Callable[..., Dataset]:
    return lru_cache(2)(partial(read_dataset, cache=workspace.cache, progress=progress))


def _load(run: Run, spec: DataSpec, read: Callable[..., Dataset]) -> Dataset:
    try:
        own = _rebuilt(run, dataset := _read(run, spec, read))
    except InputError:
        if (as_then := _as_released(run, spec, read)) is None:
            raise
        return as_then
    may_be_regrouped = run.record.format < 3 and dataset.groups is not None
    if may_be_regrouped and content_fingerprint(dataset) != run.record.data.fingerprint:
        return _as_released(run, spec, read) or own
    return own


def _as_released(run: Run, spec: DataSpec, read: Callable[..., Dataset]) -> Dataset | None:
    for release in (2, 1) if run_samples(run).labels is None else (2,):
        with suppress(InputError):
            as_then = _read(run, spec.model_copy(update={"as_release": release}), read)
            return _rebuilt(run, replace(as_then, spec=spec))
    return None


def _read(run: Run, spec: DataSpec, read: Callable[..., Dataset]) -> Dataset:
    then = run.record.data
    features = then.encoder and tuple(column["name"] for column in then.encoder["columns"])
    try:
        dataset = read(spec, as_table=then.kind == "table", features=features)
        if then.kind == "images" and dataset.input_shape != then.input_shape:
            # Files that came since have changed the size that all are decoded to.
            dataset = read(spec, shape=ImageShape(*then.input_shape))
    except InputError as error:
        raise InputError(
            f"The data of run {run.id} cannot be read at '{spec.source}'. If it has moved, give "
            f"its new place on the Data or Train page, "
            f"or with `hierviz runs {run.id} --data PATH`. {error}"
        ) from error
    return dataset


def _rebuilt(run: Run, dataset: Dataset) -> Dataset:
    """The run's own samples, ids, labels and split, whatever else has become of the data."""
    seen, then = run_samples(run), run.record.data
    rows = seen.roster.rows_in(Roster.of(dataset))
    if lost := seen.roster.ids[rows == ABSENT].tolist():
        raise _changed(run, dataset, f"it lacks {len(lost):,} of its samples ({listing(lost, 3)})")
    rebuild = _from_ids if seen.labels is None else _from_contents
    if (own := rebuild(run, dataset, seen, rows)) is not None:
        own = replace(own, fingerprint=then.fingerprint, corrections=seen.corrections)
        used = as_trained_on(own, run.settings)
        if used.class_names == without_vague(run.tree).classes:
            return used
    raise _changed(run, dataset, "its samples have changed")


def _from_contents(run: Run, dataset: Dataset, seen: RunSamples, rows: Indices) -> Dataset | None:
    if seen.labels is None or (dataset.digests[rows] != seen.roster.digests).any():
        return None
    if seen.marks is not None and dataset.class_names != seen.class_names:
        return None
    own = replace(dataset.rearranged(rows, seen.parts), ids=seen.roster.ids, marks=seen.marks)
    return _relabelled(own, seen.labels, seen.class_names)


def _from_ids(run: Run, dataset: Dataset, seen: RunSamples, rows: Indices) -> Dataset | None:
    """For a run of the first release, which can check its samples only all together."""
    wanted, ids = run.record.data.fingerprint, seen.roster.ids
    if dataset.fingerprint == wanted:  # A shift's hidden samples have no recorded id.
        parts = np.full(len(dataset), ABSENT)
        parts[rows] = seen.parts
        return dataset.rearranged(np.arange(len(dataset)), parts)
    order, labels = np.argsort(rows), np.array(dataset.class_names, object)[dataset.labels[rows]]
    if len(moved := np.flatnonzero(ids != dataset.ids[rows])):
        # A moved file's old folder gives its class, and its place in a walk through the folders.
        steps = [name.split("/") for name in ids.tolist()]
        order = np.array(sorted(range(len(ids)), key=lambda at: (steps[at][:-1], steps[at][-1])))
        for at in moved:
            labels[at] = next((step for step in steps[at] if step in run.tree.classes), labels[at])
    own = replace(dataset.rearranged(rows[order], seen.parts[order]), ids=ids[order])
    if not set(labels).issubset(classes := without_vague(run.tree).classes):
        return None
    own = _relabelled(own, np.array([classes.index(name) for name in labels[order]]), classes)
    # Groups that are read now may not have been then.
    return next(
        (one for one in (own, replace(own, groups=None)) if content_fingerprint(one) == wanted),
        None,
    )


def _relabelled(dataset: Dataset, labels: Indices, class_names: tuple[str, ...]) -> Dataset:
    tree = dataset.tree if class_names == dataset.class_names else None
    return replace(dataset, labels=labels, class_names=class_names, tree=tree)


def _changed(run: Run, dataset: Dataset, cause: str) -> InputError:
    return InputError(
        f"The data at '{dataset.spec.source}' is not what run {run.id} was trained on: {cause}. "
        "Restore the original data, or train a new run."
    )
