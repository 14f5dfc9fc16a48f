"""From a `DataSpec` to a `Dataset`, whatever the source."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hierviz.data.catalog.builtin import (
    CLUTTER,
    DOWNLOADS,
    OBESITY_TARGET,
    SAMPLE_FILE,
    download_path,
)
from hierviz.data.catalog.chexpert import chexpert_samples
from hierviz.data.catalog.clutter import clutter_file
from hierviz.data.catalog.mimic import mimic_samples
from hierviz.data.catalog.nih import nih_samples
from hierviz.data.dataset import Dataset, fingerprint
from hierviz.data.encoding import category_codes, holds_numbers
from hierviz.data.images.arrays import load_image_arrays
from hierviz.data.images.checks import label_warnings
from hierviz.data.images.folders import class_folder_samples
from hierviz.data.images.pixels import ImageShape
from hierviz.data.images.samples import ImageSamples, load_image_files
from hierviz.data.images.table import image_table_samples
from hierviz.data.sources import DESCRIPTIONS, OPTIONS, Source, identify
from hierviz.data.spec import SAMPLE, DataSpec
from hierviz.data.splits import with_ties_kept
from hierviz.data.tables.load import load_table
from hierviz.errors import InputError, listing
from hierviz.files.tables.reading import table_name
from hierviz.hierarchy.builtin import builtin_tree_for
from hierviz.progress import Progress, no_progress

_FEW_SAMPLES = 10
_GROUP_REMEDIES = {
    "arrays": "Add an array named groups, or groups_train and groups_test.",
    "folders": "Give a group pattern instead.",
    "table": "Name a group column instead.",
}


def load_dataset(
    spec: DataSpec, *, cache: Path, progress: Progress = no_progress, download: bool = False
) -> Dataset:
    """The data as its files alone give it. Only with `download` is anything fetched.

    `running.known_data.open_dataset` adds the remembered split and the corrections.
    """
    return checked(read_dataset(spec, cache=cache, progress=progress, download=download))


def read_dataset(
    spec: DataSpec,
    *,
    cache: Path,
    progress: Progress = no_progress,
    download: bool = False,
    shape: ImageShape | None = None,
    as_table: bool = False,
    features: tuple[str, ...] | None = None,
) -> Dataset:
    """Read and split the data. `shape` is what to decode image files to, if not their own.

    With `as_table`, a table is one of features even if it leads to images. `features` are the
    columns that a run learned from, which stand whatever the checks would now say of them.
    """
    spec = spec.resolved()
    path = spec.path or builtin_file(spec.source, cache, progress, download=download)
    if spec.source == "obesity" and spec.target is None:
        spec = spec.model_copy(update={"target": OBESITY_TARGET})
    source = identify(path, cache=cache, drop=spec.drop, progress=progress)
    if as_table and source.kind in ("image table", "mimic"):
        source = replace(source, kind="table")
    ignored = _ignored_options(source, spec)
    name = default_name(path)
    if source.kind == "table":
        dataset = load_table(source.path, spec, features)
    elif source.kind == "arrays":
        dataset = load_image_arrays(name, source.path, spec, cache, progress)
    else:
        dataset = load_image_files(name, _list_images(source, spec), spec, cache, progress, shape)
    if dataset.tree is None and (known := builtin_tree_for(dataset.class_names)):
        dataset = replace(dataset, tree=known[1])
    dataset = replace(
        dataset,
        name=name,
        fingerprint=content_fingerprint(dataset),
        target=dataset.target or spec.target or source.likely_target,
        warnings=(*ignored, *source.warnings, *dataset.warnings),
    )
    return with_ties_kept(dataset)


def checked(dataset: Dataset) -> Dataset:
    """With the warnings that depend on the final labels and split."""
    warnings = [*dataset.warnings, *label_warnings(dataset), *class_warnings(dataset)]
    if len(leaked := dataset.ids[dataset.leaked]):
        warnings.append(
            f"A training or validation sample is a copy of, or has the same origin as, "
            f"{len(leaked):,} of {len(dataset.split.test):,} test samples "
            f"({listing(leaked.tolist(), 3)}). A run is scored without them too."
        )
    return replace(dataset, warnings=tuple(warnings))


def content_fingerprint(dataset: Dataset) -> str:
    """A digest of the samples, which is the same however the files are saved or split."""
    truth = dataset.labels if dataset.marks is None else dataset.marks
    facts = (truth, dataset.class_names, dataset.ids, dataset.groups, dataset.given)
    if dataset.kind == "images" or dataset.columns is None:
        return fingerprint(dataset.digests, *facts)
    parts = [
        fingerprint(column.to_numpy(np.float64))
        if holds_numbers(column)
        else fingerprint(*category_codes(column))
        for column in (dataset.columns[name] for name in dataset.feature_names)
    ]
    return fingerprint(parts, dataset.feature_names, *facts)


def builtin_file(
    name: str, cache: Path, progress: Progress = no_progress, *, download: bool = False
) -> Path:
    if name == SAMPLE:
        return SAMPLE_FILE
    if name == CLUTTER:
        return clutter_file(cache)
    if name not in DOWNLOADS:
        raise InputError(
            f"There is no file or folder '{name}'. Check the path, or use a built-in name: "
            f"{', '.join([SAMPLE, CLUTTER, *DOWNLOADS])}."
        )
    path = download_path(name, cache)
    if not path.exists():
        if not download:
            raise InputError(
                f"'{name}' has not been downloaded ({DOWNLOADS[name].size}). Fetch it with "
                f"'hierviz data {name} --download', or under 'Add your own data' on the Data page."
            )
        from hierviz.data.catalog.downloads import download_dataset

        download_dataset(name, path, progress)
    return path


def default_name(path: Path) -> str:
    return path.name if path.is_dir() else table_name(path)


def _list_images(source: Source, spec: DataSpec) -> ImageSamples:
    if source.kind == "chexpert":
        return chexpert_samples(source.paths, spec)
    if source.kind == "nih":
        return nih_samples(source.path, spec)
    if source.kind == "mimic":
        return mimic_samples(source.path, spec)
    if source.kind == "image table":
        return image_table_samples(source.path, spec)
    return class_folder_samples(source.path, spec)


def _ignored_options(source: Source, spec: DataSpec) -> list[str]:
    """Warn of options that do nothing here, but refuse where a patient could end up split."""
    chosen = spec.model_dump(exclude_defaults=True)
    others = set().union(*OPTIONS.values()).difference(OPTIONS[source.kind])
    ignored = [option.replace("_", " ") for option in chosen if option in others]
    kind = DESCRIPTIONS[source.kind]
    if "multi label" in ignored:
        raise InputError(
            f"Several findings a sample (--multi-label) cannot be read from {kind}. Give a table "
            "of image paths that lists them, or NIH's, CheXpert's or MIMIC's folder."
        )
    for option in ignored:
        if option.startswith("group") and source.kind in _GROUP_REMEDIES:
            remedy = _GROUP_REMEDIES[source.kind]
            raise InputError(f"The option '{option}' does not apply to {kind}. {remedy}")
    return [f"These options do not apply to {kind}: {listing(ignored)}."] if ignored else []


def class_warnings(dataset: Dataset) -> list[str]:
    outcomes = {"train": "the model cannot learn them", "test": "the scores say nothing of them"}
    warnings = []
    # With several findings an image, No Finding gets no score.
    scored = dataset.class_names if dataset.marks is None else dataset.class_names[1:]
    counts = dataset.class_counts()
    if tiny := [name for name in scored if counts[name] < _FEW_SAMPLES]:
        warnings.append(
            f"Tiny classes, with fewer than {_FEW_SAMPLES} samples, give unreliable scores: "
            f"{listing(tiny)}."
        )
    for part, outcome in outcomes.items():
        counts = dataset.class_counts(dataset.split.parts[part])
        if absent := [name for name in scored if not counts[name]]:
            warnings.append(f"The {part} split has no samples of {listing(absent)}, so {outcome}.")
    return warnings
