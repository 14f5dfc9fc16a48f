"""Counts, workbooks, arrays, class lists and answers that back off."""

import json

import numpy as np
import openpyxl
import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.formats.reading import read_class_list
from hierviz.workspace.models.results import read_result_file

TREE = "l1,l2,label\nmammal,feline,cat\nmammal,feline,lion\nmammal,canine,dog\nplant,tree,oak\n"
PROBABILITIES = np.array([[0.7, 0.2, 0.1], [0.5, 0.3, 0.2], [0.1, 0.1, 0.8]])
LABELS = np.array([0, 1, 2])


@pytest.fixture(autouse=True)
def _in_a_folder_with_a_tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tree.csv").write_text(TREE)
    (tmp_path / "classes.txt").write_text("cat\ndog\noak\n")


@pytest.fixture
def score(hierviz_command, tmp_path):
    def scored(text, *flags):
        (tmp_path / "model.csv").write_text(text)
        return hierviz_command("score", "model.csv", *flags, "--json")

    return scored


@pytest.mark.parametrize(
    "text",
    [
        "true,predicted,n\ncat,cat,6\ncat,dog,2\ndog,dog,2\ndog,cat,0\n",
        '"","Prediction","Reference","Freq"\n1,cat,cat,6\n2,dog,cat,2\n3,dog,dog,2\n',
        "true,predicted,site,count\ncat,cat,a,4\ncat,cat,b,2\ncat,dog,a,2\ndog,dog,a,2\n",
        "true \\ predicted,cat,dog\ncat,6,2\ndog,,2\n",
        "predicted / actual,dog,cat\ncat,0,6\ndog,2,2\n",
        "true,cat,dog,All\ncat,6,2,8\ndog,0,2,2\nAll,6,4,10\n",
    ],
)
def test_counts_stand_for_their_cases(score, text):
    found = score(text).json
    assert (found["samples"], found["accuracy"], found["balanced_accuracy"]) == (10, 0.8, 0.875)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (",cat,dog\ncat,6,2\ndog,0,2\n", "which axis is true"),
        ("true \\ predicted,cat,dog\ncat,0.75,0.25\ndog,0,1\n", "not shares"),
        ("true,predicted,count\ncat,cat,\ndog,cat,2\n", "gives no number"),
        ("true,predicted,count\ncat,cat,-1\ndog,cat,2\n", "line 2"),
        ("true,predicted,count\ncat,cat,1\ncat,cat,2\ndog,cat,2\n", "unclear whether"),
        ("true,predicted,count\ncat,cat,900000000\ndog,cat,2\n", "2,000,000"),
    ],
)
def test_doubtful_counts_are_refused(score, text, message):
    refused = score(text)
    assert refused.status == 2
    assert message in refused.stderr


def test_a_matrix_says_that_it_read_gaps_as_0(score):
    assert "2 cells with no number" in score("true / predicted,cat,dog\ncat,6,NA\ndog,,2\n").stderr


def test_numbers_that_may_be_counts_are_pointed_out(score):
    found = score("true,predicted,Anzahl\ncat,cat,6\ndog,cat,2\n")
    assert found.json["samples"] == 2
    assert "If 'Anzahl' says how many" in found.stderr


@pytest.mark.parametrize("summary", ["Accuracy,0.5", "\nHit rate,50%", "Total,2\nCorrect,1"])
def test_a_summary_is_no_case(score, summary):
    found = score(f"true,predicted\ncat,cat\ndog,cat\n{summary}\n")
    assert (found.json["samples"], found.json["accuracy"]) == (2, 0.5)
    assert "is a summary" in found.stderr


def test_a_class_that_sounds_like_a_summary_is_a_case(score):
    assert score("true,predicted\npartial,partial\ntotal,partial\n").json["samples"] == 2


def test_a_sheet_can_be_chosen(hierviz_command):
    book = openpyxl.Workbook()
    book.active.append(["Results of the study"])
    for title, answer in {"first model": "cat", "second model": "dog"}.items():
        sheet = book.create_sheet(title)
        for row in (["true", "predicted"], ["cat", "cat"], ["dog", answer]):
            sheet.append(row)
    book.save("models.xlsx")
    command = "score", "models.xlsx", "--json"
    assert hierviz_command(*command).json["accuracy"] == 0.5
    assert hierviz_command(*command, "--sheet", "second model").json["accuracy"] == 1
    assert "first model" in hierviz_command(*command, "--sheet", "third").stderr


@pytest.mark.parametrize(
    ("scores", "labels"),
    [
        (PROBABILITIES, LABELS),
        (PROBABILITIES.astype(np.float16), LABELS + 1),
        (np.log(PROBABILITIES), LABELS.astype(float)[:, None]),
        (PROBABILITIES, np.eye(3)),
        (PROBABILITIES, np.array(["cat", "dog", "oak"])),
        (PROBABILITIES.argmax(axis=1), LABELS),
    ],
)
def test_arrays_are_scored_alone_or_together(hierviz_command, scores, labels):
    np.save("scores.npy", scores)
    np.save("labels.npy", labels)
    np.savez("both.npz", scores=scores, labels=labels)
    for files in (("scores.npy", "--truth", "labels.npy"), ("both.npz",)):
        found = hierviz_command(
            "score", *files, "--classes", "classes.txt", "--tree", "tree.csv", "--json"
        )
        assert found.json["error_per_level"] == [0, 1 / 3, 1 / 3]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"scores": PROBABILITIES}, "--truth"),
        ({"scores": PROBABILITIES, "labels": LABELS[:2]}, "3 cases, but there are 2"),
        ({"scores": PROBABILITIES, "labels": LABELS * 2}, "from 0 to 4"),
        ({"arr_0": PROBABILITIES, "arr_1": LABELS}, "unclear which is what"),
        ({"scores": PROBABILITIES[None], "labels": LABELS}, "a row for each case"),
        ({"scores": PROBABILITIES, "labels": LABELS.astype(object)}, "both.npz"),
    ],
)
def test_arrays_that_do_not_fit_are_refused(tmp_path, arrays, message):
    np.savez("both.npz", **arrays)
    with pytest.raises(InputError, match=message):
        read_result_file(tmp_path / "both.npz")


@pytest.mark.parametrize(
    ("name", "text", "marks"),
    [
        ("names.txt", "crane\ntench\ncrane\n", (0, 2)),
        (
            "synsets.txt",
            "n02012849 crane\nn01440764 tench, Tinca tinca\nn03126707 crane\n",
            ("n02012849", "n03126707"),
        ),
        (
            "index.json",
            json.dumps({"2": ["n3", "crane"], "0": ["n1", "crane"], "1": ["n2", "tench"]}),
            ("n1", "n3"),
        ),
        ("config.json", json.dumps({"id2label": {1: "crane", 2: "tench", 3: "crane"}}), (1, 3)),
    ],
)
def test_class_lists_keep_their_order_and_tell_namesakes_apart(tmp_path, name, text, marks):
    (tmp_path / name).write_text(text)
    found = read_class_list(tmp_path / name)
    assert found.names == (f"crane ({marks[0]})", "tench", f"crane ({marks[1]})")


def test_a_tree_that_lacks_a_few_classes_offers_to_add_them(score):
    text = "true,predicted\ncat,lion\ndog,dog\nrock,cat\n"
    assert "--tree completed:tree.csv" in score(text, "--tree", "tree.csv").stderr
    found = score(text, "--tree", "completed:tree.csv")
    assert found.json["error_per_level"] == [1 / 3, 1 / 3, 2 / 3]
    assert "rock" in found.stderr


@pytest.mark.parametrize(
    ("answer", "correctness", "reach"),
    [
        ("Feline", 1, 5 / 6),
        ("mammal", 1, 4 / 6),
        ("plant", 0.5, 4 / 6),
        ("", 1, 0.5),
        ("unknown", 1, 0.5),
    ],
)
def test_an_answer_may_be_a_group_or_none(score, answer, correctness, reach):
    found = score(f"true,predicted\ndog,dog\ncat,{answer}\n", "--tree", "tree.csv").json
    assert found["accuracy"] == 0.5
    assert found["back_off"] == pytest.approx(
        {"correctness": correctness, "reach": reach, "threshold": None}
    )


def test_unknown_is_a_class_where_it_is_also_true(score):
    found = score("true,predicted\nunknown,unknown\ncat,unknown\n").json
    assert found["accuracy"] == 0.5
    assert "back_off" not in found
