import re

import pandas as pd
from playwright.sync_api import expect

from hierviz.predictions.example import example_scores
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.examples import example_import
from tests.support.actions import type_in
from tests.support.server import settle


def test_thresholds_are_dragged_typed_and_read_and_the_views_follow(
    server, open_page, screenshot, tmp_path
):
    run, scores = example_import(Workspace.open(server.home)).id, example_scores()
    finding = scores.findings[1]
    with_it = scores.scores[scores.truth[:, 1] == 1, 1]
    page = open_page(f"{server.url}/errors?run={run}&finding={finding}", height=1300)
    box = page.get_by_role("spinbutton", name="Threshold")

    def expect_threshold(value):
        expect(box).to_have_value(f"{value:g}")
        expect(page.get_by_text(f"is missed in {(with_it < value).sum()} of")).to_be_visible()

    def under_the_handle():
        return float(re.match(r"At (\S+):", page.locator(".curve .readout").inner_text())[1])

    expect(page.get_by_text("proposes 90% specificity")).to_be_visible()
    screenshot(page, "findings_each")
    proposed, handle = under_the_handle(), page.locator(".curve .handle")
    handle.hover()
    page.mouse.down()
    page.mouse.move(handle.bounding_box()["x"] + 120, handle.bounding_box()["y"] - 40)
    page.mouse.up()
    dragged = under_the_handle()
    assert dragged < proposed
    expect_threshold(dragged)
    for _ in range(3):
        page.keyboard.press("ArrowLeft")
    stepped = under_the_handle()
    assert dragged < stepped < proposed
    expect_threshold(stepped)
    page.reload()
    expect_threshold(stepped)
    type_in(page, "Threshold", 0.3)
    expect(page.locator(".curve .readout")).to_contain_text("At 0.3:")

    (tmp_path / "vendor.csv").write_text(f"finding,threshold\n{finding},0.45\n", encoding="utf-8")
    page.get_by_role("button", name="Set all thresholds").click()
    page.get_by_text("From a table").click()
    type_in(page, "Table of thresholds", tmp_path / "vendor.csv")
    page.get_by_role("button", name="Set 1 threshold").click()
    expect_threshold(0.45)
    page.keyboard.press("Escape")
    settle(page)
    with page.expect_download() as download:
        page.get_by_role("button", name="Download these cases").click()
    misses = pd.read_csv(download.value.path())[f"score:{finding}"]
    assert (len(misses), misses.is_monotonic_increasing) == ((with_it < 0.45).sum(), True)

    page.get_by_role("tab", name="Confusions").click()
    canvas = page.locator('.matrix canvas[data-size="9"]')
    side = canvas.bounding_box()["width"]
    canvas.click(position={"x": side * 8.5 / 9, "y": side * 0.5 / 9})
    expect(page.get_by_text(re.compile(r"\d+ cases with .* missed and no false"))).to_be_visible()
    screenshot(page, "findings_confusions")
    page.get_by_role("tab", name="Why").click()
    page.get_by_text("Gaps between groups").click()
    expect(
        page.get_by_text(re.compile("Pneumothorax is found in .* where sex is female"))
    ).to_be_visible()
    screenshot(page, "findings_gaps")
