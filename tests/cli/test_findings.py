"""`hierviz score`, `hierviz report` and `hierviz.score_findings` on scores per finding."""

import doctest
import re

import numpy as np
import pandas as pd
import pytest

import hierviz
from hierviz.metrics.findings import scoring
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.models.results import read_result_file
from tests.support.finding_scores import simulated_study

HEADER = "true:Edema,true:Mass,p:Edema,p:Mass\n"


@pytest.fixture
def written(tmp_path):
    def write(text, name="model.csv"):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return tmp_path / name

    return write


def test_the_real_model_with_its_truth_and_no_tree(hierviz_command, shared_data):
    folder = shared_data / "chexnet"
    files = folder / "scores.csv.gz", "--truth", folder / "truth.csv.gz"
    found = hierviz_command("score", *files, "--specificity", 0.9, "--json")
    published = pd.read_csv(folder / "published_aucs.csv", index_col=0)["auc"].to_dict()
    figures = found.json
    assert {n: f["auc"] for n, f in figures["findings"].items()} == pytest.approx(
        published, abs=5e-6
    )
    assert (figures["cases"], figures["samples"]) == (22_433, 22_433 - 4_262)
    assert all(abs(each["specificity"] - 0.9) < 0.003 for each in figures["findings"].values())
    gap = next(gap for gap in figures["gaps"] if gap["finding"] == "Edema")
    assert (gap["column"], gap["value"], gap["measure"]) == ("View Position", "PA", "sensitivity")
    assert (gap["inside"], gap["outside"]) == pytest.approx((0.28, 0.73), abs=0.03)
    assert all(words in found.stderr for words in ("builtin:nih14", "unchecked by a clinician"))


@pytest.mark.parametrize(
    ("text", "told"),
    [
        (HEADER + "1,1,.9,.8\n1,1,.7,.2\n", "No case has a single true class"),
        (HEADER + "1,0,.9,.3\n0,0,.1,.3\n", "No case has Mass"),
        (HEADER + "1,0,.9,.3\n0,1,.1,.3\n", "the same score for Mass"),
        (HEADER + "1,0,.9,.3\n0,1,,.6\n0,0,.2,.1\n", "Edema leaves out 1 case with no score"),
        ("true:Edema,p:Edema\n1,12\n0,-3\n1,0.2\n", "The AUC for Edema is 1.00"),
    ],
)
def test_awkward_files_give_what_exists(hierviz_command, written, tmp_path, text, told):
    path = written(text)
    printed = hierviz_command("score", path, "--specificity", 0.9)
    assert told in printed.stdout
    assert not re.search(r"\bnan\b", printed.stdout)
    figures = hierviz_command("score", path, "--json").json
    assert (figures["accuracy"] is None) == ("single true class" in told)
    assert figures["findings"]["Edema"]["sensitivity"] > 0
    assert hierviz_command("report", path, path, "--out", tmp_path / "r.html").status == 0


def test_a_tree_need_not_place_no_finding(hierviz_command, written):
    path = written("Finding Labels,Edema,Mass\nEdema,.2,.9\nNo Finding,.9,.1\nEdema|Mass,.9,.9\n")
    tree = written("group,class\nlung,Edema\nlung,Mass\nbone,Fracture\n", "tree.csv")
    figures = hierviz_command("score", path, "--tree", tree, "--json").json
    assert figures["set_severity"] == pytest.approx((1 / 2 + 1 + 0) / 3)
    lowered = hierviz_command("score", path, "--tree", tree, "--threshold", 0.2, "--json").json
    assert (
        figures["findings"]["Edema"]["sensitivity"],
        lowered["findings"]["Edema"]["sensitivity"],
    ) == (0.5, 1)
    both = hierviz_command("score", path, "--threshold", 0.2, "--sensitivity", 0.9)
    assert (both.status, "only one" in both.stderr) == (2, True)


def test_an_import_keeps_its_validation_rows_for_thresholds(hierviz_command, workspace, written):
    rows = "val,1,.31\nval,0,.29\ntest,1,.4\ntest,0,.35\n"
    content = read_result_file(written("split,true:Edema,p:Edema\n" + rows))
    run = save_import(workspace, "site", content).id
    edema = hierviz_command("score", run, "--sensitivity", 1, "--json").json["findings"]["Edema"]
    assert (edema["threshold"], edema["sensitivity"], edema["specificity"]) == (0.3, 1, 0)


def test_a_model_that_cannot_answer_normal_is_not_credited(hierviz_command, written, tmp_path):
    screening = written("id,true,predicted\n1,Edema,No Finding\n2,Mass,Mass\n", "screening.csv")
    always = written("id,true,predicted\n1,Edema,Mass\n2,Mass,Mass\n", "always.csv")
    out = tmp_path / "r.html"
    made = hierviz_command("report", screening, always, "--normal", "No Finding", "--out", out)
    assert "always: Missed findings cannot be measured" in made.stderr
    report = out.read_text(encoding="utf-8")
    assert "Missed findings cannot be compared: Model 2 cannot answer" in report
    assert "Missed findings: 0 of" not in report


def test_the_function_gives_what_the_command_does(hierviz_command, tmp_path):
    study = simulated_study(0, 200)
    truth, scores = (
        pd.DataFrame(each, columns=study.findings) for each in (study.truth, study.scores)
    )
    scores.iloc[np.flatnonzero(study.columns["sex"] == "F"), 0] -= 2
    scores, patients = scores.astype(float).round(3), study.groups.astype(str)
    table = [truth.add_prefix("true:"), scores.add_prefix("score:"), study.columns]
    pd.concat(table, axis=1).assign(patient=patients).to_csv(tmp_path / "model.csv", index=False)
    commanded = hierviz_command("score", tmp_path / "model.csv", "--threshold", 1, "--json").json
    called = hierviz.score_findings(
        truth.iloc[:, ::-1], scores, groups=patients, columns=study.columns, threshold=1
    )
    assert called.gaps
    assert (called.findings, called.gaps) == (commanded["findings"], commanded["gaps"])
    assert called.set_severity == commanded["set_severity"]
    with pytest.raises(hierviz.InputError, match=r"y_true holds '2\.0'"):
        hierviz.score_findings([2, 0], [0.1, 0.2])
    assert doctest.testmod(scoring) == (0, 5)
