"""DICOM as hospitals export it: lookup tables, padding, compression and patients."""

import shutil

import imagecodecs
import numpy as np
import pandas as pd
import pydicom
import pytest
from pydicom import uid
from pydicom.dataset import Dataset
from pydicom.encaps import encapsulate

from hierviz.data.images.files import read_image, read_original
from hierviz.errors import InputError
from tests.support.images import load, write_dicom, write_hospital_export

STORED = np.array([[0, 819, 3276, 4095]], np.uint16)
GREYS = [0, 51, 204, 255]
ENTRIES = np.arange(4096, dtype="<u2")
BYTES = np.rint(ENTRIES / 4095 * 255).astype(np.uint8)


def lookup(entries, bits, first=0):
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [len(entries) % 2**16, first, bits])
    table.add_new("LUTData", "OW", entries.tobytes())
    return [table]


@pytest.mark.parametrize(
    "tags",
    [
        {"VOILUTSequence": lookup(ENTRIES, 12)},
        {"VOILUTSequence": lookup(ENTRIES, 16)},
        {"VOILUTSequence": lookup(ENTRIES * 16, 8)},
        {"VOILUTSequence": lookup(BYTES, 8)},
        {"VOILUTSequence": lookup(BYTES.astype("<u2"), 8)},
        {"VOILUTSequence": lookup(np.minimum(np.arange(2**16), 4095).astype("<u2"), 16)},
        {"VOILUTSequence": lookup(ENTRIES, 12, 2**16 - 1024), "RescaleIntercept": -1024},
        {"ModalityLUTSequence": lookup(BYTES, 8)},
        {"RescaleSlope": None, "RescaleIntercept": None, "WindowCenter": None, "WindowWidth": None},
        {"WindowCenter": 2048, "WindowWidth": 4096, "VOILUTFunction": "", "RescaleSlope": None},
        {"WindowCenter": 0, "WindowWidth": 0, "NumberOfFrames": None},
        {"VOILUTSequence": [Dataset()], "ModalityLUTSequence": [], "PresentationLUTShape": ""},
    ],
)
def test_a_ramp_stays_a_ramp(tmp_path, tags):
    path = write_dicom(tmp_path / "scan.dcm", STORED, **tags)
    assert read_image(path).ravel() == pytest.approx(GREYS, abs=1)
    if (original := read_original(path)).curve is not None:
        assert original.curve[original.levels].ravel() == pytest.approx(GREYS, abs=1)


@pytest.mark.parametrize(
    ("photometric", "shape", "inverted"),
    [
        ("MONOCHROME2", "IDENTITY", False),
        ("MONOCHROME1", "INVERSE", True),
        ("MONOCHROME2", "INVERSE", True),
        ("MONOCHROME1", "IDENTITY", True),
        ("MONOCHROME1", "", True),
    ],
)
def test_either_tag_inverts_a_film_and_both_invert_it_once(tmp_path, photometric, shape, inverted):
    path = write_dicom(tmp_path / "scan.dcm", STORED, photometric, PresentationLUTShape=shape)
    assert read_image(path).ravel().tolist() == (GREYS[::-1] if inverted else GREYS)
    assert read_original(path).inverted == inverted


def test_padding_takes_no_part_in_the_range(tmp_path):
    values = np.array([[-2000, -1990, *STORED[0]]], np.int16)
    record = pydicom.dcmread(path := write_dicom(tmp_path / "scan.dcm", values, bits=16))
    record.add_new("PixelPaddingValue", "US", 2**16 - 2000)
    record.add_new("PixelPaddingRangeLimit", "SS", -1990)
    record.save_as(path)
    assert read_image(path).ravel().tolist() == [0, 0, *GREYS]
    assert read_original(path).window.width == 4096


def compressed(path, values, syntax, frame, photometric="MONOCHROME2", bits=12):
    record = pydicom.dcmread(write_dicom(path, values, photometric, bits))
    record.file_meta.TransferSyntaxUID = syntax
    record.PixelData = encapsulate([bytes(frame)])
    record.save_as(path)
    return path


def lossless_jpeg(values, bits=12):
    return imagecodecs.jpeg8_encode(values, lossless=True, bitspersample=bits)


CODECS = {
    uid.JPEGLosslessSV1: lossless_jpeg,
    uid.JPEGLSLossless: imagecodecs.jpegls_encode,
    uid.HTJ2KLossless: lambda values: imagecodecs.htj2k_encode(values, reversible=True),
}


@pytest.mark.parametrize("syntax", CODECS)
@pytest.mark.parametrize("dtype", [np.uint16, np.int16])
def test_lossless_jpeg_and_jpeg_ls_give_the_stored_values(tmp_path, syntax, dtype):
    values = np.random.default_rng(0).integers(0, 4096, (20, 30)).astype(dtype)
    values -= dtype(2048 * (dtype is np.int16))
    frame = CODECS[syntax](
        values.view(np.uint16) & (4095 if syntax == uid.JPEGLosslessSV1 else 65535)
    )
    path = compressed(tmp_path / "packed.dcm", values, syntax, frame)
    assert np.array_equal(read_image(path), read_image(write_dicom(tmp_path / "plain.dcm", values)))


@pytest.mark.parametrize("syntax", CODECS)
@pytest.mark.parametrize("rows", [10, 30])
def test_a_stream_of_another_size_than_its_header_is_refused(tmp_path, syntax, rows):
    frame = CODECS[syntax](np.ones((20, 30), np.uint16))
    path = compressed(tmp_path / "scan.dcm", np.ones((rows, 30), np.uint16), syntax, frame)
    with pytest.raises(InputError, match=r"scan\.dcm cannot be read"):
        read_image(path)


@pytest.mark.parametrize("syntax", CODECS)
def test_a_stream_that_is_cut_short_is_refused(tmp_path, syntax):
    values = np.random.default_rng(0).integers(0, 4096, (20, 30), np.uint16)
    path = compressed(tmp_path / "scan.dcm", values, syntax, CODECS[syntax](values)[:400])
    with pytest.raises(InputError, match="cut short"):
        read_image(path)


def patients_by_part(dataset):
    patients = np.array([name.split("-")[1] for name in dataset.ids])
    return [set(patients[rows]) for rows in dataset.split.parts.values()]


def test_patient_ids_set_the_split_and_headers_give_the_facts(tmp_path):
    write_hospital_export(tmp_path)
    for _ in ("decoded", "from the cache"):
        dataset = load(tmp_path)
        assert sum(map(len, patients_by_part(dataset))) == len(set(dataset.groups)) == 12
        facts = dataset.columns.set_index(dataset.ids)
        assert facts.loc["edema/IM-01-0"].tolist() == ["female", "under 40", "PA"]
        assert facts.loc["clear/IM-10-1"].tolist() == ["male", "80 and over", "lateral"]
        assert (dataset.unit, dataset.warnings) == ("patient", ())


@pytest.mark.parametrize(
    ("patient", "groups", "warning"),
    [
        (lambda n: "Anonymous", None, "too few patients"),
        (lambda n: "1", None, "too few patients"),
        (lambda n: f"P{n}" if n else "", 11 + 3, "no patient for 3 samples"),
    ],
)
def test_ids_that_name_nobody_are_not_trusted(tmp_path, patient, groups, warning):
    dataset = load(write_hospital_export(tmp_path, patient))
    assert (None if dataset.groups is None else len(set(dataset.groups))) == groups
    assert warning in " ".join(dataset.warnings)


@pytest.mark.parametrize("column", ["dicom_path", "DICOM file", "ScanLocation"])
def test_a_table_finds_files_with_no_ending_and_its_columns_come_first(tmp_path, column):
    paths = sorted(write_hospital_export(tmp_path / "export").glob("*/*"))
    table = pd.DataFrame({column: [path.relative_to(tmp_path).as_posix() for path in paths]})
    table = table.assign(Sex="F", label=[path.parent.name for path in paths], ward=[*range(6)] * 6)
    table.to_csv(tmp_path / "labels.csv", index=False)
    dataset = load(tmp_path / "labels.csv")
    assert (dataset.kind, sum(map(len, patients_by_part(dataset)))) == ("images", 12)
    assert list(dataset.columns) == ["Sex", "ward", "age band", "view"]
    assert len(set(load(tmp_path / "labels.csv", group="ward").groups)) == 6
    (tmp_path / "export").rename(tmp_path / "moved")
    assert load(tmp_path / "labels.csv").digests.tolist() == dataset.digests.tolist()
    shutil.rmtree(tmp_path / "moved")
    assert "lead to no images" in load(tmp_path / "labels.csv").warnings[0]
