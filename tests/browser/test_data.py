import shutil

from playwright.sync_api import expect

from tests.support.actions import choose
from tests.support.chexpert_folder import write_chexpert_folder
from tests.support.images import write_class_folders
from tests.support.server import app_server, settle


def press(page, label):
    page.get_by_role("button").get_by_text(label, exact=True).click()
    settle(page)


def give_path(page, path):
    box = page.get_by_role("textbox", name="Folder or file")
    box.fill(str(path))
    box.press("Enter")
    settle(page)


def test_it_opens_on_the_sample_with_predictions_one_click_away(server, open_page, screenshot):
    page = open_page(f"{server.url}/data")
    expect(page.get_by_text("12,000 grey images in 10 classes")).to_be_visible()
    pictures = page.get_by_test_id("stImage").locator("img")
    expect(pictures).to_have_count(10)
    screenshot(page, "data")
    choose(page, "Class to show", "Sandal")
    expect(page.locator(".tile img")).to_have_count(60)
    first = page.locator(".tile").first.get_attribute("data-case")
    page.get_by_role("button", name="Next page").click()
    expect(page.locator(".tile").first).not_to_have_attribute("data-case", first)
    expect(page.locator(".tile").first).to_contain_text("Sandal")
    settle(page)
    page.reload()
    expect(page.get_by_text("Page 2 of 20")).to_be_visible()
    screenshot(page, "data_class")
    page.get_by_role("tab", name="Review a model's predictions").click()
    expect(page.get_by_role("textbox", name="Predictions file")).to_be_visible()
    screenshot(page, "data_predictions")


def test_chexpert_by_path_with_its_options(server, open_page, screenshot, tmp_path):
    write_chexpert_folder(tmp_path / "chest")[0].path.write_text("damaged")
    page = open_page(f"{server.url}/data", dark=True)
    page.get_by_role("tab", name="Add your own data").click()
    screenshot(page, "data_add")
    give_path(page, tmp_path / "absent")
    expect(page.get_by_text("There is no file or folder")).to_be_visible()
    give_path(page, tmp_path / "chest")
    page.get_by_text("Frontal views only").click()
    screenshot(page, "data_chest_options")
    press(page, "Load")
    expect(page.get_by_text("35 grey images in 6 classes")).to_be_visible()
    for line in ("lateral view", "several of the findings", "levels of 2, 4, 6 groups"):
        expect(page.get_by_text(line)).to_be_visible()
    screenshot(page, "data_chest")
    page.reload()
    expect(page.get_by_text("35 grey images in 6 classes")).to_be_visible()


def test_a_table_is_uploaded_and_its_options_changed(server, open_page, screenshot, tmp_path):
    rows = [f"{n * 7 % 31}.5,{n % 5},{'XXYY'[n % 4]},{'abcd'[n % 4]}" for n in range(80)]
    (tmp_path / "frogs.csv").write_text("\n".join(["pitch,calls,family,species", *rows]))
    page = open_page(f"{server.url}/data?view=add")
    page.locator("input[type=file]").set_input_files(tmp_path / "frogs.csv")
    expect(page.get_by_text("Found a table")).to_be_visible()
    screenshot(page, "data_table_options")
    press(page, "Load")
    leak = page.get_by_text("give part of the label away")
    expect(leak).to_be_visible()
    expect(page.get_by_text("with 2 features")).to_be_visible()
    screenshot(page, "data_table")
    press(page, "Change options")
    choose(page, "Columns to keep", "family")
    page.keyboard.press("Escape")
    screenshot(page, "data_table_keep")
    press(page, "Load")
    expect(page.get_by_text("with 4 features")).to_be_visible()
    expect(leak).to_have_count(0)
    press(page, "Change options")
    page.get_by_role("button", name="Clear all").click()
    choose(page, "Role of family", "level")
    page.keyboard.press("Escape")
    press(page, "Load")
    expect(page.get_by_text("levels of 2, 4 groups")).to_be_visible()
    expect(leak).to_have_count(0)
    press(page, "Delete")
    press(page, "Delete for good")
    expect(page.get_by_text("12,000 grey images")).to_be_visible()


def test_an_uploaded_zip_keeps_its_class_names_as_text(server, open_page, tmp_path):
    names = ("![a](b.png)", "$x$ _y_")
    write_class_folders(tmp_path / "odd", names)
    page = open_page(f"{server.url}/data?view=add")
    page.locator("input[type=file]").set_input_files(
        shutil.make_archive(tmp_path / "odd", "zip", tmp_path / "odd")
    )
    expect(page.get_by_text("Found images in class folders")).to_be_visible()
    press(page, "Load")
    expect(page.get_by_test_id("stImageCaption")).to_have_text(sorted(names))


def test_a_classroom_shows_the_sample_only(open_page, tmp_path):
    with app_server(tmp_path, "--classroom") as classroom:
        page = open_page(f"{classroom.url}/data?data=cifar10")
        expect(page.get_by_test_id("stAlert").first).to_contain_text("cifar10")
        for view in ("add", "predictions"):
            page = open_page(f"{classroom.url}/data?view={view}")
            expect(page.get_by_text("12,000 grey images")).to_be_visible()
            expect(page.locator("input[type=file]")).to_have_count(0)
            expect(page.get_by_role("textbox")).to_have_count(0)
            expect(page.get_by_role("tab", name="Add your own data")).to_have_count(0)
