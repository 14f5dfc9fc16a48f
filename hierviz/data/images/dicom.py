"""DICOM files: their pixels as a viewer shows them, and their patient."""

import re
from contextlib import suppress
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import cast, get_args

import numpy as np
import pydicom
from pydicom.filereader import read_file_meta_info
from pydicom.pixels import processing

from hierviz import limits
from hierviz.data.dataset import Pixels
from hierviz.data.images import dicom_greys
from hierviz.data.images.dicom_codecs import stored_values
from hierviz.data.images.originals import Original, Window, WindowFunction, original_of
from hierviz.data.images.patients import Patient
from hierviz.data.images.pixels import ImageShape, to_bytes
from hierviz.data.spec import CURRENT_RULES, ReadingRules
from hierviz.errors import InputError

_DAYS_IN = {"D": 1, "W": 7, "M": 30.4375, "Y": 365.25}


def dicom_shape(path: Path) -> ImageShape:
    """Read the header alone, and refuse what should not be decoded."""
    if read_file_meta_info(path).TransferSyntaxUID.is_deflated:
        raise InputError(f"{path.name} is deflated, which hides its size. Export it uncompressed.")
    header = pydicom.dcmread(path, stop_before_pixels=True)
    if "Rows" not in header:
        raise InputError(f"{path.name} is a DICOM file with no image in it.")
    limits.IMAGE_PIXELS.check(header.Rows * header.Columns, path.name)
    if int(header.get("NumberOfFrames") or 1) > 1:
        raise InputError(f"{path.name} has several frames. Export one image per file.")
    is_grey = header.PhotometricInterpretation.startswith("MONOCHROME")
    return ImageShape(header.Rows, header.Columns, 1 if is_grey else 3)


def declares_burned_in_text(path: Path) -> bool:
    header = pydicom.dcmread(path, stop_before_pixels=True)
    return str(header.get("BurnedInAnnotation") or "").strip().upper() == "YES"


def read_dicom(path: Path, rules: ReadingRules = CURRENT_RULES) -> tuple[Pixels, Patient | None]:
    is_grey = dicom_shape(path).channels == 1
    record = pydicom.dcmread(path)
    pixels = (rules.dicom_greys or grey_pixels)(record) if is_grey else _colour_pixels(record)
    return pixels, _patient(record) if rules.reads_dicom_patients else None


def grey_pixels(record: pydicom.Dataset) -> Pixels:
    dicom_greys.drop_empty_tags(record)
    return dicom_greys.greys(stored_values(record), record)


def _colour_pixels(record: pydicom.Dataset) -> Pixels:
    dicom_greys.drop_empty_tags(record)
    values = stored_values(record)
    if record.PhotometricInterpretation != "PALETTE COLOR":
        return to_bytes(values, 0, 2**record.BitsStored - 1)
    colours = processing.apply_color_lut(values, record)
    return to_bytes(colours, 0, np.iinfo(colours.dtype).max)


def dicom_original(path: Path) -> Original:
    """The stored values of a grey image, with the rescale and the first window that it states."""
    if dicom_shape(path).channels != 1:
        return original_of(read_dicom(path)[0])
    record = pydicom.dcmread(path)
    dicom_greys.drop_empty_tags(record)
    stored = stored_values(record)
    values = dicom_greys.real_values(stored, record)
    if "ModalityLUTSequence" in record:
        original = original_of(values)
    else:
        slope, intercept = record.get("RescaleSlope", 1), record.get("RescaleIntercept", 0)
        original = original_of(stored, float(slope), float(intercept))
    original = replace(original, inverted=dicom_greys.is_inverted(record))
    if "VOILUTSequence" in record:
        steps = np.arange(int(original.levels.max()) + 1) * original.slope + original.intercept
        original = replace(original, curve=to_bytes(*dicom_greys.through_table(steps, record)))
    if dicom_greys.has_window(record):
        centre, width = (float(np.ravel(v)[0]) for v in (record.WindowCenter, record.WindowWidth))
        function = str(record.get("VOILUTFunction", "")).upper()
        function = function if function in get_args(WindowFunction) else "LINEAR"
        return replace(original, window=Window(centre, width, cast(WindowFunction, function)))
    return original.spanning(*dicom_greys.unpadded_range(values, stored, record))


def _patient(record: pydicom.Dataset) -> Patient:
    names = "PatientID", "PatientSex", "ViewPosition", "PatientAge", "PatientBirthDate", "StudyDate"
    patient, sex, view, *ages = (str(record.get(name) or "").strip() for name in names)
    return Patient(patient, sex, _years(*ages), view.upper())


def _years(age: str, born: str, imaged: str) -> float | None:
    """From an age such as `045Y` or `006M`, or else from the two dates."""
    if found := re.fullmatch(r"([0-9]{1,3}) ?([DWMY]?)", age.upper()):
        return int(found[1]) * _DAYS_IN[found[2] or "Y"] / _DAYS_IN["Y"]
    with suppress(ValueError):
        return (date.fromisoformat(imaged) - date.fromisoformat(born)).days / _DAYS_IN["Y"]
    return None
