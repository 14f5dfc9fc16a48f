"""Image paths with their labels, as every image reader returns them, loaded as a `Dataset`."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz import limits
from hierviz.data.dataset import Dataset, Indices, Texts, per_sample
from hierviz.data.identifiers import Links, found_groups, identifiers, linked
from hierviz.data.images.cache import Images, cached_files
from hierviz.data.images.copies import image_copies
from hierviz.data.images.masks import are_masks
from hierviz.data.images.patients import Patient, with_header_facts
from hierviz.data.images.pixels import ImageShape
from hierviz.data.spec import DataSpec
from hierviz.data.splits import given_split_warnings
from hierviz.errors import InputError, listing
from hierviz.files.tables.roles import ColumnRoles
from hierviz.hierarchy.label_columns import natural_order, unify_labels
from hierviz.hierarchy.tree import Hierarchy
from hierviz.progress import Progress

UNREADABLE = "image missing or unreadable"
MASK = "a mask of another image"


@dataclass(frozen=True, eq=False)
class ImageSamples:
    ids: Texts
    labels: Texts
    paths: Texts | None = None
    given: Texts | None = None
    groups: Texts | None = None
    unit: str = "patient"
    columns: pd.DataFrame | None = None
    class_order: Sequence[str] | None = None
    tree: Hierarchy | None = None
    channels: int | None = None
    warnings: tuple[str, ...] = ()
    left_out: Mapping[str, int] = field(default_factory=dict)
    presence: NDArray[np.int8] | None = None
    """As `Dataset.presence`, with a column for each of `class_order`."""
    dropped: tuple[str, ...] = ()
    origins: pd.DataFrame | None = None
    """The columns that may say whom or where each image came from."""
    reading: tuple[str, ...] = ()
    roles: ColumnRoles | None = None

    def subset(self, rows: Indices) -> ImageSamples:
        fields = ("ids", "labels", "paths", "given", "groups", "columns", "presence", "origins")
        return replace(self, **per_sample(self, fields, rows))


def load_image_files(
    name: str,
    samples: ImageSamples,
    spec: DataSpec,
    cache: Path,
    progress: Progress,
    shape: ImageShape | None = None,
) -> Dataset:
    """Decode `samples.paths`, or find them decoded in `cache`. By default they set the `shape`."""
    assert samples.paths is not None
    if spec.rules.finds_leaks and (is_mask := are_masks(samples.paths, samples.labels)).any():
        left_out = {**samples.left_out, MASK: int(is_mask.sum())}
        samples = replace(samples.subset(np.flatnonzero(~is_mask)), left_out=left_out)
    _class_names(samples, name)  # Refuse before the decoding is paid for.
    paths = [Path(path) for path in np.asarray(samples.paths).tolist()]
    images = cached_files(cache, paths, spec, shape, samples.channels, progress)
    return image_dataset(name, samples, images, spec, cache)


def image_dataset(
    name: str, samples: ImageSamples, images: Images, spec: DataSpec, cache: Path
) -> Dataset:
    unreadable = {str(samples.ids[row]): cause for row, cause in images.failures.items()}
    samples = samples.subset(np.delete(np.arange(len(samples.ids)), list(images.failures)))
    samples = _with_patients(samples, images.patients, spec) if images.patients else samples
    class_names = _class_names(samples, name)
    positions = {class_name: position for position, class_name in enumerate(class_names)}
    labels = np.array([positions[label] for label in samples.labels.tolist()], dtype=np.int64)
    links = Links(samples.groups, samples.unit, samples.given)
    if spec.rules.finds_leaks:
        links = links.with_copies(image_copies(images.pixels, images.digests, cache))
        if (origins := samples.origins) is not None:
            links = linked(origins, identifiers(origins, labels), labels, links, spec)
    left_out = {**samples.left_out, UNREADABLE: len(images.failures)}
    truth = samples.roles.all("truth") if samples.roles else []
    return Dataset(
        name=name,
        kind="images",
        spec=spec,
        inputs=images.pixels,
        labels=labels,
        class_names=class_names,
        ids=samples.ids,
        digests=images.digests,
        **links.dataset_fields(labels, spec),
        paths=samples.paths,
        columns=samples.columns,
        tree=None if samples.tree is None else samples.tree.aligned_to(class_names),
        warnings=(
            *samples.warnings,
            *links.notes,
            *given_split_warnings(links.groups, spec, samples.given),
            *_decoding_warnings(images),
        ),
        left_out={reason: count for reason, count in left_out.items() if count},
        unreadable=unreadable,
        presence=samples.presence,
        is_numbered=samples.paths is None,
        roles=samples.roles,
        target=truth[0] if len(truth) == 1 and not spec.multi_label else None,
        dropped=samples.dropped,
        reading=samples.reading,
    )


def _with_patients(
    samples: ImageSamples, patients: Sequence[Patient | None], spec: DataSpec
) -> ImageSamples:
    """Fill in from DICOM headers what no table or pattern gave."""
    samples = replace(samples, columns=with_header_facts(samples.columns, patients))
    if samples.groups is not None:
        return samples
    written = [patient.id if patient else "" for patient in patients]
    groups, warnings = found_groups(written, "The DICOM files' PatientID", samples.given, spec)
    if groups is None:  # Where they cannot shape the split, they still show what it leaks.
        origins = pd.DataFrame(samples.origins).assign(PatientID=written)
        samples = replace(samples, origins=origins)
    return replace(samples, groups=groups, unit="patient", warnings=(*samples.warnings, *warnings))


def groups_by_pattern(ids: Texts, pattern: str) -> Texts:
    """What the pattern, or its first brackets, match in each file's name or else its path."""
    try:
        expression = re.compile(pattern)
    except re.error as error:
        raise InputError(
            f"The group pattern is not a regular expression: {error}. Try one like patient\\d+"
        ) from error
    groups = []
    for identifier in ids.tolist():
        found = expression.search(identifier.rpartition("/")[2]) or expression.search(identifier)
        groups.append((found[min(1, expression.groups)] or "") if found else "")
    if unmatched := [name for name, group in zip(ids, groups, strict=True) if not group]:
        raise InputError(
            f"The group pattern finds nothing in {listing(unmatched, 3)}. "
            "Change it to match every image."
        )
    return np.array(groups)


def one_spelling(labels: Sequence[str]) -> tuple[Texts, tuple[str, ...]]:
    """Each label as its class is most often spelled, and warnings about any that changed."""
    unified = unify_labels([pd.Series(labels, name="label", dtype=str)])
    return np.array(unified.names, np.str_)[unified.codes[0]], tuple(unified.warnings)


def _class_names(samples: ImageSamples, name: str) -> tuple[str, ...]:
    if samples.presence is not None:
        return tuple(samples.class_order or ())
    present = set(samples.labels.tolist())
    limits.CLASSES.check(len(present), name)
    if len(present) < 2:
        found = f"only one class, {listing(present)}" if present else "no labelled images"
        reasons = "".join(
            f" Left out, {reason}: {count:,}."
            for reason, count in samples.left_out.items()
            if count
        )
        raise InputError(f"{name} has {found}. A classifier needs two classes or more.{reasons}")
    order = samples.class_order or sorted(present, key=natural_order)
    return tuple(class_name for class_name in order if class_name in present)


def _decoding_warnings(images: Images) -> list[str]:
    warnings = []
    if images.failures:
        causes = " ".join(list(images.failures.values())[:3])
        warnings.append(f"Images left out as unreadable: {len(images.failures):,}. {causes}")
    if len(images.white_levels) > 1:
        levels = listing((f"{level:g}" for level in images.white_levels), 3)
        warnings.append(
            f"Images of over 8 bits were scaled with different values as white ({levels}), so "
            "their brightness is not comparable. If it matters, convert them to 8 bits yourself."
        )
    return warnings
