"""NIH ChestX-ray14 (Wang et al. 2017)."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.data.catalog.chest import chest_samples, chosen_findings, with_names
from hierviz.data.dataset import Texts
from hierviz.data.images.paths import image_stem, locate_images
from hierviz.data.images.patients import patient_facts
from hierviz.data.images.samples import ImageSamples
from hierviz.data.spec import DataSpec
from hierviz.files.tables.numbers import cell_error, numbers_and_text
from hierviz.files.tables.reading import read_table
from hierviz.files.text import read_text
from hierviz.hierarchy.names import finding_key

TABLE_NAMES = ("Data_Entry_2017_v2020.csv", "Data_Entry_2017.csv", "sample_labels.csv")
FINDINGS = (
    "No Finding", "Atelectasis", "Cardiomegaly", "Consolidation", "Edema", "Emphysema", "Fibrosis",
    "Hernia", "Infiltration", "Mass", "Nodule", "Pleural Effusion", "Pleural Thickening",
    "Pneumonia", "Pneumothorax",
)  # fmt: skip
_SPELLINGS = {finding_key(name): name for name in FINDINGS}
_IMAGE, _LABELS = "Image Index", "Finding Labels"
_FACTS = ("Patient ID", "Patient Gender", "Patient Age", "View Position")


def is_nih(table: pd.DataFrame) -> bool:
    return {_IMAGE, _LABELS} <= set(with_names(table, [_IMAGE, _LABELS]).columns)


def nih_samples(path: Path, spec: DataSpec) -> ImageSamples:
    table = with_names(read_table(path), [_IMAGE, _LABELS, "Patient Sex", *_FACTS])
    table = table.drop_duplicates([_IMAGE, _LABELS])
    patient, sex, age, view = (table.get(name, pd.Series("", table.index)) for name in _FACTS)
    ids = np.array([image_stem(name) for name in table[_IMAGE].tolist()], np.str_)
    # An image's name starts with its patient's number.
    patients = patient.where(patient != "", table[_IMAGE].str.split("_").str[0])
    samples = ImageSamples(
        ids=ids,
        labels=np.full(len(ids), ""),
        paths=table[_IMAGE].to_numpy(np.str_),
        given=_official_split(ids, path.parent),
        groups=patients.str.removesuffix(".0").str.lstrip("0").to_numpy(np.str_),
        columns=patient_facts(
            table.get("Patient Sex", sex),
            numbers_and_text(age.str.removesuffix("Y"))[0],
            view.str.upper().to_numpy(np.str_),
        ),
    )
    presence = _presence(table[_LABELS], chosen_findings(spec, FINDINGS))
    kept = chest_samples(samples, presence, np.zeros(len(ids), dtype=bool), spec)
    return replace(kept, paths=locate_images(np.asarray(kept.paths).tolist(), path.parent))


def _presence(labels: pd.Series, findings: list[str]) -> pd.DataFrame:
    codes, combinations = pd.factorize(labels)
    rows = []
    for code, combination in enumerate(combinations):
        present = {_SPELLINGS.get(finding_key(name)) for name in combination.split("|") if name}
        if None in present:
            problem = "is not a list of NIH's findings, joined by |. Correct it."
            raise cell_error(labels, int(np.argmax(codes == code)), problem)
        rows.append([int(finding in present) for finding in findings])
    return pd.DataFrame(rows, columns=findings).iloc[codes]


def _official_split(ids: Texts, folder: Path) -> Texts | None:
    test_list = folder / "test_list.txt"
    if not test_list.is_file():
        return None
    held_out = set(map(image_stem, read_text(test_list).split()))
    return np.array(["test" if name in held_out else "train" for name in ids.tolist()])
