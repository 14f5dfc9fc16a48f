import hashlib

from hierviz.metrics.criteria import Criterion
from hierviz.metrics.findings.thresholds import Target
from hierviz.predictions.files.opening import FileOptions
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.models.results import read_result_file
from hierviz.workspace.reviews.documents import add_criterion, save_text
from tests.support.chest_predictions import chest_table, import_table
from tests.support.pdf import sheets_of


def test_chexnet_with_a_criterion_of_each_outcome(
    shared_data, workspace, hierviz_command, tmp_path
):
    scores, truth = (shared_data / "chexnet" / f"{name}.csv.gz" for name in ("scores", "truth"))
    content = read_result_file(scores, options=FileOptions(truth=truth))
    run = save_import(workspace, "CheXNet", content).id
    target = Target("specificity", 0.9)
    for criterion in [
        Criterion("auc", 0.85, "Cardiomegaly", column="Patient Gender"),
        Criterion("finding_sensitivity", 0.8, "Pneumothorax", target, "Patient Gender"),
        Criterion("finding_sensitivity", 0.6, "Effusion", target, "Patient Age"),
    ]:
        add_criterion(workspace, run, criterion)
    save_text(workspace, run, "title", "CheXNet <b>for</b> triage")
    save_text(workspace, run, "intended_use", "To order a worklist. " * 20)
    save_text(workspace, run, "conclusion", "It misses too many.")
    out = tmp_path / "report.pdf"
    ended = hierviz_command("report", run, "--specificity", 0.9, "--out", out)
    assert ended.status == 0, ended.stderr

    first, *_, last = sheets = sheets_of(out)
    for expected in (
        "CheXNet <b>for</b> triage",
        "1 met, 1 not met, 1 inconclusive",
        "Met 1. Cardiomegaly AUC at least 0.85",
        "Not met 2. Pneumothorax sensitivity at least 80% at 90% specificity",
        "Inconclusive 3. Effusion",
        "Edema is found in 28% of its cases where View Position is PA",
        "22,433 cases of 6,187 patients",
        "PA 13,586 60.6% 5,809",
    ):
        assert expected in first
    assert "It misses too many. Met: Cardiomegaly" in last.replace("• ", "")
    assert "Signature Date" in last
    assert all("not a regulatory approval" in each and len(each.split()) > 60 for each in sheets)
    text = " ".join(sheets)
    order = ["ROC curves", "What is mistaken", "The worst cases", "Method", "File checksums"]
    assert sorted(order, key=text.index) == order
    assert "AUC 0.932" in text  # only a figure that was drawn says it so
    assert all(hashlib.sha256(path.read_bytes()).hexdigest() in text for path in (scores, truth))
    assert ".png" not in text


def test_without_a_browser_the_cause_is_named(workspace, hierviz_command, tmp_path, monkeypatch):
    monkeypatch.setenv("BROWSER_PATH", str(tmp_path / "none"))
    out = tmp_path / "report.pdf"
    ended = hierviz_command("report", import_table(workspace, chest_table()), "--out", out)
    assert (ended.status, out.exists()) == (2, False)
    assert "needs Chrome" in ended.stderr


def test_a_folded_model_is_printed_and_a_missing_font_is_named(hierviz_command, tmp_path):
    # Garay was encoded in 2024, and no font that a test machine installs has it.
    letters = {"latin": "é", "unprintable": "\U00010d50"}
    for name, letter in letters.items():
        table = chest_table()[["id", "true", "predicted"]].replace("Edema", f"Edema {letter}")
        table.to_csv(file := tmp_path / f"{name}.csv", index=False)
        ended = hierviz_command("report", file, file, "--out", out := tmp_path / f"{name}.pdf")
        assert ended.status == 0, ended.stderr
        text = " ".join(sheets_of(out))
        assert text.count("The worst cases") == 2
        assert ("no font for their script" in text) == (name == "unprintable")
