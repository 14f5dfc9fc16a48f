"""Remake the guide's pictures, from the sample, the invented chest model and the lesson."""

import io
import tempfile
from pathlib import Path

from PIL import Image

from hierviz.workspace.home import Workspace
from hierviz.workspace.models.examples import example_import
from tests.support.server import app_server, chromium, settle

FOLDER = Path(__file__).resolve().parents[1] / "docs" / "images"
WINDOW = {"width": 1280, "height": 760}
COLOURS = 192


def shoot(page, name: str) -> None:
    page.mouse.move(0, 0)
    settle(page)
    picture = Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB")
    few = picture.quantize(COLOURS, Image.Quantize.MAXCOVERAGE, kmeans=3, dither=Image.Dither.NONE)
    few.save(FOLDER / f"{name}.png", optimize=True)


def visit(page, url: str):
    page.goto(url)
    settle(page)
    return page


def from_the_tabs(page):
    settle(page)
    page.get_by_role("tablist").evaluate("tabs => tabs.scrollIntoView()")
    page.get_by_test_id("stMain").evaluate("main => main.scrollBy(0, -60)")
    return page


def photos(page, url: str) -> None:
    shoot(visit(page, f"{url}/hierarchy"), "photos-tree")
    visit(page, f"{url}/errors").locator(".viewer .tile img").first.wait_for()
    shoot(page, "photos-errors")
    shoot(visit(page, f"{url}/predict"), "photos-predict")


def chest(page, review: str) -> None:
    shoot(from_the_tabs(visit(page, review)), "chest-thresholds")
    shoot(visit(page, f"{review}&view=gaps"), "chest-gaps")
    visit(page, f"{review}&view=report").get_by_role("button", name="Add the criterion").click()
    page.get_by_role("button", name="Withdraw").wait_for()
    shoot(page, "chest-report")


def lesson(page, url: str) -> None:
    shoot(visit(page, f"{url}/learn"), "lesson-harm")
    visit(page, f"{url}/learn?step=yardstick")
    for _ in range(2):
        page.get_by_role("slider", name="Image").press("ArrowRight")
        settle(page)
    page.get_by_text("Reveal").click()
    page.get_by_text("only shirts carry a price tag").wait_for()
    shoot(page, "lesson-shortcut")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as home,
        app_server(Path(home)) as server,
        chromium() as browser,
    ):
        page = browser.new_page(viewport=WINDOW)
        page.set_default_timeout(120_000)
        photos(page, server.url)
        chest(page, f"{server.url}/errors?run={example_import(Workspace.open(server.home)).id}")
        lesson(page, server.url)


if __name__ == "__main__":
    main()
