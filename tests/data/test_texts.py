"""Tables of texts, as data."""

import numpy as np
import pandas as pd
import pytest

from hierviz.data.load import load_dataset
from hierviz.data.sources import identify
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError

COUNT = 120
LABELS = np.array(["billing", "delivery", "returns"])[np.arange(COUNT) % 3]
TEXTS = [f'where is my "order", number {"x" * (n // 9)}{n % 9}' for n in range(COUNT)]
PRICES = np.random.default_rng(0).random(COUNT).round(3)


@pytest.fixture
def load(tmp_path):
    def loaded(columns, *choices, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
        spec = DataSpec(source=str(tmp_path / "t.csv"), columns=choices, **options)
        return load_dataset(spec, cache=tmp_path)

    return loaded


@pytest.mark.parametrize(
    ("columns", "choices", "kind"),
    [
        ({"body": TEXTS}, (), "texts"),
        ({"id": range(COUNT), "body": TEXTS}, (), "texts"),
        ({"body": [f"私の注文はどこですか{n}" for n in range(COUNT)]}, (), "texts"),
        ({"text": TEXTS, "price": PRICES}, (), "texts"),
        ({"text": TEXTS, "price": PRICES}, ("text=",), "table"),
        ({"notes": TEXTS, "price": PRICES}, (), "table"),
        ({"notes": TEXTS, "price": PRICES}, ("text=notes",), "texts"),
    ],
)
def test_texts_are_found_only_where_that_is_obvious(load, columns, choices, kind):
    assert load(columns | {"label": LABELS}, *choices).kind == kind


def test_of_two_columns_of_texts_the_user_chooses(load):
    columns = {"title": TEXTS[::-1], "body": TEXTS, "label": LABELS}
    with pytest.raises(InputError, match="--column text=title or --column text=body"):
        load(columns)
    assert load(columns, "text=body").texts.tolist() == TEXTS


def test_empty_texts_and_labels_are_left_out_with_a_count(load):
    dataset = load({"text": ["", " ", *TEXTS[2:]], "label": [*LABELS[:-1], ""]})
    assert dataset.left_out == {"no text": 2, "no label": 1}
    assert (dataset.ids[0], dataset.texts[0]) == ("3", TEXTS[2])


def test_accents_are_the_same_however_they_were_saved(load):
    assert load({"text": ["cafe\u0301 au lait", *TEXTS[1:]], "label": LABELS}).texts[0][3] == "é"


def test_copies_stay_on_one_side_of_the_split(load):
    again = [f"{text.upper()}?" for text in TEXTS]
    dataset = load({"text": TEXTS + again, "label": np.tile(LABELS, 2)})
    parts = dataset.split.part_of_rows(len(dataset))
    assert (parts[:COUNT] == parts[COUNT:]).all()
    assert set(parts) == {0, 1, 2}


def test_a_copy_with_another_label_is_named(load):
    dataset = load({"text": [*TEXTS, TEXTS[0]], "label": [*LABELS, "returns"]})
    assert "Duplicate texts with different labels: 1, such as '1' and '121'." in dataset.warnings


def test_a_customers_texts_stay_together(load):
    dataset = load({"text": TEXTS, "customer_id": np.arange(COUNT) // 4, "label": LABELS})
    parts = dataset.split.part_of_rows(COUNT).reshape(-1, 4)
    assert (parts == parts[:, :1]).all()


def test_names_beside_numbered_labels_are_the_classes(load):
    dataset = load({"text": TEXTS, "label": np.arange(COUNT) % 3, "label_text": LABELS})
    assert dataset.class_names == ("billing", "delivery", "returns")


def test_a_column_that_groups_the_classes_is_offered_as_the_tree(load):
    columns = {"body": TEXTS, "intent": LABELS, "desk": np.where(LABELS == "billing", "a", "b")}
    assert any("--column level=desk" in each for each in load(columns).warnings)
    assert load(columns, "level=desk").tree.group_counts == (2, 3)


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        ({"intent": LABELS, "desk": np.where(LABELS == "billing", "a", "b")}, "intent"),
        ({"label": np.arange(COUNT) % 3, "label_text": LABELS}, "label_text"),
    ],
)
def test_the_page_proposes_the_target_that_a_command_takes(load, tmp_path, columns, target):
    dataset = load({"text": TEXTS} | columns)
    shown = identify(tmp_path / "t.csv", cache=tmp_path).likely_roles(dataset.spec)
    assert shown.one("truth") == dataset.target == target


def test_a_table_for_each_split(tmp_path):
    table = pd.DataFrame({"text": TEXTS, "label": LABELS})
    table[:90].to_json(tmp_path / "train.jsonl", orient="records", lines=True)
    table[90:].to_json(tmp_path / "test.jsonl", orient="records", lines=True)
    dataset = load_dataset(DataSpec(source=str(tmp_path)), cache=tmp_path / ".cache")
    assert dataset.texts[dataset.split.test].tolist() == TEXTS[90:]


def test_clinc150_has_its_own_split(shared_data, tmp_path):
    spec = DataSpec(source=str(shared_data / "clinc150" / "queries.csv"))
    dataset = load_dataset(spec, cache=tmp_path)
    assert [len(rows) for rows in dataset.split.parts.values()] == [15_000, 3_000, 4_500]
    assert (len(dataset.class_names), dataset.target) == (150, "intent")
