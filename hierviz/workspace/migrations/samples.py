"""What earlier formats kept of the samples of a run, or of a data set."""

import ast
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz.data.dataset import SPLIT_NAMES, Correction, Dataset, Indices
from hierviz.data.roster import ABSENT, Roster, class_cells, content_fingerprint
from hierviz.errors import InputError
from hierviz.workspace.migrations.readings import rules_of

Arrays = dict[str, NDArray[Any]]
Read = Callable[..., Dataset]
"""`read_dataset` with its cache. It is passed in, since the workspace loads no data itself."""


@dataclass(frozen=True, eq=False)
class ListedSamples:
    """Stands in for `RunSamples` in a run of format 1, which kept only the ids of each part."""

    roster: Roster
    parts: Indices
    fingerprint: str
    """The only check of their contents and labels, and it covers all of them together."""
    corrections: tuple[Correction, ...] = ()

    def restored(self, dataset: Dataset, rows: Indices, classes: tuple[str, ...]) -> Dataset | None:
        ids = self.roster.ids
        if dataset.fingerprint == self.fingerprint:  # A shift's hidden samples have no recorded id.
            return dataset.rearranged(np.arange(len(dataset)), self._placed(dataset, rows))
        order = np.argsort(rows)
        labels = np.array(dataset.class_names, object)[dataset.labels[rows]]
        if len(moved := np.flatnonzero(ids != dataset.ids[rows])):
            # A moved file's old folder gives its class, and its place in a walk of the folders.
            steps = [name.split("/") for name in ids.tolist()]
            walk = sorted(range(len(ids)), key=lambda at: (steps[at][:-1], steps[at][-1]))
            order = np.array(walk)
            for at in moved:
                labels[at] = next((step for step in steps[at] if step in classes), labels[at])
        if not set(labels).issubset(classes):
            return None
        own = replace(
            dataset.rearranged(rows[order], self.parts[order]),
            ids=ids[order],
            labels=np.array([classes.index(name) for name in labels[order]]),
            class_names=classes,
            tree=dataset.tree if classes == dataset.class_names else None,
        )
        for candidate in (own, replace(own, groups=None)):  # Groups may not have been read then.
            if content_fingerprint(candidate) == self.fingerprint:
                return candidate
        return None

    def can_be_found_in(self, dataset: Dataset, *, is_its_source: bool, has_moved: bool) -> bool:
        return dataset.fingerprint == self.fingerprint if dataset.is_numbered else is_its_source

    def parts_in(self, dataset: Dataset) -> Indices:
        """Each row's part in this run, or `ABSENT`. A split that divides a group is not kept."""
        known = self._placed(dataset, self.roster.rows_in(Roster.of(dataset)))
        groups = (dataset.ids if dataset.groups is None else dataset.groups)[known != ABSENT]
        placed = set(zip(groups.tolist(), known[known != ABSENT].tolist(), strict=True))
        return known if len(placed) == len(set(groups.tolist())) else np.full_like(known, ABSENT)

    def _placed(self, dataset: Dataset, rows: Indices) -> Indices:
        parts = np.full(len(dataset), ABSENT)
        parts[rows[rows != ABSENT]] = self.parts[rows != ABSENT]
        return parts


def listed_samples(arrays: Arrays, fingerprint: str) -> ListedSamples | None:
    """The samples in a run's file if it is of format 1, else None."""
    if "digests" in arrays:
        return None
    ids = [arrays[name] for name in SPLIT_NAMES]
    parts = np.repeat(np.arange(len(ids)), [len(part) for part in ids])
    return ListedSamples(Roster(np.concatenate(ids)), parts, fingerprint)


def upgraded_samples(arrays: Arrays) -> Arrays:
    """A run's samples with the cells of their classes, which format 2 did not keep."""
    if "cells" in arrays:
        return arrays
    corrections = [Correction(*fields) for fields in arrays["corrections"].tolist()]
    classes = arrays["class_names"].tolist()
    return _with_cells(arrays, class_cells(arrays["ids"], arrays["labels"], classes, corrections))


def upgraded_memory(arrays: Arrays) -> Arrays:
    """A data set's remembered samples. Those of format 2 have no cells until it is next loaded."""
    return arrays if "cells" in arrays else _with_cells(arrays, {})


def comparable_roster(dataset: Dataset, earlier: Roster, read: Read) -> Roster:
    """The data's roster, in a form in which the samples of `earlier` can be looked up.

    Format 2 kept a table's rows only as digests of its features, so those are read again.
    """
    present = Roster.of(dataset)
    if not dataset.feature_names or earlier.cells or earlier.reading == present.reading:
        return present
    as_then = {"rules": rules_of(2), "drop": (), "hierarchy_columns": (), "target": dataset.target}
    with suppress(InputError):
        spec, features = dataset.spec.model_copy(update=as_then), ast.literal_eval(earlier.reading)
        then = read(spec, as_format="table", features=tuple(features))
        return replace(present, digests=then.digests, reading=repr(then.feature_names))
    return present


def _with_cells(arrays: Arrays, cells: Mapping[str, NDArray[np.uint32]]) -> Arrays:
    return arrays | {
        "columns": np.array(list(cells), np.str_),
        "cells": np.array(list(cells.values()), np.uint32),
        "is_numbered": np.array(False),
    }
