"""Subpopulation shift: call one level of a tree the classes, and hide part of what is below it."""

from dataclasses import replace

import numpy as np
import pandas as pd
from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt

from hierviz.data.dataset import Dataset, Split
from hierviz.errors import InputError, listing
from hierviz.hierarchy.tree import Hierarchy

SUBPOPULATION_COLUMN = "subpopulation"
EXPOSURE_COLUMN = "exposure"
SEEN, UNSEEN = "seen", "unseen"


class ShiftSpec(BaseModel):
    """Which of the data's own classes, now subpopulations, a model sees."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    paths: tuple[tuple[str, ...], ...]
    """The tree over the data's classes, cut short below the level that becomes the classes."""
    unseen: tuple[str, ...]

    @property
    def task_tree(self) -> Hierarchy:
        return Hierarchy.from_paths(list(dict.fromkeys(path[:-1] for path in self.paths)))


class ShiftChoice(BaseModel):
    """How to draw a shift from a tree, as a study file says it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    level: PositiveInt | None = None
    """Counted from 1. By default the level just above the data's classes."""
    unseen: tuple[str, ...] = ()
    hidden: PositiveInt | None = None
    """Without `unseen`: how many subpopulations each class hides. By default half, rounded down."""
    draws: tuple[NonNegativeInt, ...] = Field(default=(0,), min_length=1)
    """A seed for each unseen set to draw."""
    swap: tuple[bool, ...] = Field(default=(False,), min_length=1)


def draw_shift(tree: Hierarchy, choice: ShiftChoice, draw: int, swap: bool) -> ShiftSpec:
    level = (choice.level or tree.depth - 1) - 1
    if not 0 <= level < tree.depth - 1:
        raise InputError(
            f"A shift needs a level of groups with classes below it. This tree has {tree.depth}"
            " level(s), the classes included: choose a coarser level or a deeper tree."
        )
    members: dict[tuple[str, ...], list[str]] = {}
    for path in sorted(tree.paths):
        members.setdefault(path[: level + 1], []).append(path[-1])
    if choice.unseen:
        unseen = {tree.classes[index] for index in tree.class_indices(choice.unseen)}
    else:
        unseen = _draw_unseen(list(members.values()), choice.hidden, draw)
    if swap:
        # A class with nothing hidden has nothing to swap with.
        split_classes = [names for names in members.values() if unseen.intersection(names)]
        unseen = {name for names in split_classes for name in names} - unseen
    if blind := [group[-1] for group, names in members.items() if unseen.issuperset(names)]:
        raise InputError(f"Nothing of {listing(blind)} would be seen. Hide fewer subpopulations.")
    if not unseen:
        raise InputError("No group at this level has two classes, so none can be hidden.")
    names = [group[-1] for group in members]
    paths = [
        (*group[:-1], group[-1] if names.count(group[-1]) == 1 else " / ".join(group), name)
        for group, below in members.items()
        for name in below
    ]
    return ShiftSpec(paths=tuple(paths), unseen=tuple(sorted(unseen)))


def _draw_unseen(classes: list[list[str]], hidden: int | None, seed: int) -> set[str]:
    generator = np.random.default_rng(seed)
    return {
        names[index]
        for names in classes
        for index in generator.permutation(len(names))[
            : min(hidden or len(names) // 2, len(names) - 1)
        ]
    }


def apply_shift(dataset: Dataset, shift: ShiftSpec) -> Dataset:
    """Relabel the data and drop unseen subpopulations from training and validation.

    The test split keeps both kinds, told apart by the column `exposure`.
    """
    dataset.require_one_class("A subpopulation shift")
    task = shift.task_tree
    class_of = {path[-1]: task.classes.index(path[-2]) for path in shift.paths}
    if strangers := [name for name in dataset.class_names if name not in class_of]:
        raise InputError(f"The shift's tree lacks {listing(strangers)}. Draw it from this data.")
    subpopulations = np.array(dataset.class_names)[dataset.labels]
    unseen = np.isin(subpopulations, shift.unseen)
    columns = pd.DataFrame() if dataset.columns is None else dataset.columns
    train, validation = (
        rows[~unseen[rows]] for rows in (dataset.split.train, dataset.split.validation)
    )
    if len(validation) == 0:
        raise InputError(
            "Every validation sample is of an unseen subpopulation. Hide others, or add samples."
        )
    # Scales and categories are learned too, so they must not come from unseen rows.
    return replace(
        dataset,
        labels=np.array([class_of[name] for name in dataset.class_names])[dataset.labels],
        class_names=task.classes,
        tree=task,
        split=Split(train, validation, dataset.split.test),
        columns=columns.assign(
            **{
                SUBPOPULATION_COLUMN: subpopulations,
                EXPOSURE_COLUMN: np.where(unseen, UNSEEN, SEEN),
            }
        ),
    ).encoded_again()
