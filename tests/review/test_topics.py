"""A new topic is one module and one line, and every medium draws the same blocks."""

import json

import numpy as np
import pandas as pd
import plotly.graph_objects as go
import pytest

from hierviz.metrics.intervals import Estimate
from hierviz.predictions.files.classes import PredictionFile, prediction_table
from hierviz.review import topics
from hierviz.review.blocks import Plot, Section, Table, Text, Tiles
from hierviz.review.findings import FindingReview
from hierviz.review.review import Review
from hierviz.review.topic import EVERYWHERE, Topic, View
from hierviz.workspace.models.imports import save_import
from tests.support.chest_predictions import import_table
from tests.support.driving import open_app, ran, tile_ids
from tests.support.finding_scores import simulated_study
from tests.support.predictions import CHEST, simulated

TOY = Topic("toy", "Toy", applies=lambda review: len(review.cases) > 10)
asked = []


@TOY.part(*EVERYWHERE)
def _size(review: Review, view: View):
    asked.append(view.medium)
    table = Table(pd.DataFrame({"toys": [len(review.classes)]}), "toys")
    plot = Plot(lambda: go.Figure(go.Bar(y=[1]), {"height": 200}), "toys", "One bar.")
    tiles = Tiles({"accuracy": Estimate(0.123, 0.1, 0.15)})
    yield Section("Toys", [Text([f"It has {len(review.cases)} cases."]), table, plot, tiles])


@TOY.part()
def _of_findings(review: FindingReview, view: View):
    yield Section("", [Text(["Only for findings."])])


@TOY.json
def _keys(review: Review, view: View):
    return {"toy": len(review.cases)}


@pytest.fixture
def toy(monkeypatch):
    monkeypatch.setattr(topics, "TOPICS", [*topics.TOPICS, TOY])
    asked.clear()


@pytest.fixture
def report(hierviz_command, tmp_path):
    def make(run):
        assert hierviz_command("report", run, "--out", tmp_path / "r.html").status == 0
        return (tmp_path / "r.html").read_text("utf-8").partition("<script>")[0]

    return make


def words(app):
    return " ".join(each.value for each in app.markdown).replace("\\", "")


@pytest.mark.parametrize("by_finding", [False, True])
def test_a_toy_topic_appears_everywhere(toy, workspace, hierviz_command, report, by_finding):
    cases = simulated_study(0, 30) if by_finding else simulated(40)
    content = PredictionFile.of_findings(cases) if by_finding else PredictionFile(cases)
    run, said = save_import(workspace, "model", content).id, f"It has {len(cases)} cases."

    assert "Toy" in [tab.label for tab in open_app("errors", run=run).tabs]
    assert asked == []  # Only the open tab is computed.
    app, written = open_app("errors", run=run, view="toy"), report(run)
    assert (list(app.dataframe[0].value), len(app.get("plotly_chart"))) == (["Toys"], 1)
    assert "One bar." in written
    assert app.metric[0].value == "12.3%"
    assert "12.3%" in written
    for text in (words(app), written):
        assert said in text
        assert ("Only for findings." in text) == by_finding
    assert said in hierviz_command("score", run).stdout
    assert hierviz_command("score", run, "--json").json["toy"] == len(cases)


def test_a_topic_that_does_not_apply_is_nowhere(toy, workspace, hierviz_command, report):
    run = save_import(workspace, "model", PredictionFile(simulated(10))).id
    assert "Toy" not in [tab.label for tab in open_app("errors", run=run).tabs]
    assert "Toys" not in report(run)
    assert "toy" not in hierviz_command("score", run, "--json").json


def test_the_page_and_the_report_draw_the_same_roc_curves(workspace, report):
    random, names = np.random.default_rng(0), [f"class {number}" for number in range(9)]
    table = pd.DataFrame(random.dirichlet(np.ones(9), 200), columns=[f"p:{n}" for n in names])
    run = import_table(workspace, table.assign(true=random.choice(names, 200)))
    app = open_app("errors", run=run, view="severity")
    app.session_state["class_curves"] = True
    (plot,) = (each for each in app.run().get("plotly_chart") if "roc-per-class" in each.proto.id)
    drawn = [trace["name"] for trace in json.loads(plot.proto.spec)["data"] if "name" in trace]
    written = report(run)
    assert "the 6 with the lowest AUC" in written
    assert len(curves := [name for name in drawn if name.startswith("class")]) == 6
    assert all(name in written for name in curves)


def test_the_page_finds_a_gap_of_a_model_that_answers_one_class(workspace):
    table = prediction_table(simulated(200))[["id", "true"]].assign(sex=np.repeat(["F", "M"], 100))
    wrong = np.arange(200) % 100 < np.where(table["sex"] == "F", 50, 10)
    other = np.where(table["true"] == "Edema", "No Finding", "Edema")
    table["predicted"] = np.where(wrong, other, table["true"])
    app = open_app("errors", run=import_table(workspace, table, "model", CHEST), view="gaps")
    assert "right in 50% of the cases where sex is F, against 90%" in words(app)
    assert set(tile_ids(app)) == set(table["id"][wrong & (table["sex"] == "F")].astype(str))


@pytest.mark.parametrize(
    ("view", "fold"), [("findings", "more"), ("findings", "all_curves"), ("gaps", "comparisons")]
)
def test_a_folded_section_is_drawn_only_when_open(workspace, view, fold):
    run = save_import(workspace, "model", PredictionFile.of_findings(simulated_study(0, 100))).id
    app = open_app("errors", run=run, view=view)
    closed = len(app.get("plotly_chart")) + len(app.dataframe)
    app.session_state[fold] = True
    assert len(ran(app).get("plotly_chart")) + len(app.dataframe) > closed
