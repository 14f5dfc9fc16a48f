"""MIMIC-CXR-JPG (Johnson et al. 2019): labels by study, and images by patient and study."""

from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.catalog.chest import chest_samples, with_names
from hierviz.data.catalog.chexpert import FINDINGS, read_presence
from hierviz.data.images.patients import SIDE_VIEWS, UNKNOWN
from hierviz.data.images.samples import ImageSamples
from hierviz.data.spec import DataSpec
from hierviz.data.splits import split_names
from hierviz.errors import InputError, listing
from hierviz.files.tables.numbers import cell_error
from hierviz.files.tables.reading import read_table

TABLE_PATTERN = "mimic-cxr-*-{}.csv*"
_IMAGE, _STUDY, _PATIENT = "dicom_id", "study_id", "subject_id"


def is_mimic(table: pd.DataFrame) -> bool:
    """Whether this is a table of labels by study, such as mimic-cxr-2.0.0-chexpert.csv.gz."""
    columns = set(with_names(table, [_STUDY, _PATIENT, *FINDINGS]).columns)
    return columns == {_STUDY, _PATIENT, *FINDINGS}


def mimic_samples(path: Path, spec: DataSpec) -> ImageSamples:
    folder = path.parent
    studies = with_names(read_table(path), [_STUDY, _PATIENT, *FINDINGS])
    if (repeats := studies[_STUDY].duplicated().to_numpy()).any():
        raise cell_error(studies[_STUDY], int(repeats.argmax()), "is there twice. Keep one row.")
    listed = _table(folder, "split", [_IMAGE, _STUDY, _PATIENT, "split"])
    views = _table(folder, "metadata", [_IMAGE, "ViewPosition"]).drop_duplicates(_IMAGE)
    if not (folder / "files").is_dir():
        raise InputError(f"{folder} has no folder 'files'. Put the tables beside that folder.")
    study_rows = pd.Index(studies[_STUDY]).get_indexer(listed[_STUDY])
    images = listed[study_rows >= 0]
    patient, name = images[_PATIENT], images[_IMAGE]
    inner = "p" + patient.str[:2] + "/p" + patient + "/s" + images[_STUDY] + "/" + name + ".jpg"
    view = name.map(views.set_index(_IMAGE)["ViewPosition"]).fillna("").str.upper()
    is_lateral = view.isin(SIDE_VIEWS).to_numpy()
    samples = ImageSamples(
        ids=name.to_numpy(np.str_),
        labels=np.full(len(images), ""),
        paths=(f"{folder / 'files'}/" + inner).to_numpy(np.str_),
        given=split_names(images["split"].tolist()),
        groups=patient.to_numpy(np.str_),
        columns=pd.DataFrame({"view": view.replace("", UNKNOWN).mask(is_lateral, "lateral")}),
        left_out={"a study with no labels": len(listed) - len(images)},
    )
    presence = read_presence(studies, spec).iloc[study_rows[study_rows >= 0]]
    return chest_samples(samples, presence, is_lateral, spec)


def _table(folder: Path, kind: str, columns: list[str]) -> pd.DataFrame:
    path = max(folder.glob(TABLE_PATTERN.format(kind)), default=None)
    if path is None:
        raise InputError(
            f"{folder} lacks mimic-cxr-2.0.0-{kind}.csv.gz. Put it beside the table of labels."
        )
    table = with_names(read_table(path), columns)
    if missing := [name for name in columns if name not in table]:
        raise InputError(f"{path.name} has no column {listing(missing)}. Download it again.")
    return table[columns]
