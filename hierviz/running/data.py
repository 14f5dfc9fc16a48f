"""A run's data, found again and checked to be the very data that it was trained on."""

import numpy as np

from hierviz.data.dataset import Dataset
from hierviz.data.load import load_dataset
from hierviz.data.shift import apply_shift
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.progress import Progress, no_progress
from hierviz.workspace.home import Workspace
from hierviz.workspace.runs import Run, RunSettings, update_settings


def as_trained_on(dataset: Dataset, settings: RunSettings) -> Dataset:
    return dataset if settings.shift is None else apply_shift(dataset, settings.shift)


def run_dataset(
    workspace: Workspace,
    run: Run,
    *,
    dataset: Dataset | None = None,
    progress: Progress = no_progress,
) -> Dataset:
    """The run's data, with its shift applied. `dataset` is `run.settings.data`, already loaded."""
    if dataset is None:
        dataset = _load(workspace, run, run.settings.data, progress)
    return _checked(run, dataset)


def relink_data(
    workspace: Workspace, run: Run, source: str, *, progress: Progress = no_progress
) -> Run:
    """Point a run at the new place of its data, if the contents are the same."""
    spec = DataSpec.checked(**run.settings.data.model_dump() | {"source": source}).resolved()
    _checked(run, _load(workspace, run, spec, progress))
    return update_settings(run, data=spec)


def _load(workspace: Workspace, run: Run, spec: DataSpec, progress: Progress) -> Dataset:
    try:
        return load_dataset(spec, cache=workspace.cache, progress=progress)
    except InputError as error:
        raise InputError(
            f"The data of run {run.id} cannot be read at '{spec.source}'. If it has moved, give "
            f"its new place on the Train page, or with `hierviz runs {run.id} --data PATH`. {error}"
        ) from error


def _checked(run: Run, dataset: Dataset) -> Dataset:
    if dataset.fingerprint == run.record.data.fingerprint:
        used = as_trained_on(dataset, run.settings)
        if used.class_names == run.tree.classes and all(
            np.array_equal(used.ids[rows], run.split_ids(name))
            for name, rows in used.split.parts.items()
        ):
            return used
    raise InputError(
        f"The data at '{dataset.spec.source}' is not what run {run.id} was trained on: its samples "
        "or its split have changed. Restore the original data, or train a new run."
    )
