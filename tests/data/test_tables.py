import json

import numpy as np
import pandas as pd
import pytest

from hierviz.data.encoding import TableEncoder
from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.data.summary import first_samples
from hierviz.errors import InputError
from hierviz.files.tables.reading import read_table

ROWS = 120


@pytest.fixture
def plants():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "height": random.normal(5, 2, ROWS).round(3),
            "soil": random.choice(["clay", "sand", "loam"], ROWS),
            "kind": np.repeat(["fern", "oak", "pine", "rose"], ROWS // 4),
        }
    )


@pytest.fixture
def load(tmp_path):
    def load_frame(frame, csv=None, **options):
        path = tmp_path / "plants.csv"
        frame.to_csv(path, index=False, **(csv or {}))
        return load_dataset(DataSpec(source=str(path), **options), cache=tmp_path)

    return load_frame


def warned(dataset, *words):
    return any(all(word in warning for word in words) for warning in dataset.warnings)


def test_a_plain_table(load, plants):
    dataset = load(plants, target="KIND")
    assert dataset.class_counts() == dict.fromkeys(["fern", "oak", "pine", "rose"], 30)
    assert dataset.encoder.source_columns == ("height", "soil", "soil", "soil")
    assert dataset.inputs.dtype == np.float32
    assert dataset.inputs[:, 1].tolist() == (plants["soil"] == "clay").tolist()
    assert dataset.warnings == ()


def test_the_way_it_is_saved_changes_nothing(load, plants):
    clean = load(plants)
    plants.loc[0, ["soil", "kind"]] = plants.loc[0, "soil"].upper(), " Fern "
    other = load(plants, csv={"sep": ";", "decimal": ",", "encoding": "utf-8-sig"})
    np.testing.assert_array_equal(other.inputs, clean.inputs)
    assert (other.class_names, other.fingerprint) == (clean.class_names, clean.fingerprint)
    plants.loc[1, "height"] += 1
    assert load(plants).fingerprint != clean.fingerprint


def test_held_out_rows_have_no_part_in_the_encoding(load, plants):
    before = load(plants)
    held_out = np.concatenate([before.split.validation, before.split.test])
    plants.loc[held_out, ["height", "soil"]] = 50.0, "peat"
    plants.loc[held_out[0], "height"] = np.nan
    after = load(plants)
    assert after.encoder == before.encoder
    trained = after.inputs[after.split.train, 0]
    assert (trained.min(), trained.max()) == (0, 1)
    assert after.inputs[held_out[0], 0] == pytest.approx(np.median(trained))
    assert not after.inputs[held_out, 1:].any()


def test_gaps_are_filled_and_marked_and_unlabelled_rows_counted(load, plants):
    plants.loc[::5, "height"] = np.nan
    plants.loc[[1, 2], "kind"] = ""
    dataset = load(plants)
    assert np.isfinite(dataset.inputs).all()
    assert dataset.inputs[:, 1].sum() == ROWS / 5
    assert dataset.left_out == {"no label": 2}
    assert dataset.ids[:2].tolist() == ["1", "4"]


def test_a_stored_encoder_reads_new_rows(load, plants, tmp_path):
    dataset = load(plants)
    encoder = TableEncoder.model_validate(json.loads(dataset.encoder.model_dump_json()))
    np.testing.assert_array_equal(encoder.transform(dataset.columns), dataset.inputs)
    height, soil = plants.loc[0, ["height", "soil"]]
    new = f"Soil;note;HEIGHT\n{soil.upper()};x;{height:.4f}\npeat;y;1.5\n".replace(".", ",")
    (tmp_path / "new.csv").write_text(new, encoding="utf-8")
    rows = read_table(tmp_path / "new.csv")
    np.testing.assert_array_equal(encoder.transform(rows)[0], dataset.inputs[0])
    with pytest.raises(InputError, match="lacks the columns 'height'"):
        encoder.transform(rows[["Soil"]])


def test_without_a_header_columns_go_by_number(load, plants):
    dataset = load(
        plants[["kind", "height", "soil"]], csv={"header": False}, target="1", drop=["3"]
    )
    assert (len(dataset), len(dataset.class_names), dataset.input_shape) == (ROWS, 4, (1,))


@pytest.mark.parametrize("name", ["", "row_id", "n"])
def test_a_row_counter_is_an_id_and_not_a_feature(load, plants, name):
    plants.insert(0, name, range(100, 100 + ROWS))
    dataset = load(plants)
    assert dataset.input_shape == (4,)
    assert dataset.ids[0] == "100"
    assert warned(dataset, "look like ids")


def test_columns_that_give_the_label_away_are_left_out_until_kept(load, plants):
    code = pd.factorize(plants["kind"])[0]
    plants = plants.assign(code=code * 7, when=code + np.linspace(0, 0.5, ROWS), woody=code % 3 > 0)
    dataset = load(plants, target="kind")
    assert warned(dataset, "gives the label away", ": 'code', 'when'.")
    assert warned(dataset, "part of the label", ": 'woody'.")
    assert dataset.feature_names == ["height", "soil"]
    assert "when (left out)" in first_samples(dataset)
    kept = load(plants, target="kind", keep=["WHEN", "woody"])
    assert (kept.feature_names, kept.withheld) == (["height", "soil", "when", "woody"], ("code",))
    with pytest.raises(InputError, match=r"no column to learn from.*'code'.*--keep"):
        load(plants[["code", "kind"]], target="kind")
    with pytest.raises(InputError, match="Give it one role"):
        load(plants, target="kind", keep=["code"], drop=["code"])


@pytest.mark.parametrize(("name", "options"), [("plot", {"group": "plot"}), ("Patient ID", {})])
def test_a_group_stays_in_one_split(load, plants, name, options):
    dataset = load(plants.assign(**{name: np.arange(ROWS) // 3}), target="kind", **options)
    parts = [set(dataset.groups[rows]) for rows in dataset.split.parts.values()]
    assert sum(map(len, parts)) == len(set.union(*parts)) == ROWS // 3
    assert name not in dataset.encoder.source_columns


def test_a_split_column_is_followed(load, plants):
    dataset = load(plants.assign(Split=["Train", "train", "val", "TEST"] * (ROWS // 4)))
    assert dataset.split.test.tolist() == list(range(3, ROWS, 4))
    assert dataset.input_shape == (4,)


def test_hierarchy_columns_make_the_tree_in_either_order(load, plants):
    plants["seeds"] = np.where(plants["kind"] == "fern", "spores", "seeds")
    plants["form"] = plants["kind"].map({"fern": "low", "rose": "low"}).fillna("tree")
    plants.loc[plants["kind"] == "rose", "form"] = "shrub"
    dataset = load(plants, target="kind", hierarchy_columns=["form", "seeds"])
    assert dataset.tree.paths[1] == ("seeds", "tree", "oak")
    assert dataset.input_shape == (4,)
    plants.loc[35, "form"] = "low"
    with pytest.raises(InputError, match=r"line 37: 'low' .* given earlier for 'oak'"):
        load(plants, target="kind", hierarchy_columns=["seeds", "form"])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"target": "height"}, "is continuous"),
        ({"kind": "oak"}, {"target": "kind"}, "only one class"),
        ({"kind": ["oak", "rose", "oak|rose"] * 40}, {}, "line 4: .* several labels"),
        ({"kind": ["oak", "rose", "oak, rose"] * 40}, {}, "several labels"),
        ({}, {"target": "soil,kind"}, "several labels"),
        ({"kind": [f"plant {n}" for n in range(ROWS)]}, {"target": "kind"}, "looks like an id"),
        ({}, {"target": "species"}, "no column 'species'.*'kind'"),
        ({}, {"drop": ["height", "soil"]}, "no column to learn from"),
        ({}, {"target": "kind", "drop": ["kind"]}, "is the target"),
        ({"height": ["tall", *range(1, ROWS)]}, {}, "line 2: 'tall' .* text among numbers"),
        ({"height": [np.inf, *range(1, ROWS)]}, {}, "line 2: 'inf' .* infinite"),
    ],
)
def test_what_cannot_be_learned_is_refused(load, plants, change, options, message):
    with pytest.raises(InputError, match=message):
        load(plants.assign(**change), **options)


def test_a_name_with_a_comma_is_one_label(load, plants):
    plants["kind"] = plants["kind"].replace("oak", "oak, Quercus robur")
    assert "oak, Quercus robur" in load(plants).class_names


@pytest.mark.parametrize(
    ("name", "rows", "classes", "warning"),
    [
        ("ObesityDataSet_raw_and_data_sinthetic.csv", 2111, 7, "column 'NObeyesdad'"),
        ("bacteria_simulated.csv.gz", 2800, 7, "ids or free text: 'row_id'"),
        ("Frogs_MFCCs.csv", 7195, 10, "label away: 'Family', 'Genus'"),
        ("soybean.arff", 683, 19, "column 'class'"),
        ("yeast.data", 1484, 10, "ids or free text: '1'"),
    ],
)
def test_public_tables_load_and_train_as_they_are(
    shared_data, hierviz_command, name, rows, classes, warning
):
    path = shared_data / "tables" / name
    summary = hierviz_command("data", path, "--json").json
    assert (summary["samples"], len(summary["classes"])) == (rows, classes)
    assert any(warning in line for line in summary["warnings"])
    scores = hierviz_command("train", "--data", path, "--method", "e2e", "--epochs", 3, "--json")
    assert scores.json["accuracy"] > max(summary["classes"].values()) / rows


def test_categories_that_are_joined_are_named(load, plants):
    assert not warned(load(plants), "read as one")
    assert warned(load(plants.assign(gene=["AA", "Aa", "aa"] * 40), target="kind"), "AA / Aa / aa")
