"""`hierviz.Review`: what it takes, what it leaves alone, and that its figures are the commands'."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hierviz
from hierviz import InputError, Review
from hierviz.metrics.criteria import Criterion
from hierviz.predictions.files.classes import prediction_table
from hierviz.workspace.reviews.documents import add_criterion
from tests.support.finding_scores import simulated_study
from tests.support.predictions import CHEST, simulated

CASES = simulated(400)
NAMES = np.array(CHEST.classes)
TRUE, SAID = NAMES[CASES.true], NAMES[CASES.predicted]
TABLE = prediction_table(CASES).assign(site=["north", "south"] * 200)
INDEXED = pd.DataFrame({"predicted": SAID}, index=np.arange(400)[::-1] * 3)
SOURCES = {
    "frame": lambda: Review(TABLE, tree=CHEST),
    "dict": lambda: Review({"y_true": TRUE, "y_pred": SAID, "note": [1, "a"] * 200}, tree=CHEST),
    "pair": lambda: Review((TRUE.tolist(), pd.Categorical(SAID)), tree=CHEST),
    "labels": lambda: Review(SAID.astype(object), pd.Series(TRUE, INDEXED.index), CHEST),
    "numbers": lambda: Review(CASES.predicted, CASES.true, CHEST, classes=CHEST.classes),
    "probabilities": lambda: Review(CASES.probabilities, TRUE, CHEST, classes=NAMES),
    "logits": lambda: Review(np.log(CASES.probabilities), CASES.true, CHEST, classes=NAMES),
    "named columns": lambda: Review(pd.DataFrame(CASES.probabilities, columns=NAMES), TRUE, CHEST),
    "by index": lambda: Review(INDEXED, pd.Series(TRUE, INDEXED.index).sort_index(), CHEST),
    "by id": lambda: Review(TABLE[["id", "predicted"]], TABLE[["id", "true"]][::-1], CHEST),
    "roles": lambda: Review(
        {"a": TRUE, "b": SAID}, tree=CHEST, columns={"truth": "a", "answer": "b"}
    ),
}


@pytest.mark.parametrize("form", SOURCES)
def test_every_form_of_the_same_answers_gives_the_same_scores(form):
    review, expected = SOURCES[form](), hierviz.score(TRUE, SAID, CHEST)
    assert {key: getattr(review.scores, key) for key in expected.as_dict()} == expected.as_dict()
    assert review.intervals.loc["severity", "value"] == pytest.approx(expected.severity)
    assert review.cases()["predicted"].tolist() == SAID.tolist()
    assert os.listdir(os.environ["HIERVIZ_HOME"]) == []  # noqa: PTH208


def test_scores_per_finding_as_arrays_or_frames():
    study, names = simulated_study(0, 200), ["Edema", "Mass", "Nodule"]
    study.scores[:] = 1 / (1 + np.exp(-study.scores))
    expected = hierviz.score_findings(study.truth, study.scores, names, specificity=0.9).findings
    truth, scores = (pd.DataFrame(each, columns=names) for each in (study.truth, study.scores))
    for review in (
        Review(study.scores, study.truth, classes=names, specificity=0.9),
        Review(scores, truth[names[::-1]], specificity=0.9),
    ):
        for name in names:
            for key in ("auc", "threshold", "sensitivity", "misses"):
                assert review.scores.findings[name][key] == pytest.approx(expected[name][key])
        interval = review.intervals.loc[("Mass", "auc"), ["low", "high"]].tolist()
        assert interval == pytest.approx(expected["Mass"]["auc_interval"])


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ((TABLE[:0],), "empty"),
        ((None,), "cannot be a NoneType"),
        ((Path("absent.csv"),), "no file at absent.csv"),
        ((SAID, TRUE[:-1]), "399"),
        ((TABLE[["predicted"]],), r'columns={"truth": NAME}.*truth=FILE'),
        ((TABLE, TRUE), "'true' already"),
        ((pd.Series(SAID), pd.Series(TRUE)[::-1]), "different indexes"),
        ((TABLE[["true", "true", "predicted"]],), "named 'true'"),
        ((TABLE, None, {"a": ["b"]}), "Hierarchy"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(arguments, said):
    with pytest.raises(InputError, match=said):
        Review(*arguments)


def test_slices_comparison_and_verdicts_are_those_of_the_commands(
    hierviz_command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    old = TABLE[["id", "true", "predicted", "site"]]
    new = old.assign(predicted=old["predicted"].where(old["site"] == "north", "Edema"))[::-1]
    for name, table in {"old": old, "new": new}.items():
        table.to_csv(f"{name}.csv", index=False)
    CHEST.write("tree.json")
    Path("c.toml").write_text('[[criteria]]\nmeasure = "severity"\nchange_at_most = 0.9', "utf-8")

    def printed(*arguments):
        return hierviz_command(*arguments, "--tree", "tree.json", "--json").figures

    before, after = Review("old.csv", tree="tree.json"), Review(new, tree=CHEST, name="new")
    assert (
        after.slices(top=3).to_dict("records") == printed("slices", "new.csv", "--top=3")["slices"]
    )
    compared, expected = before.compare(after), printed("compare", "old.csv", "new.csv")
    assert (compared.verdict, compared.differences) == (
        expected["verdict"],
        expected["differences"],
    )
    assert compared.verdict in compared._repr_html_()
    gate = after.check("c.toml", against="old.csv")
    assert gate.as_dict() == printed("check", "new.csv", "--criteria=c.toml", "--against=old.csv")
    assert gate
    assert not after.check([{"measure": "accuracy", "at_least": 0.99}])
    with pytest.raises(InputError, match="no criteria"):
        after.check([])


def test_it_loads_no_torch_and_leaves_nothing_behind(tmp_path):
    code = """
import sys, hierviz
review = hierviz.Review((["cat", "dog"] * 30, ["cat", "cat"] * 30))
review.scores, review.cases(), review.slices(), review.compare(review), review._repr_html_()
review.check([{"measure": "accuracy", "at_least": 0.1}]), review.report("report.html")
assert not {"torch", "streamlit"} & set(sys.modules)
"""
    places = {"HIERVIZ_HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path)}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=os.environ | places, check=True)
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]


def test_the_example_notebook_runs(tmp_path, monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    notebook = nbformat.read(Path(__file__).parents[2] / "docs" / "review.ipynb", 4)
    nbclient.execute(notebook, cwd=str(tmp_path), startup_timeout=300)
    shown = [
        output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", ())
    ]
    assert "<iframe" in shown[0]["text/html"]
    assert any("SVM has the lowest severity" in each.get("text/plain", "") for each in shown)
    assert any("3 met" in each.get("text/markdown", "") for each in shown)
    assert (tmp_path / "digits.html").is_file()
    nbformat.write(notebook, tmp_path / "executed.ipynb")


def test_a_shuffled_frame_without_ids_is_paired_by_its_index():
    table = TABLE[["true", "predicted"]]
    compared = Review(table, tree=CHEST).compare(table.sample(300, random_state=0))
    assert (compared.cases, compared.differences[0]["change"]) == (300, 0)


def test_messages_name_no_file_that_the_user_did_not_give():
    assert Review(TABLE, tree=CHEST).notes[0].startswith("The data frame was read as")
    with pytest.raises(InputError, match="The tree has no class 'Gout'"):
        Review((["Gout", "Edema"], ["Edema", "Edema"]), tree=CHEST)


def test_a_prevalence_is_saved_with_the_review():
    study = simulated_study(0, 100, findings=2)
    review = Review(study.scores, study.truth, classes=["Edema", "Mass"], prevalence={"mass": 0.02})
    assert "1,000" in repr(review)
    assert repr(Review(review.save("predictions"))).splitlines()[0] == repr(review).splitlines()[0]


def test_a_report_numbers_the_groups_of_a_column_however_a_criterion_spells_it(workspace, tmp_path):
    run = Review(TABLE.assign(surgeon=["Okafor", "Lindqvist"] * 200), tree=CHEST).save()
    add_criterion(workspace, run, Criterion("accuracy", 0.5, column="SURGEON"))
    report = Review(run).report(tmp_path / "report.html").read_text("utf-8")
    assert "group 2: " in report
    assert "Okafor" not in report
