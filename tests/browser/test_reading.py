"""A shared server, with a real OpenID Connect provider on loopback."""

import re

import pytest
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect
from sklearn.metrics import cohen_kappa_score
from websockets.exceptions import InvalidStatus

from hierviz.ui.router import PAGES
from hierviz.workspace.models.examples import OFFERED_MARKER
from hierviz.workspace.reviews.marks import load_reviews
from hierviz.workspace.reviews.reading_lists import (
    Reader,
    ReadingList,
    all_reading_lists,
    save_list,
)
from tests.support.actions import choose, type_in
from tests.support.chest_predictions import chest_table, import_table
from tests.support.images import write_image
from tests.support.protocol_client import new_browser
from tests.support.server import app_server, free_port, settle
from tests.support.sign_in import FIRST, OWNER, SECOND, sign_in_text

OUTSIDER = "outsider@example.org"
KEYS = {FIRST: "114444", SECOND: "144414"}
"""What each reader presses on six cases: 1 is "label wrong", and 4 "label right"."""


@pytest.fixture
def provider():
    people = [OWNER, FIRST, SECOND, OUTSIDER]
    users = [User(sub=email, claims={"email": email, "email_verified": True}) for email in people]
    users.append(User(sub="unverified", claims={"email": OWNER, "email_verified": False}))
    with run_server_in_thread(user_claims=users) as running:
        yield f"http://127.0.0.1:{running.server_port}"


@pytest.fixture
def sign_in(browser):
    """Sign in from a new profile. `page.received` is all that its WebSockets have been sent."""
    contexts = []

    def signed_in(url, user):
        contexts.append(browser.new_context(viewport={"width": 1280, "height": 900}))
        contexts[-1].set_default_timeout(90_000)
        # The provider's page links to a style sheet elsewhere.
        contexts[-1].route(re.compile(r"^https://"), lambda route: route.abort())
        page = contexts[-1].new_page()
        page.received = bytearray()
        page.on("websocket", lambda s: s.on("framereceived", lambda f: page.received.extend(f)))
        assert page.goto(url).status == 401
        page.get_by_role("link", name="Sign in").click()
        page.get_by_role("button", name=user, exact=True).first.click()
        page.wait_for_url(f"{url}/**")
        return page

    yield signed_in
    for context in contexts:
        context.close()


def visit(page, url):
    page.goto(url)
    settle(page)
    expect(page.get_by_test_id("stException")).to_have_count(0)


def press(page, name):
    page.get_by_role("button", name=name).click()


def make_list(owner, url, screenshot):
    visit(owner, f"{url}/reading")
    type_in(owner, "How many", 6)
    owner.get_by_label("Name of the list").fill("Six films")
    for reader in KEYS:
        choose(owner, "Readers", reader)
        owner.keyboard.press("Escape")
    screenshot(owner, "reading-new-list")
    press(owner, "Make the list")
    press(owner, "See their progress")
    expect(owner.get_by_text("still blind")).to_be_visible()


def read_together(readers):
    for page in readers.values():
        press(page, "Open the viewer")
    for place in range(6):
        for reader, page in readers.items():
            expect(page.locator(".viewer .position")).to_have_text(f"{place + 1} of 6")
            expect(page.locator(".viewer .marks button").first).to_be_enabled()
            page.keyboard.press(KEYS[reader][place])
            page.get_by_label("Note", exact=True).fill(f"note of {reader}")
            page.keyboard.press("Enter")
            expect(page.locator("dialog .status")).to_contain_text("Saved.")
            page.keyboard.press("ArrowRight")


def check_strangers(url, image, sign_in, browser):
    anonymous = browser.new_context()
    refused = {anonymous: 401}
    for user in (OUTSIDER, "unverified"):
        page = sign_in(url, user)
        expect(page.get_by_text("may not enter")).to_be_visible()
        refused[page.context] = 403
    for context, status in refused.items():
        for address in (url, f"{url}/reading", f"{url}/errors", image, f"{url}/_stcore/metrics"):
            assert context.request.get(address).status == status
        assert context.request.put(f"{url}/_stcore/upload_file/a/b").status == status
    anonymous.close()
    with pytest.raises(InvalidStatus, match="403"):
        new_browser(url)


def check_reader(page, url, run, others):
    assert page.get_by_test_id("stTopNavLink").all_inner_texts() in ([], ["groups\nReading"])
    for name in PAGES.keys() - {"reading", "start"}:
        visit(page, f"{url}/{name}?run={run}")
        expect(page.get_by_text("This page is for the server's owners")).to_be_visible()
    visit(page, f"{url}/reading?reading={others.id}")
    expect(page.get_by_text("is not one of yours")).to_be_visible()
    visit(page, f"{url}/reading?view=agreement")
    expect(page.get_by_text("6 of 6 marked").first).to_be_visible()
    expect(page.get_by_role("button", name="Download")).to_have_count(0)


def test_two_readers_work_one_blind_list(
    workspace, provider, sign_in, browser, screenshot, tmp_path
):
    (workspace.root / OFFERED_MARKER).touch()
    table = chest_table()
    table["path"] = [tmp_path / "films" / f"{case}.png" for case in table["id"]]
    for path in table["path"]:
        write_image(path, (96, 96))
    run, port, people = import_table(workspace, table), free_port(), tmp_path / "sign-in.toml"
    url, flags = f"http://127.0.0.1:{port}", ("--sign-in", str(people))
    people.write_text(sign_in_text(url, provider), "utf-8")

    with app_server(workspace.root, *flags, port=port):
        owner = sign_in(url, OWNER)
        make_list(owner, url, screenshot)
        readers = {reader: sign_in(url, reader) for reader in KEYS}
        first, second = readers.values()
        fetched = []
        first.on("request", lambda sent: fetched.append(sent.url))
        read_together(readers)
        screenshot(second, "reading-case")
        image = [address for address in fetched if "/media/" in address][-1]
        assert first.request.get(image).status == 200
        check_strangers(url, image, sign_in, browser)
        for page in (owner, first, second):
            page.goto("about:blank")

    [made] = all_reading_lists(workspace)
    marks = [load_reviews(workspace, run, Reader(reader)) for reader in KEYS]
    assert [sorted(each) for each in marks] == [sorted(made.cases)] * 2
    outside = next(case for case in table["id"][::-1] if case not in made.cases)
    others = ReadingList(run, "Another", (outside,), (Reader(FIRST),))
    save_list(workspace, others)

    with app_server(workspace.root, *flags, port=port):
        visit(second, url)
        screenshot(second, "reading-reader")
        check_reader(second, url, run, others)
        visit(owner, f"{url}/errors?run={run}&view=worst")
        visit(owner, f"{url}/reading?view=agreement&reading={made.id}")
        expect(owner.get_by_text("6 of 6 read")).to_have_count(2)
        assert f"note of {SECOND}".encode() in second.received
        assert b"note of" not in owner.received
        for secret in (FIRST, str(tmp_path), outside):
            assert secret.encode() not in second.received
        visit(second, f"{url}/reading?list={made.id}&case={outside}")
        expect(second.locator(".viewer dialog")).to_be_hidden()

        press(owner, "End the blind reading")
        press(owner, "Show the marks")
        expected = cohen_kappa_score(*map(list, KEYS.values()))
        expect(owner.get_by_text(f"Cohen's kappa is {expected:.2f} (")).to_be_visible()
        press(owner, "Open the viewer")
        expect(owner.locator(".viewer dialog")).to_contain_text("note of first")
        owner.keyboard.press("1")
        owner.keyboard.type("Edema\n")
        expect(owner.locator("dialog .status")).to_contain_text("Saved.")
        screenshot(owner, "reading-verdict")
        owner.keyboard.press("Escape")
        expect(owner.get_by_text("Final verdicts: 1 of the 3 cases")).to_be_visible()
        expect(owner.get_by_text("1 label corrected")).to_be_visible()
        owner.set_viewport_size({"width": 1280, "height": 1400})
        screenshot(owner, "reading-agreement")

        visit(first, url)
        press(first, "Sign out")
        first.wait_for_url(f"{provider}/**")
        assert first.request.get(url).status == 401
        people.write_text(sign_in_text(url, provider).replace(SECOND, OUTSIDER), "utf-8")
        assert second.request.get(url).status == 403
        people.unlink()
        assert owner.request.get(url).status == 403
