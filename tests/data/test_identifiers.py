"""Columns that name people, specimens or sources set the split, and are no features."""

import numpy as np
import pytest

from hierviz.errors import InputError
from tests.support.images import load, write_image
from tests.support.leaks import straddlers, visits


@pytest.fixture
def load_with(tmp_path):
    def loaded(columns, *, images=False, **options):
        rows = visits()[0].assign(**columns)
        if images:
            rows["path"] = [f"{row}.png" for row in rows.index]
            for name in rows["path"]:
                write_image(tmp_path / name)
        rows.to_csv(tmp_path / "visits.csv", index=False)
        return load(tmp_path / "visits.csv", target="label", **options)

    return loaded


ROW, PERSON = np.arange(120), visits()[1]


def spelled(pattern, numbers=PERSON):
    return [pattern.format(number) for number in numbers]


@pytest.mark.parametrize("images", [False, True])
@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("lesion_id", spelled("HAM_{}")),
        ("PlantID", PERSON),
        ("tank_id", PERSON),
        ("patient_name", spelled("name {}")),
        ("Full name", [f"Ann{chr(160) if row % 3 else ' '}{row // 3}" for row in ROW]),
        ("MRN", PERSON * 7 + 5000),
        ("recording", PERSON),
        ("contact", spelled("p{}@example.org")),
        ("wsi", spelled("TCGA-{}")),
        ("who", [f"Ann {chr(65 + number % 26)}{'ab'[number // 26]}" for number in PERSON]),
    ],
)
def test_a_repeating_identifier_is_the_group(load_with, name, values, images):
    dataset = load_with({name: values}, images=images)
    assert (len(set(dataset.groups)), straddlers(dataset, PERSON)) == (40, 0)
    assert dataset.feature_names == ([] if images else ["pulse", "marker"])


@pytest.mark.parametrize("options", [{}, {"group": "patient_id"}, {"folds": 3}])
def test_several_identifiers_all_hold_at_once(load_with, options):
    device, site = (ROW + 1) % 12 // 6 + ROW // 12 * 2, spelled("S{}", ROW // 12)
    dataset = load_with({"patient_id": PERSON, "device": device, "site": site}, **options)
    assert [straddlers(dataset, keys) for keys in (PERSON, device, site)] == [0, 0, 0]
    assert (dataset.feature_names, dataset.unit) == (["pulse", "marker"], "patient")
    assert dataset.columns["site"].tolist() == site


def test_too_few_sites_to_split_by_are_still_no_feature_until_kept(load_with):
    site = spelled("S{}", ROW // 60)
    dataset = load_with({"site": site})
    assert (dataset.withheld, dataset.ties, len(dataset.split.test)) == (("site",), None, 24)
    assert load_with({"site": site}, keep=["site"]).feature_names[-1] == "site"


def test_a_person_is_never_a_feature(load_with):
    assert load_with({"mrn": ROW * 37 % 500}).feature_names == ["pulse", "marker"]
    with pytest.raises(InputError, match="'Surname' identifies people"):
        load_with({"Surname": spelled("n{}")}, keep=["surname"])


def test_facts_about_people_and_specimens_stay_features(load_with):
    facts = {
        "patient_age": ROW % 37,
        "tumour_site": spelled("part {}", ROW % 7),
        "plant-stand": spelled("kind {}", ROW % 3),
        "email": np.where(ROW % 5, "yes", "no"),
        "center": ROW % 11 + 0.5,
        "number_inpatient": ROW % 4,
        "town": spelled("town {}", ROW % 25),
    }
    dataset = load_with(facts)
    assert (dataset.feature_names[2:], dataset.groups, dataset.ties) == (list(facts), None, None)


@pytest.mark.parametrize("name", ["class_id", "taxon_id"])
def test_the_class_by_another_name_is_no_group(load_with, name):
    dataset = load_with({name: PERSON % 2 + 7}, images=True)
    assert (dataset.groups, dataset.ties, len(dataset.split.test)) == (None, None, 24)


def test_a_given_split_holds_out_whole_lesions_or_says_which_leak(load_with):
    some = load_with({"lesion_id": PERSON, "split": np.where(ROW < 100, "train", "test")})
    assert (straddlers(some, PERSON), some.split.test[0]) == (0, 99)
    every = load_with({"lesion_id": PERSON, "split": np.where(ROW % 3, "train", "test")})
    assert every.split.test.tolist() == np.flatnonzero(every.leaked).tolist() == ROW[::3].tolist()


def test_a_given_split_may_share_its_sites(load_with):
    split = np.where(ROW < 100, "train", "test")
    dataset = load_with({"site": spelled("S{}", ROW % 5), "split": split})
    assert (len(dataset.split.test), dataset.leaked.any()) == (20, False)


def test_the_frogs_are_split_by_recording_and_their_family_is_left_out(shared_data):
    dataset = load(shared_data / "tables" / "Frogs_MFCCs.csv")
    assert (len(set(dataset.groups)), straddlers(dataset, dataset.groups)) == (60, 0)
    assert (len(dataset.feature_names), dataset.withheld) == (22, ("Family", "Genus"))
