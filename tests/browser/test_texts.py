from playwright.sync_api import expect

from hierviz.workspace.home import Workspace
from tests.support.sentences import WRONG_LABEL, text_run
from tests.support.server import settle


def test_a_text_is_its_cases_picture(server, open_page, screenshot, tmp_path):
    run = text_run(Workspace.open(server.home), tmp_path)
    page = open_page(f"{server.url}/errors?run={run.id}&view=worst")
    expect(page.locator(".tile .passage")).to_have_count(2)
    page.get_by_text("Filter, sort or sample").click()
    page.get_by_label("Find a word or an id").press_sequentially("PURR <b>")
    page.keyboard.press("Enter")
    expect(page.locator(".tile .passage")).to_have_text([WRONG_LABEL])
    screenshot(page, "texts-tiles")
    page.locator(".tile").click()
    expect(page.locator(".verdict .passage")).to_have_text(WRONG_LABEL)
    expect(page.locator(".neighbour .passage").first).to_contain_text("purr")
    screenshot(page, "texts-viewer")

    page.goto(f"{server.url}/saliency?run={run.id}&case=4&target=predicted")
    expect(page.locator(".words span")).to_have_text(WRONG_LABEL.split())
    expect(page.get_by_role("combobox", name="Case")).to_have_value(f"4: {WRONG_LABEL}")
    page.get_by_text("Each word, beside random weights").click()
    expect(page.locator(".words")).to_have_count(2)
    screenshot(page, "texts-saliency")

    page.goto(f"{server.url}/predict?run={run.id}")
    expect(page.locator(".st-key-examples")).to_contain_text(run.predictions().texts[0])
    screenshot(page, "texts-examples")
    page.get_by_label("Your texts, one a line").fill(
        "the old red far bark wet\n\nchirp" + " a" * 20
    )
    page.get_by_role("button", name="Predict", exact=True).click()
    cards = page.locator("[class*=st-key-answer_]")
    expect(cards.first.locator("strong")).to_have_text("bark")
    expect(cards.last).to_contain_text("7 words that the model does not read")
    screenshot(page, "texts-predict")
    page.reload()
    settle(page)
    expect(cards).to_have_count(2)
