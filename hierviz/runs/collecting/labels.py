"""Which of a model's classes a loader's labels mean, where its data set names them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from hierviz.errors import InputError, listing
from hierviz.hierarchy.names import match_names
from hierviz.predictions.classes import Indices
from hierviz.runs.collecting.loaders import origin, sample_file


def labels_by_name(
    labels: Indices, loader: Any, order: Sequence[int] | None, names: Sequence[str]
) -> tuple[Indices, tuple[str, ...]]:
    """The labels as places in `names`, followed by any classes that only the data has.

    An `ImageFolder` numbers the folders that it finds, so its labels shift if one is missing.
    Labels that the user's code has renumbered already follow `names`, and stay.
    """
    whole = getattr(loader, "dataset", None)
    places = [origin(whole, index) for index in order or [0]]
    rows_of: dict[int, list[int]] = {}
    for row, (dataset, _) in enumerate(places):
        rows_of.setdefault(id(dataset), []).append(row)
    true, known = labels.copy(), list(names)
    for rows in rows_of.values():
        dataset = places[rows[0]][0]
        own = [str(name) for name in getattr(dataset, "classes", ())]
        chosen = slice(None) if order is None else rows
        if labels[chosen].min() < 0 or labels[chosen].max() >= len(own):
            continue
        if order is None:
            is_renumbered = getattr(dataset, "target_transform", None) is not None
        else:
            is_renumbered = not all(_is_own(labels[row], *places[row]) for row in rows)
        if not is_renumbered:
            meant = _meant(own, names, is_listed=sample_file(dataset, 0) is None)
            known += [name for name in meant if name not in known]
            position = {name: at for at, name in enumerate(known)}
            true[chosen] = np.array([position[name] for name in meant])[labels[chosen]]
    return true, tuple(known)


def _is_own(label: int, dataset: Any, place: int) -> bool:
    """Whether the label is still the number that the data set gave this item's class."""
    numbers, file = getattr(dataset, "class_to_idx", None), sample_file(dataset, place)
    if numbers and file:
        has_moved = numbers.get(dataset.classes[label], label) != label
        return not has_moved and label in map(numbers.get, Path(file).parts)
    targets = getattr(dataset, "targets", None)
    if targets is None:
        return getattr(dataset, "target_transform", None) is None
    return np.ndim(targets[place]) == 0 and bool(targets[place] == label)


def _meant(own: list[str], names: Sequence[str], is_listed: bool) -> Sequence[str]:
    """The model's name for each of the data set's classes. `is_listed`: they are not folders."""
    match = match_names(own, names)
    found = match.positions
    if not match.missing or not match.unused:
        return [names[found[name]] if name in found else name for name in own]
    # Folders may be named by code, and a published list of classes may be spelled freely.
    in_place = all(own[at] == name for name, at in found.items() if at < len(own))
    # As text, folder 10 comes before folder 2, which leaves two readings.
    numbers = [str(number) for number in range(len(own))]
    is_misordered = own != numbers and set(own) == set(numbers)
    if len(own) == len(names) and not is_misordered and in_place and (is_listed or not found):
        return names
    raise InputError(
        f"The data set's classes {listing(match.missing)} are not in class_names, which has "
        f"{listing(match.unused)} left, so its labels could mean other classes. Spell class_names "
        "as the data set does, or set the data set's `classes` to the model's names for them."
    )
