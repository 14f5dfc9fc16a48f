import pytest

from hierviz.hierarchy.builtin import builtin_tree
from hierviz.predictions.medical import is_medical


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (builtin_tree("chexpert").classes, True),
        (["NORMAL", "other"], True),
        (["glioma_tumor", "pituitary"], True),
        (["BasalCellCarcinoma", "mole"], True),
        (builtin_tree("fashion").classes, False),
        (builtin_tree("cifar100").classes, False),
        (["positive", "negative", "none"], False),
        (["normal_milk", "mass transit", "brush stroke"], False),
    ],
)
def test_the_classes_names_tell(classes, expected):
    assert is_medical(classes) is expected


def test_patients_or_dicom_files_tell_whatever_the_classes_are_called():
    assert is_medical("ab", "patients")
    assert is_medical("ab", paths=[None, "scans/1.DCM"])
    assert not is_medical("ab", "speakers", ["photos/1.png"])
