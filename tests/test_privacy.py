"""Every id, file, folder, patient and reader here holds CANARY, which must never get out."""

import html
import re

import numpy as np
import pandas as pd
import pytest

import hierviz
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.criteria import Criterion
from hierviz.predictions.files.classes import PredictionFile
from hierviz.review import topics
from hierviz.review.blocks import Section, Text, points
from hierviz.review.privacy import BLANK, blanking
from hierviz.review.topic import Topic
from hierviz.saliency.overlap.counts import Overlap
from hierviz.saliency.overlap.scores import CONTENDERS, THRESHOLDS, OverlapScores
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.models.overlaps import overlaps_path, save_overlaps
from hierviz.workspace.models.results import open_result, read_result_file
from hierviz.workspace.reviews.documents import add_criterion
from hierviz.workspace.reviews.marks import update_review
from hierviz.workspace.reviews.reading_lists import RANDOM, Reader, ReadingList, save_list
from tests.support.backbones import tiny_resnet, with_config
from tests.support.chest_predictions import chest_table, import_table
from tests.support.driving import open_app
from tests.support.images import write_dicom, write_image
from tests.support.pdf import sheets_of
from tests.support.predictions import simulated
from tests.support.runs import write_recipe

CLASSES = ("Edema", "Mass", "No Finding")
TREE = Hierarchy.from_paths(zip(("sick", "sick", "well"), CLASSES, strict=True))
READERS = (Reader("ann@canary.example"), Reader("Bo Canary"))


def assert_private(content):
    text = content if isinstance(content, str) else content.decode("latin-1")
    assert re.findall(r"(?i).{0,60}canary.{0,60}", text) == []


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "CANARY ward").mkdir()
    TREE.write(folder / "CANARY-tree.csv")
    return folder


@pytest.fixture
def report(hierviz_command, tmp_path):
    """Run the command; return the file without Plotly, but with its figures' data."""

    def make(*arguments):
        ended = hierviz_command("report", *arguments, "--out", tmp_path / "report.html")
        assert ended.status == 0, ended.stderr
        markup = (tmp_path / "report.html").read_text(encoding="utf-8")
        return html.unescape(markup.partition("<script>")[0])

    return make


def people(count):
    rows = np.arange(count)
    return pd.DataFrame(
        {
            "id": [f"CANARY-{row}" for row in rows],
            "patient_id": [f"CANARY-p{row // 2}" for row in rows],
            "radiologist": np.where(rows % 4 < 2, "Dr O'Canary", "dr.canary@example.org"),
            "sex": np.where(rows % 8 < 4, "F", "M"),
        }
    )


def predictions(by_finding):
    """One radiologist's cases go far worse, and a training row's id is repeated."""
    table, random = people(400), np.random.default_rng(0)
    table = table.assign(path=table["id"] + ".png", split=["train"] * 40 + ["test"] * 360)
    table.loc[1, "id"] = table.loc[0, "id"]
    true = random.integers(0, 3, 400)
    is_wrong = random.random(400) < np.where(table["radiologist"] == "Dr O'Canary", 0.7, 0.05)
    scores = 0.1 + 0.7 * np.eye(3)[(true + is_wrong) % 3]
    if not by_finding:
        chances = {f"p:{name}": scores[:, at] for at, name in enumerate(CLASSES)}
        return table.assign(true=np.array(CLASSES)[true], **chances)
    for at, name in enumerate(CLASSES[:2]):
        table[f"true:{name}"], table[f"score:{name}"] = (true == at).astype(int), scores[:, at]
    return table


def review_it(workspace, reference):
    """Leave all that a review can: marks, notes, a verdict, a reading list and a criterion."""
    result = open_result(workspace, reference)
    scores = result.findings()
    ids = tuple(map(str, (scores or result.predictions()).ids[:4]))
    save_list(workspace, ReadingList(result.id, "For Bo Canary", ids, READERS, RANDOM, blind=False))
    for reader in (*READERS, Reader("chief@canary.example", final=True)):
        for case in ids:
            update_review(workspace, result.id, case, reader, mark="label right", note="Mr Canary")
    fields = ("auc", 0.6, "Edema") if scores else ("accuracy", 0.6)
    add_criterion(workspace, result.id, Criterion(*fields, column="radiologist"))


@pytest.mark.parametrize("by_finding", [False, True])
def test_a_report_on_a_file_and_an_import(report, workspace, folder, by_finding):
    path = folder / "CANARY scores.csv"
    predictions(by_finding).to_csv(path, index=False)
    imported = save_import(workspace, path.stem, read_result_file(path)).id
    for reference in (path, imported):
        review_it(workspace, reference)
    text = report(path, imported, "--tree", folder / "CANARY-tree.csv")
    assert_private(text)
    for expected in (
        f"Ids repeat in column 'id': {BLANK}. Every row counts as a case.",
        "The file's rows are 40 train, 360 test.",
        "where radiologist is group 1, against",
        "<td>group 2</td>",
        "Results: Model 1",
        "Reading list 1",
    ):
        assert expected in text
    # In each model's results and in their comparison. Nothing else is lost.
    assert text.count(BLANK) == text.count(f"Ids repeat in column 'id': {BLANK}") == 3


@pytest.mark.parametrize("of_truth", ["Image Index", "Film Number"])
def test_the_columns_that_scores_and_truth_were_matched_on_are_named(report, folder, of_truth):
    ids, present = [f"CANARY-{row}.png" for row in range(40)], np.arange(40) % 2
    scores = pd.DataFrame({"Image Index": ids, "Edema": 0.2 + present / 2})
    scores.to_csv(folder / "scores.csv", index=False)
    pd.DataFrame({of_truth: ids, "Edema": present}).to_csv(folder / "truth.csv", index=False)
    text = report(folder / "scores.csv", "--truth", folder / "truth.csv")
    assert_private(text)
    also = "" if of_truth == "Image Index" else f" and '{of_truth}'"
    assert f"40 of 40 rows of scores matched on 'Image Index'{also}." in text


def test_notes_that_are_stored_or_yet_to_be_written(report, workspace, monkeypatch):
    notes = (
        "Smith, J.csv is not UTF-8, and was read as cp1252.",
        "Left out: 1,204 rows, such as 4417702 and MRN-7 of Mark O'Brien in /home/ob/x.png.",
        "Ids repeat in column 'id': '17', 'O'Neil', 'Mark'. No case lists 'Edema'.",
    )
    imported = save_import(workspace, "Mine", PredictionFile(simulated(60), warnings=notes))
    later = Section("New", [Text(["See case 'x-ray 7'."]), points(["Ask ann@example.org."])])
    (topic := Topic("new", "New")).part()(lambda review, view: [later])
    monkeypatch.setattr(topics, "TOPICS", [*topics.TOPICS, topic])
    text = report(imported.id)
    for secret in ("Smith", "4417702", "MRN", "Brien", "/ob/", "'17'", "Neil", "'Mark'", "x-ray"):
        assert secret not in text
    assert "example.org" not in text
    assert f"See case {BLANK}." in text
    for expected in ("is not UTF-8", "Left out: 1,204 rows", "No case lists 'Edema'", "Mine ("):
        assert expected in text
    assert notes[1] in report(imported.id, "--include-cases")


def test_names_of_classes_and_figures_are_not_blanked():
    sentence = "'jack-o'-lantern' called 'Œdème 2' in 12,345 cases, <0.1% (-0.5 to 5e-05): Œdème 2."
    assert blanking(["jack-o'-lantern", "Œdème 2"])(sentence) == sentence


def test_the_pdf_and_a_figure_for_print(workspace, folder, hierviz_command, tmp_path):
    path, out = folder / "CANARY scores.csv", tmp_path / "report.pdf"
    predictions(by_finding=False).to_csv(path, index=False)
    review_it(workspace, path)
    assert hierviz_command("report", path, "--name", "Triage 2", "--out", out).status == 0
    assert "Model Triage 2" in sheets_of(out)[0]
    assert_private(" ".join(sheets_of(out)))
    # The title and the outline are not compressed, and may be in UTF-16.
    for hexadecimal in re.findall(rb"<FEFF([0-9A-F]+)>", out.read_bytes()):
        assert_private(bytes.fromhex(hexadecimal.decode()).decode("utf-16-be"))
    assert_private(out.read_bytes())
    with pytest.warns(UserWarning, match="CANARY scores"):
        assert_private(hierviz.plot_confusion(path, TREE).to_json())


@pytest.mark.parametrize(("by_finding", "view"), [(False, "severity"), (True, "gaps")])
def test_the_figures_that_a_page_offers(workspace, folder, by_finding, view):
    path = folder / "CANARY scores.csv"
    predictions(by_finding).drop(columns="radiologist").to_csv(path, index=False)
    imported = save_import(workspace, "Mine", read_result_file(path), TREE).id
    figures = open_app("errors", run=imported, view=view).get("plotly_chart")
    assert figures
    assert_private(" ".join(each.proto.spec + each.proto.config for each in figures))


def image_table(folder, by_finding):
    table = people(90).assign(path=lambda rows: "CANARY films/" + rows["id"] + ".png")
    for path in table["path"]:
        write_image(folder / path, (8, 8, 3))
    labels = [*CLASSES[:2], "Edema|Mass", CLASSES[2]] if by_finding else CLASSES
    table["label"] = np.resize(np.repeat(labels, 2), len(table))
    table.to_csv(folder / "CANARY films.csv", index=False)
    return ["--data", folder / "CANARY films.csv", "--target", "label"]


@pytest.mark.parametrize("kind", ["table", "images", "findings", "collected"])
def test_the_report_and_the_onnx_file_of_a_run(
    report, workspace, folder, hierviz_command, tmp_path, kind
):
    if kind == "table":
        table = people(160).rename(columns={"patient_id": "patient_name"})
        table["patient_name"] = [f"Ms Canary {'abcdefghijklmnopqrst'[n // 8]}" for n in range(160)]
        table = table.assign(size=np.arange(160) % 7, label=np.resize(CLASSES, 160))
        table.to_csv(folder / "CANARY.csv", index=False)
        command = ["train", "--data", folder / "CANARY.csv", "--target", "label", "--epochs", 1]
    elif kind == "collected":
        model = with_config(
            tiny_resnet(folder / "CANARY net"), id2label=dict(enumerate([*CLASSES, "a", "b"]))
        )
        command = ["collect", model, *image_table(folder, by_finding=False)]
    else:
        command = ["train", *image_table(folder, kind == "findings"), "--method", "e2e"]
        command += ["--model", write_recipe(folder), "--epochs", 1, "--image-size", 8]
        command += ["--multi-label"] if kind == "findings" else []
    run = hierviz_command(*command, "--tree", folder / "CANARY-tree.csv", "--json").json["run"]
    review_it(workspace, run)
    areas, result = np.full((2, len(THRESHOLDS)), 4), open_result(workspace, run)
    counts = dict.fromkeys(CONTENDERS, Overlap(areas, areas, areas // 2, areas > 0))
    cases = people(2).assign(finding="Edema", group="CANARY")[["id", "finding", "group"]]
    overlap = OverlapScores(result.label, "Maps from CANARY.npz", cases, counts, 0, 0)
    save_overlaps(overlaps_path(result.folder, "test", {}), overlap)

    text = report(run)
    assert_private(text)
    assert "Saliency overlap" in text
    assert [part[-12:] for part in text.split(BLANK)[:-1]] == [": Maps from "]
    pytest.importorskip("onnxruntime")
    exported = hierviz_command("export", run, "--out", tmp_path / "model.onnx")
    assert exported.status == 0, exported.stderr
    assert_private((tmp_path / "model.onnx").read_bytes())


def test_the_exports_of_a_study(folder, hierviz_command, tmp_path):
    table = people(90).assign(size=np.arange(90) % 7, label=np.resize(CLASSES, 90))
    table.to_csv(folder / "CANARY.csv", index=False)
    (folder / "CANARY.toml").write_text(
        'data = {source = "CANARY.csv", target = "label"}\ntree = "CANARY-tree.csv"\n'
        'methods = ["e2e"]\nseeds = [0]\noptions = {epochs = 1}\n',
        encoding="utf-8",
    )
    for ending in ("csv", "md", "tex"):
        out = tmp_path / f"study.{ending}"
        assert hierviz_command("study", folder / "CANARY.toml", "--out", out).status == 0
        assert "e2e" in out.read_text(encoding="utf-8").lower()
        assert_private(out.read_bytes())


def test_with_cases_readers_are_numbered(report, workspace):
    run = import_table(workspace, chest_table())
    for reader in (*READERS, Reader("chief@canary.example", final=True)):
        update_review(workspace, run, "film-1", reader, mark="label right", note="Look again")
    text = report(run, "--include-cases")
    assert_private(text)
    assert text.count("Look again") == 3
    assert all(reader in text for reader in ("Reader 1", "Reader 2", "Final verdict"))


def test_images_that_declare_burned_in_text_stay_out(report, folder):
    ramp, declared = np.arange(144, dtype=np.uint16).reshape(12, 12), ("YES", "NO", "YES", None)
    paths = [
        write_dicom(folder / str(at), ramp, **({"BurnedInAnnotation": said} if said else {}))
        for at, said in enumerate(declared)
    ]
    table = pd.DataFrame({"id": list("abcd"), "path": paths, "true": "Edema", "predicted": "Mass"})
    table.to_csv(folder / "films.csv", index=False)
    text = report(folder / "films.csv", "--include-cases")
    assert re.findall(r'<img src="[^"]*" alt="(\w):', text) == ["b", "d"]
    assert "burned-in text, which may name the patient: 2 DICOM images" in text
