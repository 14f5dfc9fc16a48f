"""The formats that data comes in, and telling which one a file or folder holds."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from hierviz.data.catalog import chexpert, mimic, nih
from hierviz.data.dataset import Dataset
from hierviz.data.images.arrays import load_image_arrays
from hierviz.data.images.cache import unpacked_zip
from hierviz.data.images.files import is_image
from hierviz.data.images.folders import class_folder_samples, has_class_folders, subfolders
from hierviz.data.images.paths import is_file, path_column, unfound_path_warnings
from hierviz.data.images.pixels import ImageShape
from hierviz.data.images.samples import ImageSamples, load_image_files
from hierviz.data.images.table import image_table_samples
from hierviz.data.roles import guess_target
from hierviz.data.spec import DataSpec
from hierviz.data.tables.load import load_table
from hierviz.errors import InputError, listing
from hierviz.files.archives import is_hidden
from hierviz.files.tables.columns import find_column
from hierviz.files.tables.reading import TABLE_SUFFIXES, first_rows, table_suffix
from hierviz.files.tables.roles import ROLES, ColumnRoles
from hierviz.progress import Progress, no_progress

_COLUMN_OPTIONS = ("target", "group", "drop", "keep", "hierarchy_columns", "columns")
_LABEL_OPTIONS = ("findings", "multi_label", "uncertain")
_CHEST_OPTIONS = (*_LABEL_OPTIONS, "frontal_only", "image_size")


class Reading(NamedTuple):
    """What a format's reader is given."""

    name: str
    paths: tuple[Path, ...]
    spec: DataSpec
    cache: Path
    progress: Progress
    shape: ImageShape | None
    """What to decode image files to, if not their own size."""
    features: tuple[str, ...] | None
    """The columns that a run learned from, which stand whatever the checks now say of them."""

    @property
    def path(self) -> Path:
        return self.paths[0]

    def decoded(self, samples: ImageSamples) -> Dataset:
        return load_image_files(
            self.name, samples, self.spec, self.cache, self.progress, self.shape
        )


@dataclass(frozen=True)
class Format:
    description: str
    options: tuple[str, ...]
    """The fields of `DataSpec` that apply to it, besides those of the split."""
    read: Callable[[Reading], Dataset]
    recognises: Callable[[pd.DataFrame], bool] | None = None
    """Tells it from any other table by its first rows."""
    group_remedy: str = ""
    """With this, a group option that does not apply is refused: a patient could end up split."""


FORMATS = {
    "arrays": Format(
        "images in arrays",
        ("image_size",),
        lambda r: load_image_arrays(r.name, r.path, r.spec, r.cache, r.progress),
        group_remedy="Add an array named groups, or groups_train and groups_test.",
    ),
    "folders": Format(
        "images in class folders",
        ("image_size", "group_pattern", "class_levels"),
        lambda r: r.decoded(class_folder_samples(r.path, r.spec)),
        group_remedy="Give a group pattern instead.",
    ),
    "image table": Format(
        "a table of image paths",
        (*_COLUMN_OPTIONS, *_LABEL_OPTIONS, "image_size", "group_pattern"),
        lambda r: r.decoded(image_table_samples(r.path, r.spec)),
    ),
    "chexpert": Format(
        "CheXpert",
        _CHEST_OPTIONS,
        lambda r: r.decoded(chexpert.chexpert_samples(r.paths, r.spec)),
        chexpert.is_chexpert,
    ),
    "nih": Format(
        "NIH ChestX-ray14",
        _CHEST_OPTIONS,
        lambda r: r.decoded(nih.nih_samples(r.path, r.spec)),
        nih.is_nih,
    ),
    "mimic": Format(
        "MIMIC-CXR-JPG",
        _CHEST_OPTIONS,
        lambda r: r.decoded(mimic.mimic_samples(r.path, r.spec)),
        mimic.is_mimic,
    ),
    "table": Format(
        "a table",
        _COLUMN_OPTIONS,
        lambda r: load_table(r.path, r.spec, r.features),
        group_remedy="Name a group column instead.",
    ),
}


@dataclass(frozen=True)
class Source:
    name: str
    """Its key in `FORMATS`."""
    paths: tuple[Path, ...]
    """What to read: one file or folder, or CheXpert's tables."""
    columns: tuple[str, ...] = ()
    """Those of a table whose columns the user may give roles."""
    likely_target: str | None = None
    warnings: tuple[str, ...] = ()

    @property
    def format(self) -> Format:
        return FORMATS[self.name]


def identify(
    path: Path, *, cache: Path, spec: DataSpec | None = None, progress: Progress = no_progress
) -> Source:
    """Look at names and first rows only. A zip is unpacked into `cache`."""
    suffix, spec = path.suffix.lower(), spec or DataSpec(source=str(path))
    if path.is_dir():
        return _identify_folder(path, spec)
    if suffix == ".npz":
        return Source("arrays", (path,))
    if suffix == ".zip":
        return _identify_folder(unpacked_zip(path, cache, progress), spec)
    if table_suffix(path) in (".tar", ".tgz", ".7z", ".rar"):
        raise InputError(f"{path.name} is not a zip. Unpack it and give the folder.")
    if is_image(path):
        raise InputError(f"{path.name} is one image. Give the folder that holds the class folders.")
    return _identify_table(path, spec)


def _identify_table(path: Path, spec: DataSpec) -> Source:
    head = first_rows(path)
    fitting = (name for name, each in FORMATS.items() if each.recognises and each.recognises(head))
    name = next(fitting, None)
    if name and "target" not in FORMATS[name].options:
        return Source(name, (path,))
    columns = tuple(head.columns)
    kept = head.drop(columns=[find_column(columns, each, path.name) for each in spec.drop])
    chosen = ColumnRoles.chosen(head, spec.columns, ROLES)
    images = chosen.one("path") or path_column(
        kept[[n for n in kept if n not in chosen.all("other", "text")]], path.parent
    )
    target = guess_target(head.drop(columns=images or []))
    if name or images:
        return Source(name or "image table", (path,), columns, target)
    return Source("table", (path,), columns, target, unfound_path_warnings(kept))


def _identify_folder(folder: Path, spec: DataSpec) -> Source:
    if source := _chest_source(folder):
        return source
    tables = _tables_in(folder)
    if has_class_folders(folder):
        warning = (
            f"The folders' names were taken as the classes. If the classes are in "
            f"{listing(table.name for table in tables)}, give the table's path instead."
        )
        return Source("folders", (folder,), warnings=(warning,) if tables else ())
    if len(tables) > 1:
        raise InputError(
            f"There are no class folders here, and several tables: "
            f"{listing(table.name for table in tables)}. Give the path of the one to read."
        )
    return _identify_table(tables[0], spec) if tables else Source("folders", (folder,))


def _tables_in(folder: Path) -> list[Path]:
    tables = [
        path
        for path in sorted(folder.iterdir())
        if table_suffix(path) in TABLE_SUFFIXES
        and table_suffix(path) != ".txt"
        and not is_hidden(path.name)
    ]
    inner = subfolders(folder)
    if not tables and len(inner) == 1 and not inner[0].is_symlink():
        return _tables_in(inner[0])
    return tables


def _chest_source(folder: Path) -> Source | None:
    """Look for the published tables here and one folder down, where unzipping leaves them."""
    for place in (folder, *subfolders(folder), *sorted(folder.glob(f"*/{chexpert.FIRST_BATCH}"))):
        for name in nih.TABLE_NAMES:
            if is_file(place / name) and nih.is_nih(first_rows(place / name)):
                return Source("nih", (place / name,))
        for labels in sorted(place.glob(mimic.TABLE_PATTERN.format("chexpert"))):
            if mimic.is_mimic(first_rows(labels)):
                return Source("mimic", (labels,))
        tables = [place / name for name in chexpert.TABLE_NAMES if is_file(place / name)]
        if tables and chexpert.is_chexpert(first_rows(tables[-1])):
            others = [path.name for path in sorted(folder.glob("train_*[Cc]heXbert.csv"))]
            warning = f"The labels are those of train.csv. To use {listing(others)}, give its path."
            return Source("chexpert", tuple(tables), warnings=(warning,) if others else ())
    return None
