"""A table with a column of image paths, and the label or labels of each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.dataset import Texts
from hierviz.data.identifiers import kept_columns
from hierviz.data.images.findings import table_findings, with_findings
from hierviz.data.images.paths import locate_images, path_column
from hierviz.data.images.samples import ImageSamples, groups_by_pattern
from hierviz.data.roles import TARGET_NAMES, Roles, choose_target, read_classes
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import (
    GROUP_NAMES,
    ID_NAMES,
    SPLIT_COLUMN_NAMES,
    column_key,
    find_column,
    names_a_split,
    recognise_column,
)
from hierviz.files.tables.numbers import cell_error, require_even_lengths
from hierviz.files.tables.reading import read_table
from hierviz.hierarchy.label_columns import whole_numbers

_FINDINGS_IGNORED = "These options do not apply to a table with one label an image: 'findings'."


def image_table_samples(path: Path, spec: DataSpec) -> ImageSamples:
    table = read_table(path)
    roles = Roles.named(table, spec)
    if roles.group and spec.group_pattern:
        raise InputError("Groups come from a column or from a pattern. Give only one of them.")
    images = path_column(table.drop(columns=roles.dropped), path.parent)
    assert images is not None
    free = [name for name in table.columns if name not in (images, *roles.taken)]
    target = find_column(list(table.columns), spec.target, path.name) if spec.target else None
    if spec.multi_label:
        if roles.hierarchy:
            raise InputError(
                "A hierarchy column gives a group for each image, which several findings do not "
                "share. Leave it out, and give a tree file."
            )
        return _several_labels(table, images, target, free, roles, path, spec)
    notes = list(table.attrs["notes"])
    if spec.findings:
        notes.append(_FINDINGS_IGNORED)
    target = target or choose_target(table[free], None)
    if not spec.target and column_key(target) not in ("label", "class") and len(free) > 1:
        _refuse_flags(table[free], target)
        notes.append(f"No target was given, so column '{target}' was taken as the classes.")
    rows, left_out = _usable_rows(table, images, target)
    require_even_lengths(rows[target])
    classes = read_classes(rows[target], unwrap=spec.rules.unwraps_classes)
    roles, facts = replace(roles, target=target), [name for name in free if name != target]
    samples = _unlabelled(rows, images, facts, roles, path, spec)
    return replace(
        samples,
        labels=np.array(classes.names)[classes.codes[0]],
        tree=roles.tree(rows, classes),
        warnings=(*notes, *samples.warnings, *classes.warnings),
        left_out=left_out,
    )


def _several_labels(
    table: pd.DataFrame,
    images: str,
    target: str | None,
    free: Sequence[str],
    roles: Roles,
    path: Path,
    spec: DataSpec,
) -> ImageSamples:
    rows = table[table[images] != ""]
    usual = (*ID_NAMES, *GROUP_NAMES, *SPLIT_COLUMN_NAMES)
    offered = [name for name in free if name == target or column_key(name) not in usual]
    found = table_findings(rows[offered], rows[images], target, spec)
    facts = [name for name in free if name not in found.columns]
    samples = _unlabelled(rows.drop_duplicates(images), images, facts, roles, path, spec)
    samples = replace(
        samples,
        warnings=(*table.attrs["notes"], *samples.warnings, *found.notes),
        left_out={
            "no path": len(table) - len(rows),
            "unread, with no label at all": int(found.is_unread.sum()),
        },
    )
    marked = with_findings(samples, found.presence, found.is_normal)
    return marked.subset(np.flatnonzero(~found.is_unread))


def _unlabelled(
    rows: pd.DataFrame, images: str, free: Sequence[str], roles: Roles, path: Path, spec: DataSpec
) -> ImageSamples:
    """The images, with the ids, groups, split and facts that the `free` columns give."""
    roles = roles.with_usual(free, spec, lambda name: names_a_split(rows[name]))
    named, splitting = recognise_column(free, ID_NAMES), {roles.group, roles.split}
    for name in filter(None, (images, named)):
        require_even_lengths(rows[name])
    short_paths, pattern = _short_paths(rows[images]), spec.group_pattern
    links = roles.links(rows, spec, groups_by_pattern(short_paths, pattern) if pattern else None)
    has_ids = named is not None and rows[named].is_unique and (rows[named] != "").all()
    kept = kept_columns(rows, spec, {*rows.columns}.difference(free) | splitting)
    used = {*splitting, *kept, None if links.groups is None else roles.dropped_patient}
    return ImageSamples(
        ids=rows[named].to_numpy(np.str_) if has_ids else short_paths,
        labels=np.full(len(rows), ""),
        paths=locate_images(rows[images].tolist(), path.parent),
        given=links.given,
        groups=links.groups,
        unit=links.unit,
        columns=rows[[name for name in free if name not in (*splitting, named)]],
        warnings=tuple(links.notes),
        dropped=tuple(roles.dropped),
        origins=rows[[name for name in dict.fromkeys([*free, *roles.dropped]) if name not in used]],
    )


def _refuse_flags(table: pd.DataFrame, guessed: str) -> None:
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
