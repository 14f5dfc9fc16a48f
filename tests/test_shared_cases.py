"""Each row of ../shared/cases/README.md, and the real outputs in ../shared/data/label-errors."""

import numpy as np
import pytest

from hierviz.data.images.files import read_image
from hierviz.files.tables.reading import read_table
from hierviz.workspace.models.results import read_result_file
from tests.support.images import load


@pytest.fixture
def cases(shared_data):
    return shared_data.parent / "cases"


@pytest.fixture
def score(hierviz_command, cases):
    def scored(name, *flags):
        return hierviz_command("score", cases / name, *flags, "--json")

    return scored


@pytest.fixture
def animals(cases):
    return "--tree", cases / "predictions/tree.csv"


@pytest.mark.parametrize(
    ("name", "samples", "right", "note"),
    [
        ("counts.csv", 100, 90, "a table of counts"),
        ("matrix.csv", 129, 120, "the true classes as rows"),
        ("summary-row.xlsx", 4, 3, "is a summary"),
    ],
)
def test_tables_give_their_cases(score, animals, name, samples, right, note):
    for tree in (animals, ()):
        found = score(f"predictions/{name}", *tree)
        assert (found.json["samples"], found.json["accuracy"]) == (samples, right / samples)
        assert note in found.stderr


def test_the_sheet_with_the_cases_is_found(score):
    found = score("predictions/second-sheet.xlsx")
    assert found.json["samples"] == 2
    assert "--sheet" in found.stderr


def test_one_probability_column_is_one_finding(score):
    (finding,) = score("predictions/binary.csv", "--threshold", 0.5).json["findings"].values()
    assert [finding[key] for key in ("auc", "positives", "sensitivity")] == [1, 2, 0.5]


@pytest.mark.parametrize("name", ["tidymodels.csv", "caret.csv"])
def test_r_packages_give_their_probabilities(cases, name):
    found = read_result_file(cases / "predictions" / name).test
    assert found.class_names == ("lynx", "fox", "crow")
    assert (found.true.tolist(), found.predicted.tolist()) == ([0, 1, 2], [0, 0, 2])
    assert found.probabilities[1].tolist() == pytest.approx([0.5, 0.4, 0.1])


def test_western_csv_keeps_its_accents(score, cases):
    classes = read_result_file(cases / "predictions/excel-western.csv").test.class_names
    found = score("predictions/excel-western.csv")
    assert (set(classes), found.json["accuracy"]) == ({"Œdème", "Épanchement"}, 0.5)
    assert "1252" in found.stderr


def test_group_answers_back_off(score, animals):
    found = score("predictions/group-answers.csv", *animals).json
    assert [found["accuracy"], found["severity"]] == pytest.approx([1 / 6, 10 / 18])
    assert found["back_off"] == pytest.approx(
        {"correctness": 5 / 6, "reach": 11 / 18, "threshold": None}
    )


@pytest.mark.parametrize("name", ["counter", "patient", "renamed", "remark", "synonym"])
def test_two_tables_are_joined_by_their_ids(score, cases, name):
    truth = cases / f"findings/{name}-truth.csv"
    found = score(f"findings/{name}-scores.csv", "--truth", truth, "--threshold", 0.5).json
    figures = [
        (f["positives"], f["sensitivity"], f["specificity"]) for f in found["findings"].values()
    ]
    assert figures == [(2, 1, 1)] * 2


def test_a_blank_score_is_left_out_with_a_count(score, cases):
    found = score("findings/gap-scores.csv", "--truth", cases / "findings/gap-truth.csv")
    assert found.json["findings"]["Edema"]["auc"] == 1
    assert "1 blank score, the first on line 2" in found.stderr


def test_every_case_may_have_several_findings(score):
    found = score("findings/all-several.csv").json["findings"]
    assert [finding["auc"] for finding in found.values()] == [1, 1, 1]


def test_20_newsgroups_as_numpy_files(hierviz_command, shared_data, monkeypatch):
    monkeypatch.chdir(shared_data / "label-errors")
    files = "score", "20news_probabilities.npy", "--truth", "20news_labels.npy", "--json"
    named = *files, "--classes", "20news_classes.txt"
    bare, flat = hierviz_command(*files), hierviz_command(*named)
    dotted = hierviz_command(*named, "--tree", "dotted")
    for found in (bare.json, flat.json, dotted.json):
        assert (found["samples"], round(found["accuracy"], 5)) == (7532, 0.92339)
    assert "--tree dotted" in flat.stderr
    assert dotted.json["severity"] < flat.json["severity"]


@pytest.mark.parametrize("names", [None, "imagenet_class_index.json", "imagenet_short_names.txt"])
def test_imagenets_namesakes_stay_apart(hierviz_command, shared_data, names):
    folder = shared_data / "label-errors"
    classes = ("--classes", folder / names) if names else ()
    found = hierviz_command("score", folder / "imagenet_predictions.csv.gz", *classes, "--json")
    assert (found.json["samples"], found.json["accuracy"]) == (50_000, 0.72732)
    assert ("crane (" in found.stderr) == bool(names)


def test_phone_photos_are_images(cases):
    dataset = load(cases / "photos")
    assert (len(dataset), dataset.left_out) == (8, {})
    assert (dataset.inputs.std(axis=(1, 2, 3)) > 30).all()


def test_a_zip_with_no_utf_8_flag_keeps_its_names(cases):
    assert "Grenouille été" in load(cases / "unflagged-names.zip").class_names


@pytest.mark.parametrize("name", ["lut-12-in-16", "lut-8-bit", "padding", "empty-slope"])
def test_dicom_ramps_run_from_black_to_white(cases, name):
    rows = read_image(cases / f"dicom/{name}.dcm")[int(name == "padding") :, :, 0]
    assert np.abs(rows - np.linspace(0, 255, 32)).max() <= 1


def test_arff_comments_are_no_part_of_a_class(cases):
    assert set(read_table(cases / "tables/comments.arff").iloc[:, -1]) == {"x", "y"}


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ("answer-confidence.csv", {"accuracy": 0.9625}),
        ("class-list/predictions.csv --classes class-list/labels.txt", {"accuracy": 0.75}),
        (
            "two-tables/submission.csv --truth two-tables/solution.csv",
            {"samples": 40, "accuracy": 0.8},
        ),
        ("one-hot/submission.csv --truth one-hot/truth.csv --decision min-risk", {"accuracy": 0.6}),
        (
            "numbered-labels/predictions.csv --tree numbered-labels/tree.csv",
            {"accuracy": 0.75, "severity": 0.125},
        ),
        (
            "score-named-as-truth/submission.csv --truth score-named-as-truth/truth.csv",
            {"positives": 22, "auc": 0.7763},
        ),
        ("row-a-box/scores.csv --truth row-a-box/truth.csv", {"positives": 17, "auc": 0.7417}),
    ],
)
def test_predictions_as_published(hierviz_command, cases, monkeypatch, files, expected):
    monkeypatch.chdir(cases / "published")
    found = hierviz_command("score", *files.split(), "--json").json
    (found,) = found["findings"].values() if "auc" in expected else [found]
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=5e-5)


def test_boxes_of_one_finding(hierviz_command, cases):
    folder = cases / "published/boxes-of-one-finding"
    files = "--maps", folder / "maps.npz", "--regions", folder / "boxes.csv"
    found = hierviz_command("overlap", *files, "--threshold", 0.5, "--json").json["cases"]
    assert [case["iou"] for case in found if case["key"].startswith("film-a")] == [1]
