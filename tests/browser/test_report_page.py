from playwright.sync_api import expect

from hierviz.predictions.files.classes import PredictionFile
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.reviews.documents import load_document, save_text
from tests.support.actions import choose, type_in
from tests.support.finding_scores import simulated_study
from tests.support.pdf import sheets_of
from tests.support.server import settle


def test_a_report_is_written_on_the_page_and_downloads_as_pdf(server, open_page, screenshot):
    home = Workspace.open(server.home)
    run = save_import(home, "Triage", PredictionFile.of_findings(simulated_study(0, 400))).id
    page = open_page(f"{server.url}/errors?run={run}&view=report", height=1300)

    # The second box is typed in while the first is being saved.
    page.get_by_label("Title", exact=True).fill("A *first* look")
    page.keyboard.press("Tab")
    page.keyboard.type("The first author\nThe second", delay=30)
    type_in(page, "At least (%)", 20)
    choose(page, "Overall, and in each", "sex")
    page.get_by_role("button", name="Add the criterion").dblclick()
    sentence = "Finding 1 sensitivity at least 20% at 90% specificity, overall and in each sex"
    expect(page.get_by_text(sentence)).to_have_count(1)

    page.reload()
    expect(page.get_by_text(sentence)).to_be_visible()
    expect(page.get_by_label("Authors")).to_have_value("The first author\nThe second")
    type_in(page, "What to call model 1", "Version 2")
    settle(page)
    save_text(home, run, "conclusion", "From another tab")
    page.get_by_label("Conclusion").fill("Fit for a trial.")
    page.get_by_role("button", name="Make the PDF").click()
    with page.expect_download(timeout=180_000) as download:
        page.get_by_role("button", name="Download the report").click(timeout=180_000)
    expect(page.get_by_text("had meanwhile saved: From another tab")).to_be_visible()
    screenshot(page, "errors-report")
    first, *_, last = sheets_of(download.value.path())
    assert "A *first* look" in first
    assert "Model Version 2" in first
    assert "1 met, 0 not met" in first
    assert "Fit for a trial." in last
    assert "The first author The second" in last

    page.get_by_role("button", name="Withdraw").click()
    page.get_by_role("button", name="Withdraw it").click()
    expect(page.get_by_text(sentence)).to_have_count(0)
    assert load_document(home, run).withdrawn == 1
