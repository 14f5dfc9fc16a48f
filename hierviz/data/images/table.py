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
from hierviz.data.roles import (
    chosen_roles,
    dropped_patient,
    read_classes,
    read_ids,
    read_levels,
    read_links,
    with_links,
    with_target,
)
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import (
    GROUP_NAMES,
    ID_NAMES,
    SPLIT_COLUMN_NAMES,
    column_key,
)
from hierviz.files.tables.numbers import cell_error, require_even_lengths
from hierviz.files.tables.reading import read_table
from hierviz.files.tables.roles import CLASS_NAMES, ColumnRoles
from hierviz.hierarchy.label_columns import whole_numbers

_FINDINGS_IGNORED = "These options do not apply to a table with one label an image: 'findings'."


def image_table_samples(path: Path, spec: DataSpec) -> ImageSamples:
    table = read_table(path)
    roles = chosen_roles(table, spec, "path")
    if roles.one("group") and spec.group_pattern:
        raise InputError("Groups come from a column or from a pattern. Give only one of them.")
    images = roles.one("path") or path_column(
        table[[*roles.free, *roles.all("id", "group")]], path.parent
    )
    assert images is not None
    roles = roles.given("path", images)
    target, free = roles.one("truth"), roles.others
    if spec.multi_label:
        if roles.all("level"):
            raise InputError(
                "A hierarchy column gives a group for each image, which several findings do not "
                "share. Leave it out, and give a tree file."
            )
        return _several_labels(table, images, target, free, roles, path, spec)
    notes = list(table.attrs["notes"])
    if spec.findings:
        notes.append(_FINDINGS_IGNORED)
    roles = with_target(roles, table)
    (target,) = roles.all("truth")
    if not spec.target and column_key(target) not in ("label", "class") and len(free) > 1:
        _refuse_flags(table[free], target)
        notes.append(f"No target was given, so column '{target}' was taken as the classes.")
    rows, left_out = _usable_rows(table, images, target)
    require_even_lengths(rows[target])
    classes = read_classes(rows[target], unwrap=spec.rules.unwraps_classes)
    samples = _unlabelled(rows, roles, path, spec)
    return replace(
        samples,
        labels=np.array(classes.names)[classes.codes[0]],
        tree=read_levels(roles, rows, classes),
        warnings=(*notes, *samples.warnings, *classes.warnings),
        left_out=left_out,
    )


def _several_labels(
    table: pd.DataFrame,
    images: str,
    target: str | None,
    free: Sequence[str],
    roles: ColumnRoles,
    path: Path,
    spec: DataSpec,
) -> ImageSamples:
    rows = table[table[images] != ""]
    usual = (*ID_NAMES, *GROUP_NAMES, *SPLIT_COLUMN_NAMES)
    offered = [*roles.all("truth"), *(name for name in free if column_key(name) not in usual)]
    found = table_findings(rows[offered], rows[images], target, spec)
    roles = roles.given("truth", *found.columns)
    samples = _unlabelled(rows.drop_duplicates(images), roles, path, spec)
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


def _unlabelled(rows: pd.DataFrame, roles: ColumnRoles, path: Path, spec: DataSpec) -> ImageSamples:
    """The images, with the ids, groups, split and facts that the other columns give."""
    roles = with_links(roles, rows, spec).proposed(rows, "id")
    images, facts, dropped = rows[roles.one("path")], roles.others, roles.all("drop")
    require_even_lengths(images)
    short_paths, pattern = _short_paths(images), spec.group_pattern
    by_pattern = groups_by_pattern(short_paths, pattern) if pattern else None
    links, ids = read_links(roles, rows, spec, by_pattern), read_ids(roles, rows)
    plain = {*facts, *roles.all("id")}
    kept = kept_columns(rows, spec, {*rows.columns}.difference(plain))
    used = {*kept, *roles.all("group"), None if links.groups is None else dropped_patient(roles)}
    origins = [*(name for name in rows if name in plain), *dropped]
    return ImageSamples(
        ids=short_paths if ids is None else ids,
        labels=np.full(len(rows), ""),
        paths=locate_images(images.tolist(), path.parent),
        given=links.given,
        groups=links.groups,
        unit=links.unit,
        columns=rows[facts],
        warnings=tuple(links.notes),
        dropped=tuple(dropped),
        origins=rows[[name for name in origins if name not in used]],
        roles=roles.given("id") if ids is None else roles,
    )


def _refuse_flags(table: pd.DataFrame, guessed: str) -> None:
    """Refuse to guess the target where each class has its own column of 0 and 1."""
    marked = [
        name
        for name in table.columns
        if set(whole_numbers(set(table[name].unique()) - {""}) or ()) == {0, 1}
    ]
    if guessed in marked and len(marked) > 1 and column_key(guessed) not in CLASS_NAMES:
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
