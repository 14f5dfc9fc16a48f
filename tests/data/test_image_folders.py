import shutil

import numpy as np
import pytest
from PIL import Image

from hierviz.data.images import cache as image_cache
from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from tests.support.images import class_of, load, write_class_folders, write_dicom, write_image


@pytest.fixture
def pets(tmp_path):
    return write_class_folders(tmp_path / "pets")


def test_each_image_keeps_its_pixels_class_and_path(pets):
    dataset = load(pets)
    assert dataset.class_counts() == {"cat": 10, "dog": 10}
    assert isinstance(dataset.inputs, np.memmap)
    for row, (identifier, name) in enumerate(class_of(dataset).items()):
        assert identifier.startswith(name)
        assert pets / identifier == pets / dataset.paths[row]
        assert np.array_equal(dataset.inputs[row], Image.open(pets / identifier))


def test_split_folders_are_kept_to(tmp_path):
    for folder, count in (("Train", 6), ("valid", 2), ("test", 3), ("unsorted", 1)):
        write_class_folders(tmp_path / folder, count=count)
    write_image(tmp_path / "test" / "unknown.png")
    dataset = load(tmp_path)
    folders = [
        {i.split("/")[0] for i in dataset.ids[rows]} for rows in dataset.split.parts.values()
    ]
    assert folders == [{"Train"}, {"valid"}, {"test"}]
    assert dataset.left_out == {
        "not in a class folder": 1,
        "outside the train, val and test folders": 2,
    }


def test_a_class_may_be_called_train(tmp_path):
    dataset = load(write_class_folders(tmp_path, ("bus", "train")))
    assert dataset.class_names == ("bus", "train")


def test_class_names_merge_across_case_and_sort_as_numbers(tmp_path):
    write_class_folders(tmp_path / "train", ("Stage 2", "Stage 10"))
    write_class_folders(tmp_path / "test", ("stage_2", "Stage 10"), count=2)
    dataset = load(tmp_path)
    assert list(dataset.class_counts().items()) == [("Stage 2", 12), ("Stage 10", 12)]
    assert "stage_2" in dataset.warnings[0]


def test_clutter_is_ignored_and_an_unreadable_image_is_listed(pets):
    clean = load(pets)
    for hidden in ("cat/._0.png", ".cache/a.png", "__MACOSX/cat/0.png", "dog/.git/a.png"):
        write_image(pets / hidden)
    (pets / "cat" / "Thumbs.db").write_bytes(b"x")
    (pets / "cat" / "notes.txt").write_text("x")
    (pets / "cat" / "5b.png").write_text("x")
    dataset = load(pets)
    assert dataset.fingerprint == clean.fingerprint
    assert dataset.left_out == {"not an image file": 1, "image missing or unreadable": 1}
    assert list(dataset.unreadable) == ["cat/5b.png"]
    assert "5b.png" in dataset.warnings[0]


def test_mixed_sizes_and_kinds_get_one_shape(tmp_path):
    write_class_folders(tmp_path, shape=(18, 50))
    assert load(tmp_path).input_shape == (18, 50, 1)
    write_dicom(tmp_path / "cat" / "scan", np.zeros((9, 9), np.uint16))
    assert load(tmp_path).input_shape == (30, 30, 1)
    write_image(tmp_path / "dog" / "large.JPG", (300, 200, 3))
    assert load(tmp_path).inputs.shape == (22, 30, 30, 3)
    assert load(tmp_path, image_size=16).input_shape == (16, 16, 3)


def test_large_images_shrink_to_224(tmp_path):
    assert load(write_class_folders(tmp_path, count=3, shape=(240, 300))).input_shape == (
        224,
        224,
        1,
    )


def test_mixed_bit_depths_are_warned_about(pets):
    for name, value in (("dim.png", 4000), ("bright.png", 60000)):
        Image.fromarray(np.full((12, 12), value, np.uint16)).save(pets / "cat" / name)
    assert "'4095', '65535'" in load(pets).warnings[0]


def test_duplicates_across_splits_and_classes_are_warned_about(tmp_path):
    write_class_folders(tmp_path / "train")
    write_class_folders(tmp_path / "test")
    assert load(tmp_path).warnings == ()
    Image.open(tmp_path / "train/cat/3.png").save(tmp_path / "test/dog/copy.bmp")
    across_classes, across_splits = load(tmp_path).warnings
    assert "1 of 21 test samples ('test/dog/copy.bmp')" in across_splits
    assert "'test/dog/copy.bmp' and 'train/cat/3.png'" in across_classes
    assert "different labels" in across_classes


@pytest.mark.parametrize(
    ("name", "pattern"), [("{}_view{}.png", r"^(\d+)_"), ("patient{}/{}.png", r"patient(\d+)")]
)
def test_groups_come_from_a_pattern(tmp_path, name, pattern):
    for patient in range(12):
        for view, label in enumerate(("ill", "ill", "well")):
            write_image(tmp_path / label / name.format(patient, view))
    dataset = load(tmp_path, group_pattern=pattern)
    assert set(dataset.groups) == set(map(str, range(12)))
    assert sum(len(set(dataset.groups[rows])) for rows in dataset.split.parts.values()) == 12


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"group_pattern": "("}, "not a regular expression"),
        ({"group_pattern": "cat"}, "finds nothing in 'dog/0.png'"),
        ({"group": "patient"}, "group pattern"),
    ],
)
def test_groups_are_never_silently_dropped(pets, options, cause):
    with pytest.raises(InputError, match=cause):
        load(pets, **options)


def test_tiny_and_absent_classes_are_warned_about(tmp_path):
    write_class_folders(tmp_path / "train", ("cat", "dog", "owl"), count=9)
    write_class_folders(tmp_path / "test", ("cat", "dog", "ant"), count=1)
    tiny, untrained, untested = load(tmp_path).warnings
    assert tiny.endswith("scores: 'ant', 'owl'.")
    assert "train split has no samples of 'ant'" in untrained
    assert "test split has no samples of 'owl'" in untested


def test_an_option_that_does_not_apply_is_named(pets):
    assert "target" in load(pets, target="label").warnings[0]


def test_images_are_decoded_once_and_again_when_files_change(pets, workspace, monkeypatch):
    reports = []
    spec = DataSpec(source=str(pets))
    first = load_dataset(spec, cache=workspace.cache, progress=lambda *pair: reports.append(pair))
    assert reports[-1] == (20, 20)
    with monkeypatch.context() as patch:
        patch.delattr(image_cache, "decode_image")
        assert load(pets, split_seed=3).fingerprint == first.fingerprint
    Image.new("RGB", (12, 12), "red").save(pets / "cat" / "0.png")
    changed = load(pets)
    assert changed.inputs[0, 0, 0].tolist() == [255, 0, 0]
    assert changed.fingerprint != first.fingerprint
    (pets / "dog" / "9.png").unlink()
    assert len(load(pets)) == 19


def test_a_cancelled_or_damaged_cache_is_rebuilt(pets, workspace):
    def cancel(done, total):
        if done:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        load_dataset(DataSpec(source=str(pets)), cache=workspace.cache, progress=cancel)
    expected = np.array(load(pets).inputs)
    (file,) = workspace.cache.rglob("*.pixels")
    file.write_bytes(b"short")
    assert np.array_equal(load(pets).inputs, expected)


def test_the_fingerprint_follows_contents_not_place(pets, tmp_path):
    original = load(pets).fingerprint
    moved = shutil.copytree(pets, tmp_path / "elsewhere" / "copy", copy_function=shutil.copyfile)
    assert load(moved).fingerprint == original
    assert (
        load(shutil.make_archive(tmp_path / "packed", "zip", tmp_path, "pets")).fingerprint
        == original
    )
    (moved / "cat" / "9.png").rename(moved / "dog" / "+.png")
    assert load(moved).fingerprint != original


def test_a_changed_zip_is_unpacked_again(pets, tmp_path):
    assert len(load(shutil.make_archive(tmp_path / "pets", "zip", pets))) == 20
    write_image(pets / "dog" / "new.png")
    assert len(load(shutil.make_archive(tmp_path / "pets", "zip", pets))) == 21


def test_refusals_name_their_cause(tmp_path):
    (tmp_path / "empty").mkdir()
    write_class_folders(tmp_path / "one", ["cat"])
    for name in ("a", "b"):
        (tmp_path / "broken" / name).mkdir(parents=True)
        (tmp_path / "broken" / name / "0.png").touch()
    causes = {
        "empty": "no labelled images",
        "one": "only one class, 'cat'",
        "one/cat": "not in a class folder: 10",
        "one/cat/0.png": "is one image",
        "broken": "None of the 2 images",
        "absent": "no file or folder",
    }
    for source, cause in causes.items():
        with pytest.raises(InputError, match=cause):
            load(tmp_path / source)


@pytest.mark.parametrize(
    ("train", "test"),
    [
        ("training_set", "test_set"),
        ("Train Images", "TestImages"),
        ("seg_train/seg_train", "seg_test/seg_test"),
    ],
)
def test_split_folders_with_longer_names_are_not_classes(tmp_path, train, test):
    write_class_folders(tmp_path / train, count=6)
    write_class_folders(tmp_path / test, count=2)
    dataset = load(tmp_path)
    assert dataset.class_counts() == {"cat": 8, "dog": 8}
    assert dataset.class_counts(dataset.split.test) == {"cat": 2, "dog": 2}


@pytest.mark.parametrize("inside", ["", "/a"])
def test_classes_may_mention_a_split(tmp_path, inside):
    names = ["bullet train", "freight train", "test tube"]
    write_class_folders(tmp_path, [name + inside for name in names], count=4)
    assert list(load(tmp_path).class_names) == names
