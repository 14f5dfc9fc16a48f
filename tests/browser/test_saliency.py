import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.saliency.overlap.scores import Scoring
from hierviz.workspace.folders import delete_folder
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.examples import OFFERED_MARKER, offer_examples
from hierviz.workspace.models.imported_maps import (
    delete_imported_maps,
    import_maps,
    list_imported_maps,
)
from hierviz.workspace.models.imports import list_imports, save_import
from hierviz.workspace.models.overlaps import latest_overlaps
from hierviz.workspace.models.results import read_result_file
from hierviz.workspace.models.runs import delete_run, list_runs, rename_run
from tests.support.actions import choose, go_to, open_section, type_in
from tests.support.chexpert_folder import BOXES, HEIGHT, WIDTH, write_chexpert_folder
from tests.support.planted import train, write_contours
from tests.support.server import settle
from tests.support.toys import TABLE

HOSTILE = "![x](http://127.0.0.1:9/x.png) <b>$y$</b>"


@pytest.fixture
def workspace(server):
    served = Workspace.open(server.home)
    yield served
    for run in list_runs(served):
        delete_run(served, run.id)
    for imported in list_imported_maps(served):
        delete_imported_maps(imported)
    for imported in list_imports(served):
        delete_folder(served, "imports", imported.id)


def click(page, name, role="button"):
    page.get_by_role(role, name=re.compile(name)).first.click()
    settle(page)


def pictures(page):
    return page.get_by_test_id("stImage").locator("img")


def test_a_chexpert_folder_goes_from_the_data_page_to_overlap_scores(
    server, workspace, open_page, screenshot, tmp_path
):
    folder = tmp_path / "chexpert"
    radiographs = write_chexpert_folder(folder)
    contours = write_contours(tmp_path / "outlines.json", radiographs)
    page = open_page(f"{server.url}/saliency")
    expect(page.get_by_text("no trained model to explain yet")).to_be_visible()

    go_to(page, "Data")
    page.get_by_role("tab", name="Add your own data").click()
    type_in(page, "Folder or file", folder)
    click(page, "Load$")
    go_to(page, "Train")
    click(page, "Train all three")
    expect(page.get_by_role("button", name="Compare them")).to_be_enabled()
    runs = list_runs(workspace)
    assert {run.status for run in runs} == {"done"}
    rename_run(runs[0], HOSTILE)

    page.goto(f"{server.url}/saliency?run={runs[0].id}")
    expect(page.get_by_text("No regions yet")).to_be_visible()
    click(page, "Choose regions")
    type_in(page, "Region file or folder", contours)
    click(page, "Use these regions")
    page.keyboard.press("Escape")
    expect(page.get_by_text(re.compile(r"true class of 60 images \(20 test"))).to_be_visible()
    expect(page.get_by_text("IoU 1.00, hit").first).to_be_visible()  # the average region

    click(page, "Score against them")
    click(page, "Score 20 maps")
    expect(page.get_by_text("It does not beat the average region (1.000)")).to_be_visible()
    expect(page.get_by_text("4 cases with no region")).to_be_visible()
    screenshot(page, "saliency-scores")

    iou = latest_overlaps(workspace, runs[0].id).table(Scoring()).set_index("id")["iou"]
    click(page, "Viewer", "tab")
    choose(page, "Order", "Best overlap first")
    expect(page.get_by_text(f"IoU {iou.max():.2f},").first).to_be_visible()

    perfect = {}
    for radiograph in (one for one in radiographs if one.finding in BOXES):
        left, top, right, bottom = BOXES[radiograph.finding]
        heatmap = perfect[f"{radiograph.id}|{radiograph.finding}"] = np.zeros((HEIGHT, WIDTH))
        heatmap[top:bottom, left:right] = 1
    np.savez(tmp_path / "densenet.npz", **perfect)
    page.locator("summary").filter(has_text="Your own maps").click()
    type_in(page, "Maps", tmp_path / "densenet.npz")
    click(page, "^Import$")
    expect(page).to_have_url(re.compile("run=maps-"))
    expect(pictures(page)).to_have_count(3)  # It has no maps from random weights.
    open_section(page, "Options")
    choose(page, "Beside it", runs[1].label)
    page.keyboard.press("Escape")  # a multiselect stays open
    choose(page, "Mask", "Threshold")
    expect(page.get_by_text(runs[1].label).last).to_be_visible()
    screenshot(page, "saliency-viewer")
    click(page, "Across models", "tab")
    click(page, r"Score \d+ maps")
    expect(page.get_by_text("densenet has no predictions")).to_be_visible()
    expect(page.get_by_text("Severity on the tree of 2 / 4 / 6 groups").first).to_be_visible()
    screenshot(page, "saliency-across-models")


def test_one_step_finds_chexlocalize_scores_two_models_and_draws_each_pathology(
    server, workspace, open_page, screenshot, tmp_path
):
    radiographs = write_chexpert_folder(tmp_path / "CheXpert")
    (download := tmp_path / "chexlocalize" / "CheXlocalize").mkdir(parents=True)
    write_contours(download / "gt_annotations_val.json", radiographs)
    other, _ = (train(workspace, tmp_path / "CheXpert", name, budget=3) for name in ("e2e", "nscl"))
    page = open_page(f"{server.url}/saliency", width=1440, height=900, dark=True)
    expect(page.get_by_text("Found outlines for 20 cases")).to_be_visible()
    click(page, "Score against them")
    choose(page, "Beside it", other.label)
    page.keyboard.press("Escape")
    expect(page.get_by_role("button", name="Score 40 maps of 2 models")).to_be_visible()
    expect(page.get_by_text("It takes about")).to_be_in_viewport()
    screenshot(page, "saliency-step")
    click(page, "Score 40 maps")
    expect(pictures(page)).to_have_count(2 * len(BOXES))
    for finding in BOXES:
        expect(page.get_by_role("img", name=finding, exact=True)).to_have_count(2)
    screenshot(page, "saliency-pathologies")


def test_a_first_visit_shows_a_whole_map_with_detail_which_exports(
    server, workspace, open_page, screenshot
):
    (server.home / OFFERED_MARKER).unlink()
    offer_examples(workspace)
    page = open_page(f"{server.url}/saliency", width=1440, height=900)
    expect(page.get_by_text("only shirts carry a price tag")).to_be_in_viewport()
    expect(page.get_by_text("16 x 16 cells")).to_be_in_viewport()
    expect(pictures(page)).to_have_count(4)
    for picture in pictures(page).all():
        expect(picture).to_be_in_viewport(ratio=1)
    screenshot(page, "saliency-first")
    click(page, "Export figure")
    click(page, "Make the file")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download SVG").click()
    svg = download.value.path().read_text("utf-8")
    assert (svg.count("<image"), "Average region" in svg) == (4, True)

    page.goto(f"{server.url}/saliency?view=scores")
    expect(pictures(page)).to_have_count(10)
    screenshot(page, "saliency-example-scores")
    page.goto(f"{server.url}/compare")
    expect(page.get_by_text("Saliency overlap (IoU)").first).to_be_visible()
    expect(page.get_by_text("Scores are means over seeds")).to_be_visible()
    expect(page.get_by_text(re.compile(r"Random weights: IoU 0\.\d"))).to_be_visible()
    screenshot(page, "compare-examples")

    # Two cells a side would show nothing.
    coarse = next(run for run in list_runs(workspace) if run.method == "nscl")
    page.goto(f"{server.url}/saliency?run={coarse.id}")
    method = page.get_by_role("combobox", name=re.compile("Method$"))
    expect(method).to_have_value("Integrated Gradients")


def test_a_link_opens_its_case_and_tables_get_columns(
    server, workspace, open_page, screenshot, tmp_path
):
    write_chexpert_folder(tmp_path / "chexpert")
    run = train(workspace, tmp_path / "chexpert", budget=2)
    other = train(workspace, tmp_path / "chexpert", "e2e", budget=1)
    sizes = np.arange(90)
    pd.DataFrame({HOSTILE: sizes % 7, "size": sizes, "label": sizes > 44}).to_csv(
        tmp_path / "rows.csv", index=False
    )
    on_table = train(workspace, tmp_path / "rows.csv", "e2e", TABLE, target="label")
    case = run.split_ids("validation")[-1]
    page = open_page(f"{server.url}/saliency?run={run.id}&case={case}", dark=True)
    expect(page.get_by_role("combobox", name=re.compile("Case$"))).to_have_value(case)
    expect(page.get_by_role("combobox", name=re.compile("Cases$"))).to_have_value("Validation")
    page.get_by_text("Block by block").click()
    expect(page.get_by_text("By its own head")).to_have_count(3)
    choose(page, "At", "Stage 1 (level 1)")
    choose(page, "Method", "Occlusion")
    choose(page, "Explain", "The predicted class")
    expect(page.get_by_text("By its own head")).to_have_count(3)
    choose(page, "Mask", "Threshold")
    choose(page, "Beside it", other.label)
    page.keyboard.press("Escape")
    expect(page).to_have_url(re.compile(f"beside={other.id}"))
    screenshot(page, "saliency-stages")
    linked = open_page(page.url)
    go_to(page, "Learn")
    go_to(page, "Saliency")
    chosen = {"Method": "Occlusion", "Explain": "The predicted class", "At": "Stage 1 (level 1)"}
    for tab in (linked, page):
        for label, value in (chosen | {"Cases": "Validation", "Mask": "Threshold"}).items():
            expect(tab.get_by_role("combobox", name=re.compile(f"{label}$"))).to_have_value(value)
        expect(tab.get_by_role("heading", name=other.label)).to_be_visible()

    for asked, cause in ((run.split_ids("train")[0], "is a training case"), ("nosuch", "no case")):
        page.goto(f"{server.url}/saliency?run={run.id}&case={asked}")
        expect(page.get_by_text(cause)).to_be_visible()
        expect(pictures(page)).to_have_count(0)
    click(page, "^Use .* instead")
    expect(pictures(page).first).to_be_visible()

    page.goto(f"{server.url}/saliency?run={on_table.id}")
    expect(page.locator(".ytick").filter(has_text=HOSTILE)).to_be_visible()
    click(page, "Many rows", "tab")
    expect(page.get_by_text("mean size")).to_be_visible()


def test_imported_predictions_need_maps_which_two_tabs_can_delete(
    server, workspace, open_page, screenshot, tmp_path
):
    dataset = load_dataset(DataSpec(source="fashion"), cache=workspace.cache)
    row = dataset.split.test[0]
    case, name = dataset.ids[row], dataset.class_names[dataset.labels[row]]
    (tmp_path / "theirs.csv").write_text(
        f"id,true,predicted\n{case},{name},Bag\nx,Coat,Bag", "utf-8"
    )
    imported = save_import(workspace, "site", read_result_file(tmp_path / "theirs.csv"))
    page = open_page(f"{server.url}/saliency?run={imported.id}")
    expect(page.get_by_text("was imported as predictions alone")).to_be_visible()
    expect(pictures(page)).to_have_count(0)

    np.savez(tmp_path / "theirs.npz", **{f"{case}|{name}": np.eye(4)})
    import_maps(workspace, "theirs", tmp_path / "theirs.npz", dataset.spec, result_id=imported.id)
    tabs = [open_page(page.url) for _ in range(2)]
    for tab in tabs:
        expect(tab.get_by_text("Predicts Bag")).to_be_visible()
        open_section(tab, "Your own maps")
        click(tab, "Delete")
        expect(tab.get_by_role("button", name="Delete for good")).to_be_visible()
    screenshot(tabs[0], "saliency-delete")
    for tab in tabs:
        tab.get_by_role("button", name="Delete for good").click()
        expect(tab.get_by_text("was imported as predictions alone")).to_be_visible()
