"""Which cases count, on which scale, and at a threshold that was set on which rows."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import hierviz
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.findings.assessment import Assessment, Evidence
from hierviz.metrics.findings.thresholds import Target
from hierviz.predictions.files.classes import PredictionFile, prediction_table
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.models.results import list_results, read_result_file
from tests.support.driving import labelled, open_app, ran
from tests.support.finding_scores import simulated_study
from tests.support.predictions import simulated

SCORES = "id,Edema,Mass\na,.9,.1\nb,.8,.7\nc,.1,.2\nd,.7,.1\n"


@pytest.fixture
def score(hierviz_command, tmp_path):
    def run(scores, *flags, truth=None):
        path, truth_path = tmp_path / "scores.csv", tmp_path / "truth.csv"
        path.write_text(scores if isinstance(scores, str) else scores.to_csv(index=False))
        if truth is not None:
            truth_path.write_text(truth)
            flags = (*flags, "--truth", truth_path)
        return hierviz_command("score", path, *flags)

    return run


def table_of(cases, seed=0, **columns):
    random = np.random.default_rng(seed)
    truth = np.arange(cases) % 2
    chance = 1 / (1 + np.exp(1 - 2 * truth - random.normal(size=cases)))
    return pd.DataFrame({"true:Edema": truth, "score:Edema": chance.round(9), **columns})


def test_counts_are_those_by_hand_at_the_printed_digits(score, hierviz_command, tmp_path):
    table = table_of(400)
    table["score:Edema"] = 0.25 + table["score:Edema"] / 1e5
    true, scores = table["true:Edema"] == 1, table["score:Edema"]
    printed = score(table, "--sensitivity", 0.8).stdout
    shown = re.search(r"^Edema +200 .*?\) +(\S+)", printed, re.MULTILINE)[1]
    edema = score(table, "--sensitivity", 0.8, "--json").json["findings"]["Edema"]
    reported = scores >= float(shown)
    assert (edema["misses"], edema["false_alarms"]) == (40, (reported & ~true).sum())
    assert (edema["sensitivity"], reported[true].mean()) == (0.8, 0.8)
    assert edema["ppv"] == pytest.approx(true[reported].mean())
    assert edema["cross_fitted"]["ppv"] != edema["ppv"]
    assert "Cross-fitted sensitivity" in printed
    assert f"fixed at {shown}." in score(table, "--threshold", shown).stderr
    out = tmp_path / "r.html"
    hierviz_command("report", tmp_path / "scores.csv", "--sensitivity", 0.8, "--out", out)
    assert all(words in out.read_text("utf-8") for words in (shown, "Cross-fitted PPV"))


def test_case_lists_and_the_matrix_are_at_the_printed_threshold():
    study = simulated_study(1, 150)
    rules = dict.fromkeys(study.findings, Target("sensitivity", 0.8))
    fitted = Assessment(Evidence(study), Hierarchy.flat(study.findings), rules)
    typed = replace(fitted, rules={n: each.threshold for n, each in fitted.findings.items()})
    for column, (name, threshold) in enumerate(typed.rules.items()):
        by_hand = (study.truth[:, column] == 1) & (study.scores[:, column] < threshold)
        assert sorted(fitted.reports.mistakes(name, "misses")) == np.flatnonzero(by_hand).tolist()
    assert fitted.sets.miss_table().equals(typed.sets.miss_table())
    assert (fitted.headline, typed.estimates) == (typed.headline, {})


def test_the_real_models_counts_are_those_by_hand(hierviz_command, shared_data):
    files = shared_data / "chexnet" / "scores.csv.gz", shared_data / "chexnet" / "truth.csv.gz"
    scores, truth = (pd.read_csv(each, index_col=0) for each in files)
    marks = truth["Finding Labels"].str.get_dummies("|").loc[scores.index] == 1
    found = hierviz_command("score", files[0], "--truth", files[1], "--sensitivity", 0.95, "--json")
    for name, each in found.json["findings"].items():
        reported, true = scores[f"prob_{name}"] >= each["threshold"], marks[name]
        by_hand = (true & ~reported).sum(), (reported & ~true).sum()
        assert (each["misses"], each["false_alarms"]) == by_hand


def test_validation_rows_of_scored_patients_set_no_threshold(score):
    test = table_of(200, patient=np.arange(200), split="test")
    others = table_of(100, 1, patient=1000 + np.arange(100), split="validation")
    shared = test.assign(split="validation", **{"score:Edema": 0.99})

    def at_target(*tables):
        return score(pd.concat(tables), "--sensitivity", 0.8, "--json").json

    mixed = at_target(test, others, shared)
    assert mixed["findings"] == at_target(test, others)["findings"]
    assert mixed["findings"]["Edema"]["cross_fitted"] is None
    assert any("200 validation rows of patients that are also scored" in n for n in mixed["notes"])
    assert at_target(test, shared)["findings"] == at_target(test)["findings"]


def test_two_validation_positives_set_no_sensitivity_but_the_negatives_serve(score):
    validation = table_of(100, 1, split="validation").sort_values("true:Edema").iloc[:52]
    validation.loc[validation["true:Edema"] == 1, "score:Edema"] = 0.99
    table = pd.concat([table_of(200, split="test"), validation])
    found = score(table, "--sensitivity", 0.9, "--json")
    assert found.json["findings"]["Edema"]["sensitivity"] == 0.9
    assert "on the scored cases. Under 20 other cases with the finding" in found.stderr
    assert "on the validation rows." in score(table, "--specificity", 0.9).stderr


@pytest.mark.parametrize("flags", [("--calibrate",), ("--correctness", 0.6)])
@pytest.mark.parametrize("patients", [np.arange(200), 1000 + np.arange(3)], ids=["shared", "few"])
def test_nor_do_such_rows_set_a_temperature_or_a_promise(score, flags, patients):
    def rows(cases, split, groups, overconfidence):
        cases = replace(simulated(cases, overconfidence=overconfidence), groups=None)
        return prediction_table(cases).drop(columns="id").assign(split=split, patient=groups)

    test, validation = rows(200, "test", np.arange(200), 4), rows(len(patients), "val", patients, 1)
    alone, beside = (score(pd.concat(t), *flags, "--json") for t in ([test], [test, validation]))
    assert beside.figures == alone.figures
    (fitted,) = (note for note in beside.json["notes"] if "cross-fitted" in note)
    assert fitted in alone.json["notes"]


@pytest.mark.parametrize(
    ("truth", "cases", "ppv"),
    [
        ("id,Finding Labels\na,Edema\nb,Mass\nc,No Finding\nd,\n", 3, 1 / 2),
        ("id,Finding Labels\na,['Edema']\nb,['Mass']\nc,[]\nd,NA\n", 3, 1 / 2),
        ("id,Edema,Mass\na,1,0\nb,,1\nc,0,0\nd,,\n", 3, 1 / 2),
        ("id,true:Edema,true:Mass,true:No Finding\na,1,,\nb,,1,\nc,,,1\nd,,,\n", 3, 1 / 2),
        ("id,smoker,Edema,Mass\na,1,1,0\nb,0,0,1\nc,0,0,0\nd,1,,\n", 3, 1 / 2),
        # Blank is how these say healthy; and in the last, d was read and has a fracture.
        ("id,Finding Labels\na,Edema\nb,Mass\nc,\nd,\n", 4, 1 / 3),
        ("id,Edema,Mass\na,1,\nb,,1\nc,,\nd,,\n", 4, 1 / 3),
        ("id,Edema,Mass,Fracture\na,1,0,\nb,,1,\nc,0,0,\nd,,,1\n", 4, 1 / 3),
    ],
)
def test_an_empty_row_is_unread_where_others_state_absence(score, truth, cases, ppv):
    found = score(SCORES, "--json", truth=truth).json
    assert (found["cases"], found["findings"]["Edema"]["ppv"]) == (cases, pytest.approx(ppv))
    assert any("unread: 1 case" in note for note in found["notes"]) == (cases == 3)


def test_unread_rows_set_no_threshold_and_a_test_split_of_them_is_refused(score):
    rows = "split,true:Edema,p:Edema\nval,1,.31\nval,0,.29\nval,,.9\ntest,,.4\n"
    refused = score(rows)
    assert (refused.status, "None of the 1 case to score" in refused.stderr) == (2, True)
    found = score(rows + "test,0,.35\n", "--specificity", 1, "--json").json
    assert (found["cases"], found["findings"]["Edema"]["threshold"]) == (1, 0.3)


def test_the_function_leaves_out_rows_with_no_truth():
    truth, scores = [[1, 0], [0, np.nan], [np.nan, np.nan]], [[0.9, 0.1]] * 3
    found = hierviz.score_findings(truth, scores, ["Edema", "Mass"], groups=list("aab"))
    assert (found.cases, found.findings["Edema"]["ppv"]) == (2, 0.5)
    assert "unread: 1 case" in found.notes[0]


@pytest.mark.parametrize(
    ("rescale", "threshold"), [(lambda p: 100 * p, 50), (lambda p: np.log(p / (1 - p)), 0)]
)
def test_percentages_and_logits_give_the_figures_of_their_probabilities(score, rescale, threshold):
    table = table_of(100)
    expected = score(table, "--json").json["findings"]["Edema"] | {"threshold": threshold}
    table["score:Edema"] = rescale(table["score:Edema"])
    assert score(table, "--json").json["findings"]["Edema"] == expected
    called = hierviz.score_findings(table["true:Edema"], table["score:Edema"], ["Edema"])
    assert called.findings["Edema"] == expected
    given = score(table, "--threshold", 1, "--json").json["findings"]["Edema"]
    assert given["sensitivity"] == (table["score:Edema"][1::2] >= 1).mean()


@pytest.mark.parametrize(
    "rescale", [lambda p: 1 + 4 * p, lambda p: 1000 * p, np.log, lambda p: p.mask(p.index == 1, 99)]
)
def test_a_scale_with_no_usual_threshold_gets_one_fitted(score, rescale):
    table = table_of(100)
    table["score:Edema"] = rescale(table["score:Edema"])
    found = score(table, "--json")
    assert found.json["findings"]["Edema"]["specificity"] == 0.9
    assert "proposes 90% specificity" in found.stderr
    called = hierviz.score_findings(table["true:Edema"], table["score:Edema"], ["Edema"])
    assert called.findings == found.json["findings"]


def test_the_import_page_reads_unread_rows_and_percentages(workspace, hierviz_command, tmp_path):
    path = tmp_path / "model.csv"
    path.write_text("true:Edema,score:Edema\n1,90\n0,60\n0,20\n,70\n")
    app = open_app("data", view="predictions")
    app = ran(labelled(app.text_input, "Predictions file").set_value(str(path)))
    assert any("1 case with no truth" in warning.value for warning in app.warning)
    ran(labelled(app.button, "Import and review").click())
    found = hierviz_command("score", list_results(workspace)[0].id, "--json").json
    edema = found["findings"]["Edema"]
    assert (found["cases"], edema["threshold"], edema["specificity"]) == (3, 50, 0.5)

    as_released = PredictionFile.of_findings(
        replace(read_result_file(path).findings, threshold=0.5)
    )
    kept = hierviz_command("score", save_import(workspace, "old", as_released).id, "--json").json
    assert kept["findings"]["Edema"]["threshold"] == 0.5


def test_with_no_saved_threshold_the_commands_take_the_page_s(workspace, hierviz_command, tmp_path):
    table_of(400).to_csv(path := tmp_path / "scores.csv", index=False)
    stored = save_import(workspace, "model", read_result_file(path)).id

    def edema(*arguments):
        return hierviz_command("score", *arguments, "--json").json["findings"]["Edema"]

    assert edema(stored, "--saved") == edema(stored, "--specificity", 0.9)
    assert edema(stored)["threshold"] == edema(path, "--saved")["threshold"] == 0.5
