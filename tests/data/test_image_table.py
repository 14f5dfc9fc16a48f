import shutil

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from hierviz.errors import InputError
from tests.support.images import class_of, load, write_image

CLASSES = {"cat": "furry", "dog": "furry", "NA": "unsure"}


@pytest.fixture
def rows(tmp_path):
    rows = pd.DataFrame({"path": [f"scans/a/{n}.png" for n in range(30)], "label": [*CLASSES] * 10})
    for path in rows["path"]:
        write_image(tmp_path / "set" / path)
    return rows


@pytest.fixture
def load_rows(tmp_path):
    def save_and_load(rows, **options):
        rows.to_csv(tmp_path / "set" / "labels.csv", index=False)
        return load(tmp_path / "set" / "labels.csv", **options)

    return save_and_load


def test_each_image_gets_its_rows_label(rows, load_rows, tmp_path):
    dataset = load_rows(rows)
    assert class_of(dataset) == dict(zip(rows["path"], rows["label"], strict=True))
    assert np.array_equal(dataset.inputs[7], Image.open(tmp_path / "set/scans/a/7.png"))


@pytest.mark.parametrize(
    "form",
    [
        "{tmp}/set/scans/a/{n}.png",
        "scans\\a\\{n}.png",
        "a/{n}.png",
        "set/scans/a/{n}.png",
        "{n}.png",
        "{n}.jpg",
        "{n}",
        "/home/ann/set/scans/a/{n}.png",
        "C:\\Users\\Ann\\{n}.png",
        "https://example.org/a/{n}.png?key=1",
        "/data/local-files/?d=scans/a/{n}.png",
        "/data/upload/4/0cfc99c1-{n}.png",
    ],
)
def test_paths_as_people_write_them(rows, load_rows, tmp_path, form):
    clean = load_rows(rows)
    other = load_rows(rows.assign(path=[form.format(tmp=tmp_path, n=n) for n in range(30)]))
    assert other.paths.tolist() == clean.paths.tolist()


def test_a_folder_or_zip_that_holds_the_table(rows, load_rows, tmp_path):
    expected = load_rows(rows).fingerprint
    assert load(tmp_path / "set").fingerprint == expected
    assert (
        load(shutil.make_archive(tmp_path / "set", "zip", tmp_path, "set")).fingerprint == expected
    )
    write_image(tmp_path / "set" / "scans" / "b" / "unlisted.png")
    with pytest.raises(InputError, match=r"in 'labels.csv', give .*--class-level 1"):
        load(tmp_path / "set")
    assert load(tmp_path / "set", class_levels=[1]).class_names == ("a", "b")


def test_a_group_pattern_reads_paths_not_ids(rows, load_rows):
    dataset = load_rows(rows.assign(id=range(100, 130)), group_pattern=r"(\d)\.png")
    assert dataset.groups.tolist() == list("0123456789") * 3


def test_absolute_paths_match_after_the_data_has_moved(rows, load_rows, tmp_path):
    shutil.copytree(tmp_path / "set", tmp_path / "moved")
    here, there = (
        rows.assign(path=f"{tmp_path / name}/" + rows["path"]) for name in ("set", "moved")
    )
    assert load_rows(here).fingerprint == load_rows(there).fingerprint


def test_columns_take_their_roles(rows, load_rows):
    rows = rows.rename(columns={"label": "animal"}).assign(
        ID=[f"case {n}" for n in range(30)],
        Split=["train"] * 24 + ["Test"] * 6,
        patient_id=np.arange(30) // 3,
        kind=rows["label"].map(CLASSES),
        site=["north", "south"] * 15,
        secret="x",
    )
    dataset = load_rows(rows, target="Animal", hierarchy_columns=("kind",), drop=("secret",))
    assert dataset.ids[dataset.split.test].tolist() == [f"case {n}" for n in range(24, 30)]
    assert sum(len(set(dataset.groups[part])) for part in dataset.split.parts.values()) == 10
    assert dataset.tree.paths == (("furry", "cat"), ("furry", "dog"), ("unsure", "NA"))
    assert dataset.columns.to_dict("list") == {"site": ["north", "south"] * 15}


def test_unusable_rows_are_counted(rows, load_rows):
    clean = load_rows(rows)
    extra = [("", "cat"), ("scans/a/0.png", ""), ("scans/a/0.png", "cat"), ("scans/b/0.png", "dog")]
    dataset = load_rows(pd.concat([pd.DataFrame(extra, columns=rows.columns), rows]))
    assert dataset.fingerprint == clean.fingerprint
    assert dataset.left_out == {
        "no path": 1,
        "no label": 1,
        "listed twice": 1,
        "image missing or unreadable": 1,
    }


def test_with_its_paths_dropped_it_is_a_table_of_features(rows, load_rows):
    dataset = load_rows(rows.assign(size=np.arange(30) % 7 / 3), drop=("Path",))
    assert (dataset.kind, dataset.input_shape) == ("table", (1,))


def test_findings_as_columns_do_not_make_it_chexpert(rows, load_rows):
    dataset = load_rows(rows.assign(Edema=[0, 1] * 15, Fracture=0), target="Edema")
    assert dataset.class_counts() == {"0": 15, "1": 15}


def test_a_column_named_image_that_names_no_files_is_a_feature(rows, load_rows):
    dataset = load_rows(rows.drop(columns="path").assign(image=[3, 77, 88, 99, 55] * 6))
    assert dataset.kind == "table"


def test_refusals_name_their_cause(rows, load_rows, tmp_path):
    write_image(tmp_path / "set" / "scans" / "b" / "3.png")
    cases = {
        "several labels": pd.concat([rows, rows[:1].assign(label="dog")]),
        "continuous": rows.assign(label=np.arange(30) / 7),
        "only one class": rows.assign(label="cat"),
        "None of the 30 images": rows.assign(path="elsewhere/other-" + rows["path"].str[8:]),
        "'3' could be": rows.assign(path=range(30)),
        "No column": rows[["path"]],
    }
    for cause, table in cases.items():
        with pytest.raises(InputError, match=cause):
            load_rows(table)


def test_a_column_called_subset_need_not_be_the_split(rows, load_rows):
    dataset = load_rows(rows.assign(subset=["north", "south"] * 15))
    assert dataset.columns["subset"].tolist()[:2] == ["north", "south"]


def test_one_hot_columns_are_the_classes(rows, load_rows):
    marks = pd.get_dummies(rows, columns=["label"], prefix="", prefix_sep="", dtype=float)
    assert load_rows(marks.assign(unused=0)).fingerprint == load_rows(rows).fingerprint
    assert load_rows(marks.replace({0: "0,0", 1: "1,0"})).class_names == ("cat", "dog", "NA")
    assert sorted(load_rows(marks, target="cat").class_counts().values()) == [10, 20]
    with pytest.raises(InputError, match="10 of 30 images have several or none"):
        load_rows(marks.assign(furry=marks["cat"]))
    for doubtful in (marks.drop(columns="NA"), marks.assign(site=["north", "south"] * 15)):
        with pytest.raises(InputError, match="--column truth=cat --column truth=dog"):
            load_rows(doubtful)
        chosen = load_rows(doubtful, columns=["truth=cat", "truth=dog"])
        assert chosen.class_counts() == {"cat": 10, "dog": 10}


def test_old_line_ends_and_a_column_that_never_varies_change_nothing(rows, load_rows, tmp_path):
    expected = load_rows(rows).fingerprint
    other = rows.rename(columns={"label": "choice"}).assign(annotator=1)
    other.to_csv(tmp_path / "set" / "labels.csv", index=False, lineterminator="\r")
    dataset = load(tmp_path / "set" / "labels.csv")
    assert (dataset.fingerprint, dataset.target) == (expected, "choice")
