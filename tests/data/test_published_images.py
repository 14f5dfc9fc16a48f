"""Images in the layouts of Roboflow, Hugging Face, Kaggle and Caffe."""

import json

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hierviz.data.summary import describe
from hierviz.errors import InputError
from tests.support.images import load, write_image

SIZES = {"train": 12, "valid": 3, "test": 6}
NAMES = ["moth", "wasp", "midge"]


def rows_of(folder, split, name="{n}.png"):
    """Every split has the same file names, with other classes."""
    shift = list(SIZES).index(split)
    labels = [NAMES[(n + shift) % 3] for n in range(SIZES[split])]
    files = [name.format(n=n, label=label) for n, label in enumerate(labels)]
    for file in files:
        write_image(folder / split / file)
    return pd.DataFrame({"file_name": files, "label": labels})


def check(dataset):
    assert dataset.class_counts() == dict.fromkeys(NAMES, 7)
    assert [len(rows) for rows in dataset.split.parts.values()] == list(SIZES.values())
    firsts = [dataset.class_names[dataset.labels[rows[0]]] for rows in dataset.split.parts.values()]
    assert firsts == NAMES
    assert len(set(dataset.digests)) == 21


WRITERS = {
    "{}/metadata.csv": lambda rows: rows.to_csv(index=False),
    "{}/metadata.jsonl": lambda rows: rows.to_json(orient="records", lines=True),
    "{}/_classes.csv": lambda rows: (
        rows[["file_name"]].join(rows["label"].str.get_dummies()).to_csv(index=False)
    ).replace(",", ", "),
    "{}.csv": lambda rows: rows.to_csv(index=False),
    "{}_list.txt": lambda rows: rows.to_csv(index=False, header=False, sep=" ").replace('"', ""),
}


@pytest.mark.parametrize("name", ["{n}.png", "part {n}/my photo.png"])
@pytest.mark.parametrize("table", WRITERS)
def test_a_table_for_each_split(tmp_path, table, name):
    for split in SIZES:
        text = WRITERS[table](rows_of(tmp_path, split, name))
        (tmp_path / table.format(split)).write_text(text)
    check(load(tmp_path))


def test_several_findings_in_each_splits_table(tmp_path):
    for split in SIZES:
        rows = rows_of(tmp_path, split)
        marks = rows[["file_name"]].join(rows["label"].str.get_dummies()).assign(small=1)
        marks.to_csv(tmp_path / split / "_classes.csv", index=False)
    with pytest.raises(InputError, match="--multi-label"):
        load(tmp_path)
    dataset = load(tmp_path, multi_label=True)
    assert dataset.class_counts(dataset.split.test)["small"] == 6
    assert "The labels are in" not in describe(dataset)


def test_a_competition_whose_test_images_have_no_labels(tmp_path):
    rows_of(tmp_path, "train").to_csv(tmp_path / "train.csv", index=False)
    rows_of(tmp_path, "test")[["file_name"]].to_csv(tmp_path / "test.csv", index=False)
    rows_of(tmp_path, "test").to_csv(tmp_path / "sample_submission.csv", index=False)
    for source in (tmp_path, tmp_path / "train.csv"):
        assert {path.split("/")[-2] for path in load(source).paths} == {"train"}
    assert load(tmp_path).left_out == {"no label": 6}


def test_folders_that_only_store_images_are_no_classes(tmp_path):
    rows = rows_of(tmp_path, "train")
    (tmp_path / "train").rename(tmp_path / "images_part_1")
    write_image(tmp_path / "images_part_2" / "unlisted.png")
    rows.to_csv(tmp_path / "metadata.csv", index=False)
    assert load(tmp_path).class_counts() == dict.fromkeys(NAMES, 4)


@pytest.mark.parametrize("name", ["{label}/{n}.png", "{n}.png"])
def test_a_lists_numbers_take_the_names_that_are_at_hand(tmp_path, name):
    rows = rows_of(tmp_path, "train", name)
    lines = [
        f"train/{file} {NAMES.index(label)} {int(label == 'wasp')}"
        for file, label in rows.to_numpy()
    ]
    (tmp_path / "list.txt").write_text("\n".join(lines))
    if "label" not in name:
        (tmp_path / "classes.txt").write_text("\n".join(NAMES))
    dataset = load(tmp_path / "list.txt")
    assert [dataset.class_names[label] for label in dataset.labels] == rows["label"].tolist()
    assert dataset.tree.group_counts == (2, 3)


def test_a_foreign_path_never_takes_another_images_file(tmp_path):
    rows = rows_of(tmp_path, "train", "{label}/{n}.png")
    rows.loc[len(rows)] = ["wasp/0.png", "wasp"]
    rows.assign(file_name="/home/ann/" + rows["file_name"]).to_csv(tmp_path / "a.csv", index=False)
    assert list(load(tmp_path / "a.csv").unreadable) == ["wasp/0.png"]


def test_images_inside_parquet_shards(tmp_path):
    features = {"img": {"_type": "Image"}, "fine_label": {"names": NAMES}}
    features["coarse_label"] = {"names": ["harmless", "stinging"]}
    (published := tmp_path / "set" / "data").mkdir(parents=True)
    for split in SIZES:
        rows = rows_of(tmp_path, split)
        files = [(tmp_path / split / name).read_bytes() for name in rows["file_name"]]
        table = pa.table(
            {
                "img": [{"bytes": content, "path": None} for content in files],
                "fine_label": rows["label"].map(NAMES.index),
                "coarse_label": (rows["label"] == "wasp").astype(int),
            },
            metadata={"huggingface": json.dumps({"info": {"features": features}})},
        )
        for number, shard in enumerate([table[:2], table[2:]]):
            pq.write_table(shard, published / f"{split}-0000{number}-of-00002.parquet")
    check(dataset := load(tmp_path / "set"))
    assert dataset.tree.paths[2] == ("stinging", "wasp")
    assert len(load(published / "train-00001-of-00002.parquet")) == 10


def test_a_table_of_features_may_end_in_one_hot_labels_too(tmp_path):
    rows = pd.DataFrame({"size": [n / 7 for n in range(30)], "is_wet": [0, 1] * 15})
    rows = rows.join(pd.Series(NAMES * 10).str.get_dummies())
    rows.to_csv(tmp_path / "rows.csv", index=False)
    dataset = load(tmp_path / "rows.csv")
    assert [dataset.class_names[label] for label in dataset.labels] == NAMES * 10
    assert dataset.feature_names == ["size", "is_wet"]
    with pytest.raises(InputError, match="line 3: '1' in column 'wasp' gives its row several"):
        load(tmp_path / "rows.csv", columns=["truth=is_wet", "truth=wasp"])
