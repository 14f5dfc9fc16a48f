import re
from pathlib import Path

import pytest

from hierviz.errors import InputError
from tests.support.images import load, write_class_folders, write_image

GROCERY = Path(__file__).parents[3] / "shared" / "data" / "grocery"
SHOP = ("Fruit/Apple/Gala", "Fruit/Apple/Fuji", "Fruit/Banana", "Drinks/Milk", "Drinks/Tea")


def test_the_deepest_folders_are_classes_and_the_rest_their_tree(tmp_path):
    write_class_folders(tmp_path, SHOP, count=4)
    write_image(tmp_path / "Fruit" / "cover.png")
    dataset = load(tmp_path)
    assert dataset.class_counts() == dict.fromkeys(["Banana", "Fuji", "Gala", "Milk", "Tea"], 4)
    assert dataset.tree.paths[:2] == (("Fruit", "Banana", "Banana"), ("Fruit", "Apple", "Fuji"))
    assert dataset.left_out == {"not in a class folder": 1}
    assert load(tmp_path, class_levels=[2]).class_names == ("Apple", "Banana", "Milk", "Tea")
    assert load(tmp_path, class_levels=[1]).tree is None
    with pytest.raises(InputError, match="from 1 to 3"):
        load(tmp_path, class_levels=[4])


def test_a_class_that_one_split_files_less_deeply_is_one_class(tmp_path):
    write_class_folders(tmp_path / "train", [name.replace("Apple/G", "G") for name in SHOP], 4)
    write_class_folders(tmp_path / "test", SHOP, count=1)
    dataset = load(tmp_path)
    assert dataset.class_counts()["Gala"] == 5
    assert ("Fruit", "Apple", "Gala") in dataset.tree.paths


def test_namesakes_in_two_groups_stay_two_classes(tmp_path):
    dataset = load(write_class_folders(tmp_path, [*SHOP, "Fruit/Lime", "Drinks/Lime"], count=3))
    assert {"Fruit Lime", "Drinks Lime", "Tea"} < set(dataset.class_names)


@pytest.mark.parametrize("inner", ["patient{}/study1", "sub-0{}", "2021-03-1{}", "Session {}"])
def test_patients_and_sessions_are_no_classes_and_stay_in_one_split(tmp_path, inner):
    folders = [f"{('ill', 'well')[n % 2]}/{inner.format(n)}" for n in range(10)]
    dataset = load(write_class_folders(tmp_path, folders, count=3))
    assert (dataset.class_counts(), dataset.tree) == ({"ill": 15, "well": 15}, None)
    parts = dataset.split.parts.values()
    assert sum(len({i.split("/")[1] for i in dataset.ids[rows]}) for rows in parts) == 10


def test_one_class_may_have_sessions_where_the_others_have_kinds(tmp_path):
    dataset = load(write_class_folders(tmp_path, [*SHOP, "Bread/day1", "Bread/day2"], count=3))
    assert dataset.class_names == ("Banana", "Bread", "Fuji", "Gala", "Milk", "Tea")


def test_patients_above_the_classes_stay_in_one_split(tmp_path):
    folders = [f"patient{n}/{name}" for n in range(10) for name in ("ill", "well")]
    dataset = load(write_class_folders(tmp_path, folders, count=2), class_levels=[2])
    assert (dataset.class_names, len(set(dataset.groups))) == (("ill", "well"), 10)


def test_folders_that_the_splits_do_not_share_are_no_classes(tmp_path):
    write_class_folders(tmp_path / "train", ["cat/Tom", "cat/Kit", "dog/Rex", "dog/Fido"], 4)
    write_class_folders(tmp_path / "test", ["cat/Felix", "dog/Lassie"], 4)
    assert load(tmp_path).class_names == ("cat", "dog")


def test_folders_of_images_masks_and_splits_are_no_classes(tmp_path):
    inner = ["train/images", "train/masks", "test/images"]
    folders = [f"{name}/{below}" for name in ("cat", "dog") for below in inner]
    dataset = load(write_class_folders(tmp_path, folders, count=5))
    assert dataset.class_counts(dataset.split.test) == {"cat": 5, "dog": 5}
    assert dataset.left_out == {"a mask of another image": 10}


@pytest.mark.parametrize(
    ("folders", "cause", "deep"),
    [
        (["jet/737", "jet/747", "prop/172"], "codes", ("172", "737", "747")),
        (["cat/day", "cat/night", "dog/day", "dog/night"], "same names", ("day", "night")),
        (["cat", "cat/kitten", "dog"], "beside images", ("cat", "dog", "kitten")),
        (["benign/Ann", "benign/Bob", "malignant/Eve"], "diagnoses", ("Ann", "Bob", "Eve")),
    ],
)
def test_two_readings_are_asked_about_and_both_answers_work(tmp_path, folders, cause, deep):
    write_class_folders(tmp_path, folders, count=4)
    with pytest.raises(InputError, match=cause) as refusal:
        load(tmp_path)
    upper, lower = map(int, re.findall(r"(\d) for '", str(refusal.value)))
    tops = sorted({folder.split("/")[0] for folder in folders})
    assert list(load(tmp_path, class_levels=[upper]).class_names) == tops
    assert load(tmp_path, class_levels=[lower]).class_names == deep


def test_two_levels_join_their_names(tmp_path):
    write_class_folders(tmp_path, ["fig/ripe", "fig/sour", "pear/ripe", "pear/sour"], count=3)
    assert load(tmp_path, class_levels=[1, 2]).tree.paths[1] == ("fig", "fig sour")


@pytest.mark.skipif(not GROCERY.exists(), reason="needs the real photos")
def test_the_grocery_photos_as_published():
    from hierviz.data.images.folders import class_folder_samples
    from hierviz.data.spec import DataSpec

    samples = class_folder_samples(GROCERY, DataSpec(source=str(GROCERY)))
    assert (len(samples.ids), set(samples.given)) == (2500, {"train", "test"})
    assert samples.tree.group_counts == (3, 43, 81)
