"""From a list of names to a sorted folder, and one more class, with no labelled photo."""

from playwright.sync_api import expect

from hierviz.networks.backbones.catalog import READING_BACKBONE
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.examples import OFFERED_MARKER
from hierviz.workspace.models.runs import list_runs
from tests.support.actions import open_section, type_in
from tests.support.backbones import in_hub_cache, tiny_dual
from tests.support.names import coloured_photos
from tests.support.server import app_server, settle


def test_a_list_of_names_sorts_a_folder_and_takes_another_class(
    open_page, screenshot, tmp_path, monkeypatch
):
    tiny_dual(in_hub_cache(tmp_path / "hub", READING_BACKBONE))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    photos, home = coloured_photos(tmp_path / "photos", each=1), tmp_path / "home"
    (Workspace.open(home).root / OFFERED_MARKER).touch()
    with app_server(home) as server:
        page = open_page(f"{server.url}/train")
        page.get_by_role("link", name="Start from a list of names").click()
        names = page.get_by_label("The classes, one on each line", exact=True)
        names.fill("red\ngreen\n*blue*")
        names.blur()
        page.get_by_role("button", name="Make the model").click()
        expect(page.get_by_text("It sorts what you give it into")).to_be_visible()
        expect(page.get_by_text("'red', 'green', '*blue*'")).to_be_visible()
        type_in(page, "Photos, or a folder, zip, .npz or table of them", photos / "train")
        expect(page.locator("[class*=st-key-answer_]")).to_have_count(6)
        expect(page.get_by_text("This model is unmeasured")).to_be_visible()

        open_section(page, "Add a class by its name")
        page.get_by_label("The new class", exact=True).fill("pink")
        screenshot(page, "predict_by_names")
        page.get_by_role("button", name="Add the class").click()
        expect(page.get_by_text("+ pink").first).to_be_visible()
        expect(page.get_by_text("is being made")).to_have_count(0)
        settle(page)
        expect(page.locator("[class*=st-key-answer_]")).to_have_count(6)
        added, first = list_runs(Workspace.open(home))
        assert (added.status, added.tree.classes) == ("done", (*first.tree.classes, "pink"))
