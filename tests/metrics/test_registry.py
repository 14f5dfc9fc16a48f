"""A metric that is only registered reaches the page, the report, the JSON and the criteria."""

import numpy as np
import pytest

from hierviz.metrics.criteria import Criterion
from hierviz.metrics.intervals import mean, proportion
from hierviz.metrics.metric import FindingMetric, Metric
from hierviz.metrics.registry import METRICS
from hierviz.metrics.wording import share_text
from hierviz.predictions.files.classes import PredictionFile, prediction_table
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.reviews.documents import add_criterion
from tests.support.chest_predictions import import_table
from tests.support.driving import open_app
from tests.support.finding_scores import simulated_study
from tests.support.predictions import CHEST, simulated

NEARLY_RIGHT = Metric(
    "Nearly right",
    "The share of cases given the true class or a sibling of it.",
    key="nearly_right",
    measure=lambda cases: cases.mean(cases.distances <= 1),
    is_share=True,
    higher_is_better=True,
)
FLAG_RATE = FindingMetric(
    "Flag rate",
    "The share of cases in which the finding is reported.",
    key="flag_rate",
    measure=lambda ranking, reported: mean(reported, ranking.patients),
    is_share=True,
    higher_is_better=False,
)


@pytest.fixture(autouse=True)
def registered(monkeypatch):
    for metric in (NEARLY_RIGHT, FLAG_RATE):
        monkeypatch.setitem(METRICS, metric.key, metric)


def test_a_metric_of_classes(workspace, hierviz_command, tmp_path):
    cases = simulated(300)
    run, other = (import_table(workspace, prediction_table(cases), name, CHEST) for name in "ab")
    expected = proportion(CHEST.distance(cases.true, cases.predicted) <= 1)
    add_criterion(workspace, run, Criterion("nearly_right", 0.1))

    assert hierviz_command("score", run, "--json").figures["nearly_right"] == expected.value
    tiles = {tile.label: tile.value for tile in open_app("errors", run=run).metric}
    assert tiles["Nearly right"] == share_text(expected).split()[0]
    hierviz_command("report", run, other, "--out", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text("utf-8")
    for words in (
        NEARLY_RIGHT.explanation,
        "Nearly right at least 10%",
        "Nearly right: no clear difference",
    ):
        assert words in report


def test_a_metric_of_each_finding(workspace, hierviz_command, tmp_path):
    scores = simulated_study(0, 100, 2)
    scores.scores[:] = 1 / (1 + np.exp(-scores.scores))
    run = save_import(workspace, "chest", PredictionFile.of_findings(scores)).id
    add_criterion(workspace, run, Criterion("flag_rate", 0.9, "Finding 1"))

    printed = hierviz_command("score", run, "--json").figures["findings"]["Finding 1"]
    assert printed["flag_rate"] == np.mean(scores.scores[:, 0] >= 0.5)
    app = open_app("errors", run=run)
    assert any("Flag rate" in table.value for table in (*app.table, *app.dataframe))
    hierviz_command("report", run, "--out", tmp_path / "report.html")
    report = (tmp_path / "report.html").read_text("utf-8")
    assert FLAG_RATE.explanation in report
    assert "Finding 1 flag rate at most 90%" in report
