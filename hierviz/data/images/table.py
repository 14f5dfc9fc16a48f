"""A table with a column of image paths, and the label or labels of each."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.dataset import Texts
from hierviz.data.identifiers import kept_columns
from hierviz.data.images.findings import table_findings, with_findings
from hierviz.data.images.lists import locate_listed, named_classes, read_lists
from hierviz.data.images.paths import is_file, path_column
from hierviz.data.images.samples import ImageSamples, groups_by_pattern
from hierviz.data.roles import (
    chosen_roles,
    dropped_patient,
    guess_target,
    guessed_target_note,
    is_flag,
    marks,
    one_hot_classes,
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
    recognise_column,
)
from hierviz.files.tables.numbers import cell_error, require_even_lengths
from hierviz.files.tables.roles import CLASS_NAMES, ColumnRoles, RolesNeeded, flag_for, nests

_LINKS = (*ID_NAMES, *GROUP_NAMES, *SPLIT_COLUMN_NAMES)
_LEAST_MARKED = 0.95
_SEVERAL = "has several labels. Keep one, or choose several findings an image (--multi-label)."
_FINDINGS_IGNORED = "These options do not apply to a table with one label an image: 'findings'."


def image_table_samples(paths: Sequence[Path], spec: DataSpec) -> ImageSamples:
    """From one table, or from one for each split."""
    table, folder = read_lists(paths, spec)
    roles = image_roles(table, spec, folder)
    if roles.one("group") and spec.group_pattern:
        raise InputError("Groups come from a column or from a pattern. Give only one of them.")
    images = roles.all("path")[0]
    read = _several_labels if spec.multi_label else _one_label
    samples, written = read(table, images, roles, spec, folder)
    found = (
        locate_listed(written.tolist(), paths[0])
        if len(paths) == 1
        else [str(folder / path) for path in written]
    )
    if not any(is_file(Path(path)) for path in found):
        raise InputError(
            f"None of the {len(found):,} images, such as '{written.iloc[0]}', is there or anywhere "
            f"below {folder}. Put the table in a folder that holds them, at any depth."
        )
    notes = (*table.attrs["notes"], *samples.warnings)
    return replace(samples, paths=np.array(found, np.str_), warnings=notes)


def image_roles(table: pd.DataFrame, spec: DataSpec, folder: Path) -> ColumnRoles:
    """The user's choices, and the column of paths if there is one."""
    roles = chosen_roles(table, spec, "path")
    if roles.is_chosen("path"):
        return roles
    return roles.given("path", path_column(table[[*roles.free, *roles.all("id", "group")]], folder))


def with_labels(roles: ColumnRoles, table: pd.DataFrame) -> ColumnRoles:
    """With the truth: a column of classes, or one of 0 and 1 for each. Coarse labels are levels."""
    is_listed = not table.attrs["header"]
    free = [name for name in roles.free if column_key(name) not in _LINKS]
    if not roles.all("truth") and not recognise_column(free, CLASS_NAMES):
        flags = [name for name in free if is_flag(table[name])]
        varied = [name for name in free if table[name].nunique() > 1]
        fine = [name for name in varied if is_listed or column_key(name).startswith("fine")]
        if len(flags) > 1:
            rival = guess_target(table[[name for name in varied if name not in flags]])
            roles = _with_flags(roles, table[flags], rival)
        elif fine:  # A column that differs in every row is no label.
            finest = max(fine, key=lambda name: table[name].nunique() % len(table))
            roles = roles.given("truth", finest)
        elif guess := guess_target(table[varied]):
            roles = roles.given("truth", guess)
    if len(roles.all("truth")) > 1:
        return roles
    roles = with_target(roles, table)
    truth = table[roles.one("truth")]
    coarse = [
        name
        for name in roles.free
        if (is_listed or column_key(name).startswith(("coarse", "super")))
        and 1 < table[name].nunique() < truth.nunique()
        and nests(table[name], truth)
    ]
    return roles if roles.all("level") else roles.given("level", *coarse[:1])


def _with_flags(roles: ColumnRoles, flags: pd.DataFrame, rival: str | None) -> ColumnRoles:
    """The columns of 0 and 1 are the classes if each image has one. `rival` may hold them too."""
    counts = marks(flags).sum(axis=1)[(flags != "").any(axis=1)]
    is_one_hot = counts.max() == 1 and counts.mean() >= _LEAST_MARKED
    if is_one_hot and not rival:
        return roles.given("truth", *flags)
    if (
        rival
        and not is_one_hot
        and roles.columns.index(rival) > roles.columns.index(flags.columns[-1])
    ):
        return roles.given("truth", rival)
    each = " ".join(flag_for("truth", name) for name in flags)
    if rival and is_one_hot:
        cause = f"'{rival}' may hold the classes as well"
        remedy = f"Choose with {flag_for('truth', rival)}, or with {each}"
    else:
        cause = f"{int((counts != 1).sum()):,} of {len(counts):,} images have several or none"
        remedy = "Choose several findings an image (--multi-label), or one column as the target"
        remedy += f", or leave out those that have none with {each}" if counts.max() == 1 else ""
    subject = f"In {roles.source}, {listing(flags.columns)} each hold 0 or 1"
    raise RolesNeeded(
        f"{subject}, and {cause}. {remedy}.", roles if rival else roles.given("truth", *flags)
    )


def _one_label(
    table: pd.DataFrame, images: str, chosen: ColumnRoles, spec: DataSpec, folder: Path
) -> tuple[ImageSamples, pd.Series]:
    """The samples, and their paths as they are written."""
    roles = with_labels(chosen, table)
    target, *more = roles.all("truth")
    notes = [_FINDINGS_IGNORED] if spec.findings else []
    if more:
        table = table.assign(**{target: one_hot_classes(table[[target, *more]])})
    elif (
        not chosen.all("truth")
        and column_key(target) not in ("label", "class")
        and len(chosen.others) > 1
    ):
        notes.append(guessed_target_note(roles))
    rows, left_out = _usable_rows(table, images, target)
    require_even_lengths(labels := rows[target])
    if not table.attrs["header"]:
        labels = named_classes(labels, rows[images], folder).rename(target)
    classes = read_classes(labels, unwrap=spec.rules.unwraps_classes)
    samples = _unlabelled(rows, roles, spec)
    labelled = replace(
        samples,
        labels=np.array(classes.names)[classes.codes[0]],
        tree=read_levels(roles, rows, classes),
        warnings=(*notes, *samples.warnings, *classes.warnings),
        left_out=left_out,
    )
    return labelled, rows[images]


def _several_labels(
    table: pd.DataFrame, images: str, roles: ColumnRoles, spec: DataSpec, folder: Path
) -> tuple[ImageSamples, pd.Series]:
    if roles.all("level"):
        raise InputError(
            "A hierarchy column gives a group for each image, which several findings do not "
            "share. Leave it out, and give a tree file."
        )
    rows, chosen = table[table[images] != ""], roles.all("truth")
    offered = chosen or [name for name in roles.free if column_key(name) not in _LINKS]
    found = table_findings(
        rows[offered], rows[images], None if chosen[1:] else roles.one("truth"), spec
    )
    distinct = rows.drop_duplicates(images)
    samples = _unlabelled(distinct, roles.given("truth", *found.columns), spec)
    samples = replace(
        samples,
        warnings=(*samples.warnings, *found.notes),
        left_out={
            "no path": len(table) - len(rows),
            "unread, with no label at all": int(found.is_unread.sum()),
        },
    )
    marked, read = (
        with_findings(samples, found.presence, found.is_normal),
        np.flatnonzero(~found.is_unread),
    )
    return marked.subset(read), distinct[images].iloc[read]


def _unlabelled(rows: pd.DataFrame, roles: ColumnRoles, spec: DataSpec) -> ImageSamples:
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
        given=links.given,
        groups=links.groups,
        unit=links.unit,
        columns=rows[facts],
        warnings=tuple(links.notes),
        dropped=tuple(dropped),
        origins=rows[[name for name in origins if name not in used]],
        roles=roles.given("id") if ids is None else roles,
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
        raise cell_error(distinct[images], int(is_repeat.argmax()), _SEVERAL)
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
