"""The page, the report and the command give the same figures, whatever the settings."""

import html
import re
from dataclasses import replace

import pytest

from hierviz import Review
from hierviz.metrics.criteria import Criterion
from hierviz.predictions.files.classes import PredictionFile, prediction_table
from hierviz.review.report import build
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.reviews.documents import add_criterion
from tests.support.chest_predictions import import_table
from tests.support.driving import labelled, open_app, ran
from tests.support.finding_scores import simulated_study
from tests.support.predictions import CHEST, simulated

FIGURE = r"[-+]?[\d.,]+(?:%| points)? \([-+\d.,]+ to [-+\d.,]+\)"


def plain(text):
    return " ".join(re.sub(r"[\\*\u2060]", "", text).split())


def figures_on(app):
    """Every figure with an interval, in sentences and in tables."""
    tables = [table.value.astype(str).to_numpy().ravel() for table in (*app.table, *app.dataframe)]
    texts = [*(each.value for each in app.markdown), *(cell for cells in tables for cell in cells)]
    return set(re.findall(FIGURE, plain(" | ".join(texts))))


def words_of(report):
    return plain(html.unescape(re.sub(r"<[^>]*>", " ", report.partition("<script>")[0])))


@pytest.fixture
def page_report(monkeypatch):
    """Make the HTML report on the page with this address, and return the report's words."""
    made, original = [], build.build_report

    def recorded(*arguments, **options):
        made.append(original(*arguments, **options))
        return made[-1]

    monkeypatch.setattr(build, "build_report", recorded)

    def make(**address):
        ran(labelled(open_app("errors", view="report", **address).button, "Make the HTML").click())
        return words_of(made[-1])

    return make


@pytest.mark.parametrize(("calibrated", "min_risk"), [(False, False), (True, True)])
def test_every_setting_reaches_the_report_and_the_command(
    workspace, page_report, hierviz_command, tmp_path, calibrated, min_risk
):
    table = prediction_table(simulated(600, overconfidence=3))
    run = import_table(workspace, table, "new", CHEST)
    worse = table.assign(predicted=table["predicted"].where(table.index % 7 > 0, "Edema"))
    other = import_table(workspace, worse[["id", "true", "predicted"]], "old", CHEST)
    default_scores = hierviz_command("score", run, "--json").figures

    app = open_app("errors", run=run, view="remedies")
    ran(labelled(app.selectbox, "Normal class").set_value("No Finding"))
    labelled(app.number_input, "A missed").set_value(5)
    ran(labelled(app.button, "Fill in").click())
    untouched = figures_on(app)
    ran(labelled(app.toggle, "Correct the").set_value(calibrated))
    ran(labelled(app.toggle, "Use these").set_value(min_risk))
    assert (figures_on(app) != untouched) == calibrated
    ran(open_app("errors", run=run, view="remedies", remedy="back-off").slider[0].set_value(80))

    report = page_report(run=run, against=other)
    assert "To promise 80% correct" in report
    views = [{"view": view} for view in ("overview", "worst", "remedies", "pair")]
    views += [{"view": "severity"}, {"view": "remedies", "remedy": "back-off"}]
    for view in views:
        shown = figures_on(open_app("errors", run=run, against=other, **view))
        assert len(shown) > 2
        assert [figure for figure in shown if figure not in report] == [], view

    compared = plain(hierviz_command("compare", other, run).stdout)
    for view in ("scores", "differences"):
        shown = figures_on(open_app("compare", models=[other, run], view=view))
        assert len(shown) > 2
        assert [figure for figure in shown if figure not in report or figure not in compared] == []

    assert hierviz_command("report", other, run, "--out", tmp_path / "r.html").status == 0
    commanded = words_of((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert set(re.findall(FIGURE, commanded)) == set(re.findall(FIGURE, report))
    printed = plain(hierviz_command("score", run, "--saved").stdout)
    assert all(figure in printed for figure in figures_on(open_app("errors", run=run)))
    assert hierviz_command("score", run, "--json").figures == default_scores
    saved = hierviz_command("score", run, "--saved", "--json").figures
    assert saved.pop("back_off")["correctness"] == pytest.approx(0.8, abs=0.05)
    assert (saved != default_scores) == min_risk


def test_thresholds_are_kept_and_every_view_follows_them(workspace, page_report, hierviz_command):
    scores = replace(simulated_study(0, 250), findings=("Edema", "Atelectasis", "Cardiomegaly"))
    scores.scores[(scores.columns["sex"] == "F").to_numpy(), 0] -= 1.5
    run, other = (
        save_import(workspace, name, PredictionFile.of_findings(each)).id
        for name, each in {
            "new": scores,
            "old": replace(scores, scores=scores.scores.round()),
        }.items()
    )

    add_criterion(workspace, run, Criterion("ppv", 0.5, "Cardiomegaly", column="sex"))

    def agreed_report():
        report = page_report(run=run, against=other)
        for view in ("findings", "overview", "pair", "report"):
            shown = figures_on(open_app("errors", run=run, against=other, view=view))
            assert len(shown) > 2
            assert [figure for figure in shown if figure not in report] == [], view
        gaps = open_app("errors", run=run, view="gaps").markdown
        told = next(each.value for each in gaps if "where sex is" in each.value)
        assert all(plain(line[2:]) in report for line in told.splitlines())
        assert "Always answering" not in report
        return report

    assert "proposes 90% specificity" in agreed_report()
    assert hierviz_command("score", run, "--json").figures["findings"]["Edema"]["threshold"] == 0.5
    ran(labelled(open_app("errors", run=run).number_input, "Threshold").set_value(0.4))
    app, report = open_app("errors", run=run), agreed_report()
    assert labelled(app.number_input, "Threshold").value == 0.4
    assert "Threshold of Edema: fixed at 0.4" in report
    printed = plain(hierviz_command("score", run, "--saved").stdout)
    assert [figure for figure in figures_on(app) if figure not in printed] == []
    saved = hierviz_command("score", run, "--saved", "--json").figures["findings"]
    assert (
        saved["Edema"]["sensitivity"] == (scores.scores[scores.truth[:, 0] == 1, 0] >= 0.4).mean()
    )
    assert saved["Atelectasis"]["specificity"] == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("kind", ["class", "finding"])
def test_python_the_command_the_page_and_the_file_agree(kind, hierviz_command, tmp_path):
    if kind == "class":
        review = Review(prediction_table(simulated(600)), tree=CHEST, normal="No Finding")
        criterion = 'measure = "missed"'
    else:
        study = simulated_study(0, 250)
        review = Review(study.scores, study.truth, classes=["Edema", "Mass", "Nodule"])
        criterion = 'measure = "sensitivity"\nfinding = "Mass"\nspecificity = 0.8'
    (file := tmp_path / "criteria.toml").write_text(
        f"[[criteria]]\n{criterion}\nat_most = 0.99", encoding="utf-8"
    )
    run, gate = review.save("From Python"), review.check(file)
    printed = hierviz_command("score", run, "--saved", "--json").figures
    assert printed == {key: value for key, value in review.scores.items() if key != "notes"}
    assert hierviz_command("check", run, "--criteria", file, "--json").figures == gate.as_dict()

    shown = figures_on(open_app("errors", run=run))
    sent = words_of(review.report(tmp_path / "report.html").read_text(encoding="utf-8"))
    assert len(shown) > 2
    assert [figure for figure in shown if figure not in sent] == []
    drawn = set(re.findall(FIGURE, words_of(review._repr_html_())))
    assert drawn & shown
    assert [figure for figure in drawn if figure not in sent] == []

    app = open_app("errors", run=run, view="report")
    ran(labelled(app.text_input, "A file of criteria").set_value(str(file)))
    ran(labelled(app.button, "Add its criteria").click())
    assert plain(gate.judgements[0].evidence) in [plain(each.value) for each in app.markdown]
