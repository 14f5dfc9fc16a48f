"""A table with a column of image paths, and the label or labels of each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.dataset import Texts
from hierviz.data.identifiers import kept_columns
from hierviz.data.images.marks import with_marks
from hierviz.data.images.paths import locate_images, path_column
from hierviz.data.images.samples import ImageSamples, groups_by_pattern
from hierviz.data.images.table_marks import table_marks
from hierviz.data.patients import dropped_patient_groups, patient_column
from hierviz.data.spec import DataSpec
from hierviz.data.splits import split_names
from hierviz.data.tables.target import TARGET_NAMES, choose_target, read_classes, tree_from_columns
from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import (
    GROUP_NAMES,
    ID_NAMES,
    SPLIT_COLUMN_NAMES,
    column_key,
    find_column,
    names_a_split,
    recognise_column,
    unit_named,
)
from hierviz.files.tables.numbers import cell_error, require_even_lengths
from hierviz.files.tables.reading import read_table
from hierviz.hierarchy.label_columns import group_names, whole_numbers

_FINDINGS_IGNORED = "These options do not apply to a table with one label an image: 'findings'."


def image_table_samples(path: Path, spec: DataSpec) -> ImageSamples:
    table = read_table(path)

    def find(name: str) -> str:
        return find_column(list(table.columns), name, path.name)

    dropped = _dropped(table, spec)
    levels = [find(name) for name in spec.hierarchy_columns]
    group = find(spec.group) if spec.group else None
    if group and spec.group_pattern:
        raise InputError("Groups come from a column or from a pattern. Give only one of them.")
    images = path_column(table.drop(columns=dropped), path.parent)
    assert images is not None
    free = [name for name in table.columns if name not in (images, group, *dropped, *levels)]
    target = find(spec.target) if spec.target else None
    if spec.multi_label:
        if levels:
            raise InputError(
                "A hierarchy column gives a group for each image, which several findings do not "
                "share. Leave it out, and give a tree file."
            )
        return _several_labels(table, images, target, free, group, path, spec)
    notes = [*table.attrs["notes"], *[_FINDINGS_IGNORED] * bool(spec.findings)]
    target = target or choose_target(table[free], None)
    if not spec.target and column_key(target) not in ("label", "class") and len(free) > 1:
        _refuse_marks(table[free], target)
        notes.append(f"No target was given, so column '{target}' was taken as the classes.")
    rows, left_out = _usable_rows(table, images, target)
    require_even_lengths(rows[target])
    classes = read_classes(rows[target], unwrap=spec.rules.unwraps_classes)
    coarser = [rows[name] for name in levels if name != target]
    samples = _unlabelled(
        rows, images, [name for name in free if name != target], group, path, spec
    )
    return replace(
        samples,
        labels=np.array(classes.names)[classes.codes[0]],
        tree=tree_from_columns(coarser, classes.codes[0], classes.names) if coarser else None,
        warnings=(*notes, *samples.warnings, *classes.warnings),
        left_out=left_out,
    )


def _several_labels(
    table: pd.DataFrame,
    images: str,
    target: str | None,
    free: Sequence[str],
    group: str | None,
    path: Path,
    spec: DataSpec,
) -> ImageSamples:
    rows = table[table[images] != ""]
    roles = (*ID_NAMES, *GROUP_NAMES, *SPLIT_COLUMN_NAMES)
    offered = [name for name in free if name == target or column_key(name) not in roles]
    found = table_marks(rows[offered], rows[images], target, spec)
    facts = [name for name in free if name not in found.columns]
    samples = _unlabelled(rows.drop_duplicates(images), images, facts, group, path, spec)
    samples = replace(
        samples,
        warnings=(*table.attrs["notes"], *samples.warnings, *found.notes),
        left_out={
            "no path": len(table) - len(rows),
            "unread, with no label at all": int(found.is_unread.sum()),
        },
    )
    marked = with_marks(samples, found.marks, found.is_normal)
    return marked.subset(np.flatnonzero(~found.is_unread))


def _unlabelled(
    rows: pd.DataFrame,
    images: str,
    free: Sequence[str],
    group: str | None,
    path: Path,
    spec: DataSpec,
) -> ImageSamples:
    """The images, with the ids, groups, split and facts that the `free` columns give."""
    if not (group or spec.group_pattern):
        group = recognise_column(free, GROUP_NAMES)
    split = recognise_column(free, SPLIT_COLUMN_NAMES)
    if split and not names_a_split(rows[split]):
        split = None
    named = recognise_column(free, ID_NAMES)
    for name in filter(None, (images, group, named)):
        require_even_lengths(rows[name])
    short_paths = _short_paths(rows[images])
    given = None if split is None else split_names(rows[split].tolist())
    dropped, notes = _dropped(rows, spec), list[str]()
    if spec.group_pattern:
        groups: Texts | None = groups_by_pattern(short_paths, spec.group_pattern)
    elif group:
        groups = group_names(rows[group]).to_numpy(np.str_)
    else:
        groups, notes = dropped_patient_groups(rows, dropped, given, spec)
    has_ids = named is not None and rows[named].is_unique and (rows[named] != "").all()
    kept = kept_columns(rows, spec, {*rows.columns}.difference(free) | {group, split})
    used = {group, split, *kept, None if groups is None else patient_column(dropped)}
    return ImageSamples(
        ids=rows[named].to_numpy(np.str_) if has_ids else short_paths,
        labels=np.full(len(rows), ""),
        paths=locate_images(rows[images].tolist(), path.parent),
        given=given,
        groups=groups,
        unit=unit_named(spec.group_pattern or group or patient_column(dropped)),
        columns=rows[[name for name in free if name not in (group, split, named)]],
        warnings=tuple(notes),
        dropped=tuple(dropped),
        origins=rows[[name for name in dict.fromkeys([*free, *dropped]) if name not in used]],
    )


def _dropped(table: pd.DataFrame, spec: DataSpec) -> list[str]:
    return [find_column(list(table.columns), name, table.attrs["source"]) for name in spec.drop]


def _refuse_marks(table: pd.DataFrame, guessed: str) -> None:
    """Refuse to guess the target where each class has its own column of 0 and 1."""
    marked = [
        name
        for name in table.columns
        if set(whole_numbers(set(table[name].unique()) - {""}) or ()) == {0, 1}
    ]
    if guessed in marked and len(marked) > 1 and column_key(guessed) not in TARGET_NAMES:
        raise InputError(
            f"The columns {listing(marked)} each hold 0 or 1, but hierviz trains on one class per "
            "image. Add a column 'label' with the class's name, choose one as the target, or "
            "choose several findings an image (--multi-label)."
        )


def _usable_rows(
    table: pd.DataFrame, images: str, target: str
) -> tuple[pd.DataFrame, dict[str, int]]:
    with_image = table[table[images] != ""]
    labelled = with_image[with_image[target] != ""]
    distinct = labelled[~labelled.duplicated([images, target])]
    if distinct.empty:
        raise InputError(f"No row has both a path and a label in '{target}'. Choose the target.")
    is_repeat = distinct[images].duplicated().to_numpy()
    if is_repeat.any():
        problem = (
            "has several labels. Keep one, or choose several findings an image (--multi-label)."
        )
        raise cell_error(distinct[images], int(is_repeat.argmax()), problem)
    return distinct, {
        "no path": len(table) - len(with_image),
        "no label": len(with_image) - len(labelled),
        "listed twice": len(labelled) - len(distinct),
    }


def _short_paths(written: pd.Series) -> Texts:
    """The paths as written, less the folder that absolute ones share, which moves with the data."""
    paths = [path.replace("\\", "/") for path in written.tolist()]
    shared = paths[0] if Path(paths[0]).is_absolute() else ""
    while shared and not all(path.startswith(f"{shared}/") for path in paths):
        shared = shared.rpartition("/")[0]
    return np.array([path.removeprefix(f"{shared}/") for path in paths], np.str_)
