import pandas as pd
import pytest
from playwright.sync_api import expect

from hierviz.data.dataset import Correction
from hierviz.data.spec import DataSpec
from hierviz.runs.data import know_data
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import load_recipe
from hierviz.workspace.data.corrections import load_corrections, save_corrections
from hierviz.workspace.data.listed import save_spec
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import RunSettings
from tests.support.actions import choose
from tests.support.leaks import visits
from tests.support.pictures import write_pictures
from tests.support.runs import TREE, write_table
from tests.support.server import settle
from tests.support.slow_line import SlowLine
from tests.support.viewer import expect_film, expect_tiles, open_case


def press(page, label):
    page.get_by_role("button").get_by_text(label, exact=True).click()
    settle(page)


def test_check_correct_by_key_undo_export_and_import(server, open_page, screenshot, tmp_path):
    home, folder = Workspace.open(server.home), write_pictures(tmp_path / "pictures")
    for old, new in (("0/0-0", "2/0-0"), ("1/1-0", "3/1-0"), ("2/2-0", "1/2-0")):
        (folder / f"{old}.png").rename(folder / f"{new}.png")
    (folder / "0/copy.png").write_bytes((folder / "0/0-1.png").read_bytes())
    files = {path: path.read_bytes() for path in folder.glob("*/*")}
    save_spec(home, "pictures", spec := DataSpec(source=str(folder)))
    page = open_page(f"{server.url}/data?data=pictures&view=labels")
    screenshot(page, "labels_start")
    choose(page, "Judge images by", "Their pixels")
    press(page, "Check the labels")
    expect(page.get_by_text("3 labels more likely wrong than right, 1 set of")).to_be_visible()
    expect(page.locator(".tile img")).to_have_count(60)
    screenshot(page, "labels_suspects")
    order = [tile.get_attribute("data-case") for tile in page.locator(".tile").all()[:5]]
    assert sorted(order[:3]) == ["1/2-0.png", "2/0-0.png", "3/1-0.png"]
    dialog = open_case(page)
    expect_film(page, order[0])
    screenshot(page, "labels_case")
    for key, following in zip("uxck", order[1:], strict=True):
        page.keyboard.press(key)
        if key == "c":
            page.keyboard.type(order[2][2])
            page.keyboard.press("Enter")
        expect_film(page, following)
    page.keyboard.press("c")  # Left unanswered, it changes nothing.
    expect(dialog.get_by_label("What is right?")).to_be_focused()
    dialog.get_by_role("button", name="Back to the grid").click()
    expect(page.get_by_text("So far 1 kept, 2 relabelled, 1 excluded")).to_be_visible()
    expect(page.locator(".tile .flags .badge")).to_have_count(4)
    wanted = {
        Correction(order[0], "relabel", order[0][2], order[0][0]),
        Correction(order[1], "exclude", "", order[1][0]),
        Correction(order[2], "relabel", order[2][2], order[2][0]),
    }
    press(page, "Undo")
    assert set(load_corrections(know_data(home, spec))) == wanted
    page.reload()
    expect(page.locator(".tile .flags .badge")).to_have_count(3)
    expect(page.get_by_text("does not reflect the latest corrections")).to_be_visible()
    page.get_by_text("Near-duplicates", exact=True).click()
    expect_tiles(page, ["0/0-1.png", "0/copy.png"])
    page.get_by_text("Like no other", exact=True).click()
    expect(page.get_by_text("The most isolated samples")).to_be_visible()
    page.get_by_text("Corrections (3)").click()
    with page.expect_download() as download:
        press(page, "Download the corrections")
    download.value.save_as(tmp_path / "corrections.csv")
    for left in (2, 1, 0):
        press(page, "Undo")
        expect(page.get_by_text(f"Corrections ({left})")).to_be_visible()
    page.get_by_text("Import corrections").click()
    page.locator("input[type=file]").set_input_files(tmp_path / "corrections.csv")
    expect(page.get_by_text("Using the upload")).to_be_visible()
    press(page, "Import")
    expect(page.get_by_text("Imported corrections.csv: 2 relabelled, 1 excluded")).to_be_visible()
    screenshot(page, "labels_corrections")
    assert set(load_corrections(know_data(home, spec))) == wanted
    assert {path: path.read_bytes() for path in folder.glob("*/*")} == files


def test_label_wrong_on_a_run_corrects_its_data(server, open_page, screenshot, tmp_path):
    table = pd.read_csv(path := write_table(tmp_path))
    table.assign(size=table["size"] + table.index % 5).to_csv(path, index=False)  # For mistakes.
    home, spec = Workspace.open(server.home), DataSpec(source=str(path))
    settings = RunSettings(data=spec, recipe=load_recipe("mlp"), options=TrainingOptions("prior"))
    run = execute_run(home, create_run(home, settings, tree=TREE))
    page = open_page(f"{server.url}/errors?run={run.id}&view=worst", dark=True)
    dialog = open_case(page)
    case = dialog.locator("h2").inner_text()
    own = int(case.removeprefix("case-")) % 4
    page.keyboard.press("1")
    page.keyboard.type(right := str(own ^ 1))
    page.keyboard.press("Enter")
    expect(dialog.locator(".status")).to_contain_text(f"New runs on tiny will take it as '{right}'")
    assert load_corrections(know_data(home, spec)) == [Correction(case, "relabel", right, str(own))]
    page.keyboard.press("Escape")
    screenshot(page, "labels_from_errors")
    page.get_by_text("1 label marked wrong").click()
    expect(page.get_by_text("Marked on a model (1)")).to_be_visible()
    expect(page.locator(".tile .flags")).to_have_text("Use suggestion")
    expect(open_case(page, case)).to_contain_text("Line in the file")
    screenshot(page, "labels_row")


@pytest.mark.parametrize("returns", [False, True])
def test_corrections_reach_their_own_rows_though_an_address_is_loaded_at_once(
    server, open_page, tmp_path, returns
):
    rows = visits(20)[0]
    rows.to_csv(path := tmp_path / "visits.csv", index=False)
    home, name = Workspace.open(server.home), f"visits-{returns}"
    save_spec(home, name, spec := DataSpec(source=str(path), target="label"))
    known = know_data(home, spec)
    listed = zip("12345", rows["label"], strict=False)
    save_corrections(known, {case: Correction(case, "keep", "", was) for case, was in listed})
    address = f"{server.url}/data?data={name}&view=labels&labels=corrections"
    page = open_page(address)
    page.on("dialog", lambda asked: asked.accept())
    line = SlowLine(page)
    open_case(page, "1")
    settle(page)
    line.hold()
    for key in ("x", "x", "x", "x", "Escape"):
        page.keyboard.press(key)
    line.await_run()
    page.goto("about:blank")
    line.held = None
    rows[::-1].to_csv(path, index=False)  # The ids are row numbers, so each is now another's.
    page.goto(address if returns else f"{server.url}/learn")
    page.wait_for_function("Object.values(sessionStorage).every(kept => !kept.includes('change'))")
    made = {each.id: each.action for each in load_corrections(know_data(home, spec))}
    assert made == {"56": "keep"} | dict.fromkeys(["57", "58", "59", "60"], "exclude")
