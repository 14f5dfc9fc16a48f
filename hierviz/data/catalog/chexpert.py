"""CheXpert (Irvin et al. 2019): its releases, Kaggle's copy and CheXlocalize's tables."""

import re
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.catalog.chest import chest_samples, chosen_findings, with_names
from hierviz.data.images.paths import image_stem
from hierviz.data.images.patients import patient_facts
from hierviz.data.images.samples import ImageSamples
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError, listing
from hierviz.files.tables.columns import SPLIT_SPELLINGS
from hierviz.files.tables.numbers import EXPORTED_GAPS, cell_error, numbers, numbers_and_text
from hierviz.files.tables.reading import read_table
from hierviz.predictions.findings import ABSENT, PRESENT, UNCERTAIN

TABLE_NAMES = ("train.csv", "valid.csv", "val_labels.csv", "test_labels.csv")
FIRST_BATCH, _TRAINING_BATCH = "*batch 1 (*", "*batch * (train*"
FINDINGS = (
    "No Finding", "Enlarged Cardiomediastinum", "Cardiomegaly", "Lung Opacity", "Lung Lesion",
    "Edema", "Consolidation", "Pneumonia", "Atelectasis", "Pneumothorax", "Pleural Effusion",
    "Pleural Other", "Fracture", "Support Devices",
)  # fmt: skip
_FACTS = ("Sex", "Age", "Frontal/Lateral", "AP/PA")
_PATH = re.compile(r"(?:(.*)/)?((patient\d+)/[^/]+/[^/]+)", re.IGNORECASE)


def is_chexpert(table: pd.DataFrame) -> bool:
    table = with_names(table, ["Path", *FINDINGS])
    if "Path" not in table or len(table.columns.intersection(FINDINGS)) < 2:
        return False
    return bool(table["Path"].str.contains(r"patient\d+", case=False).any())


def chexpert_samples(tables: Sequence[Path], spec: DataSpec) -> ImageSamples:
    read = [_read(path, spec) for path in tables]
    # CheXlocalize's val_labels.csv repeats CheXpert's valid.csv.
    rows = pd.concat([rows for rows, _ in read], ignore_index=True).drop_duplicates("id")
    presence = pd.concat([presence for _, presence in read], ignore_index=True).loc[rows.index]
    if unshared := presence.columns[presence.isna().any()].tolist():
        raise InputError(
            f"Only some of the tables have the findings {listing(unshared)}. Choose others."
        )
    is_lateral = rows["view"].to_numpy(np.str_) == "lateral"
    samples = ImageSamples(
        ids=rows["id"].to_numpy(np.str_),
        labels=np.full(len(rows), ""),
        paths=rows["path"].to_numpy(np.str_),
        given=rows["split"].to_numpy(np.str_),
        groups=rows["patient"].to_numpy(np.str_),
        columns=rows[["sex", "age band", "view"]],
    )
    return chest_samples(samples, presence, is_lateral, spec)


def _read(path: Path, spec: DataSpec) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One table's images and which of the chosen findings each has."""
    table = with_names(read_table(path), ["Path", *_FACTS, *FINDINGS])
    presence = read_presence(table, spec)
    images = _images(table["Path"], path)
    sex, age, side, direction = (table.get(name, pd.Series("", table.index)) for name in _FACTS)
    is_lateral = (side.str.lower() == "lateral") | table["Path"].str.contains("_lateral")
    views = np.where(is_lateral, "lateral", direction.str.upper().replace("", "frontal"))
    return images.join(
        patient_facts(sex, numbers_and_text(age)[0], views.astype(np.str_))
    ), presence


def read_presence(table: pd.DataFrame, spec: DataSpec) -> pd.DataFrame:
    """The chosen findings' columns, as CheXpert's labeller writes them."""
    findings = chosen_findings(spec, [name for name in FINDINGS if name in table])
    return pd.DataFrame({name: _presence(table[name]) for name in findings})


def _presence(column: pd.Series) -> pd.Series:
    values = numbers(column)
    # A blank means "not mentioned". A `?` or a spreadsheet's error may hide any value.
    values = np.where(column.str.lower().isin(list(EXPORTED_GAPS)), 0, values)
    is_flag = np.isin(values, (PRESENT, ABSENT, UNCERTAIN))
    if not is_flag.all():
        raise cell_error(column, int(is_flag.argmin()), "is not 1, 0, -1 or empty. Correct it.")
    return pd.Series(values)


def _images(written: pd.Series, table: Path) -> pd.DataFrame:
    @cache
    def split_folders(prefix: str) -> tuple[str, list[Path], dict[str, Path]]:
        split = SPLIT_SPELLINGS.get(prefix.rpartition("/")[2].lower(), "train")
        folders = _folders_on_disk(prefix, split, table)
        batches = folders if len(folders) > 1 else []
        return split, folders, {each.name: batch for batch in batches for each in batch.iterdir()}

    rows = []
    for position, path in enumerate(written.tolist()):
        found = _PATH.fullmatch(path.replace("\\", "/"))
        if found is None:
            problem = "is not like train/patient00001/study1/view1_frontal.jpg. Correct it."
            raise cell_error(written, position, problem)
        split, folders, batch_of = split_folders(found[1] or "")
        folder = batch_of.get(found[3], folders[0])
        identifier = image_stem(found[2].replace("/", "_"))
        rows.append((identifier, f"{folder / found[2]}", split, found[3].lower()))
    return pd.DataFrame(rows, columns=["id", "path", "split", "patient"])


def _folders_on_disk(prefix: str, split: str, table: Path) -> list[Path]:
    """Find a split's folder. The release's name may be absent, and `valid` may be called `val`.

    Stanford AIMI's download spreads the training patients over several batches.
    """
    here = table.parent
    top = next(folder for folder in (here, *here.parents) if not folder.match(FIRST_BATCH))
    spellings = [name for name, meaning in SPLIT_SPELLINGS.items() if meaning == split]
    candidates = [here / prefix, *(here / name for name in spellings), here.parent / prefix]
    for folder in (*candidates, *(top / name for name in spellings)):
        if folder.is_dir():
            return [folder]
    # Unzipping into a folder of the zip's name doubles it.
    batches = sorted([*top.glob(_TRAINING_BATCH), *top.glob(f"{_TRAINING_BATCH}/*batch*")])
    if split == "train" and (batches := [batch for batch in batches if batch.is_dir()]):
        return batches
    raise InputError(
        f"{table.name} lists images in '{prefix}', but {here} has no such folder. "
        "Put the table beside the folders of images, or unzip every batch into one folder."
    )
