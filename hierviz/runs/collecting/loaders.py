"""What a PyTorch loader tells of its cases: their order, inputs, labels, files and patients."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from torch import Tensor
from torch.utils.data import ConcatDataset, DataLoader, IterableDataset, Subset

from hierviz.errors import InputError
from hierviz.predictions.cases import Texts

_INPUT_KEYS = ("image", "images", "pixel_values", "input", "inputs", "x")
_LABEL_KEYS = ("label", "labels", "target", "y")


def in_order(loader: Iterable[Any]) -> tuple[Iterable[Any], list[int] | None]:
    """The loader's items once each in data set order, with their indices where those are known."""
    if (
        not isinstance(loader, DataLoader)
        or isinstance(loader.dataset, IterableDataset)
        or loader.batch_size is None
    ):
        return loader, None
    order = sorted({int(index) for index in loader.sampler})
    ordered = DataLoader(
        loader.dataset,
        loader.batch_size,
        sampler=order,
        num_workers=loader.num_workers,
        collate_fn=loader.collate_fn,
        pin_memory=loader.pin_memory,
        worker_init_fn=loader.worker_init_fn,
        multiprocessing_context=loader.multiprocessing_context,
    )
    return ordered, order


def unpacked(batch: Any) -> tuple[Tensor, Any, Iterable[object]]:
    parts = batch
    if isinstance(batch, Mapping):
        parts = [batch[key] for keys in (_INPUT_KEYS, _LABEL_KEYS) for key in keys if key in batch]
        parts = [*parts, batch.get("path", ())] if len(parts) == 2 else ()
    if not isinstance(parts, list | tuple) or len(parts) < 2:
        raise InputError(
            "Each batch must be (inputs, labels), (inputs, labels, paths), or a dict with the "
            "keys 'image' and 'label'."
        )
    return parts[0], parts[1], parts[2] if len(parts) > 2 else ()


def origin(dataset: Any, index: int) -> tuple[Any, int]:
    """The data set that holds an item, inside any `Subset` or `ConcatDataset`, and its place."""
    if isinstance(dataset, Subset):
        return origin(dataset.dataset, int(dataset.indices[index]))
    if isinstance(dataset, ConcatDataset):
        part = bisect_right(dataset.cumulative_sizes, index)
        return origin(dataset.datasets[part], index - [0, *dataset.cumulative_sizes][part])
    return dataset, index


def dataset_paths(loader: Any, order: Sequence[int] | None) -> list[str]:
    """The files behind torchvision's `ImageFolder` and its relatives."""
    files = (sample_file(*origin(loader.dataset, index)) for index in order or ())
    found = [file for file in files if file is not None]
    return found if len(found) == len(order or ()) else []


def sample_file(dataset: Any, place: int) -> str | None:
    samples = getattr(dataset, "samples", None)
    if isinstance(samples, list) and isinstance(samples[place], tuple | list):
        file = samples[place][0]
        return str(file) if isinstance(file, str | os.PathLike) else None
    return None


def case_ids(paths: Texts | None, numbers: Texts) -> Texts:
    """Paths from the folder that all share, so that two models' cases pair up on any machine."""
    if paths is None or len(set(paths)) < max(2, len(paths)):
        return texts(numbers + 1)
    folder = os.path.commonpath(paths.tolist())
    return texts(Path(path).relative_to(folder).as_posix() for path in paths)


def case_groups(groups: Sequence[str] | None, loader: Any, numbers: Texts) -> Texts | None:
    if groups is None:
        return None
    is_indexed = isinstance(loader, DataLoader) and hasattr(loader.dataset, "__len__")
    expected = len(loader.dataset) if is_indexed else len(numbers)
    if len(groups) != expected:
        raise InputError(
            f"There are {len(groups):,} groups for {expected:,} samples. Give one each."
        )
    return texts(groups)[numbers]


def texts(values: Iterable[object]) -> Texts:
    return np.array([str(value) for value in values], dtype=object)
