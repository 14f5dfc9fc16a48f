"""Signing in and out, with the real server and an OpenID Connect provider on loopback."""

import os
import re
import shutil
import time
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx
import pytest
from oidc_provider_mock import User, run_server_in_thread
from playwright.sync_api import expect
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.exceptions import ConnectionClosed, InvalidStatus
from websockets.sync.client import connect

from hierviz.workspace.models.examples import OFFERED_MARKER
from hierviz.workspace.reviews.marks import load_reviews
from hierviz.workspace.reviews.reading_lists import Reader, ReadingList, save_list
from tests.support.chest_predictions import chest_table, import_table
from tests.support.images import write_image
from tests.support.protocol_client import visit
from tests.support.server import app_server, chromium, free_port, settle
from tests.support.sign_in import FIRST, OWNER, SECOND, sign_in_text, tls_proxy

pytestmark = pytest.mark.filterwarnings("ignore:get_jwt_config")  # The provider's own.

DAY = 24 * 3600
CLAIMS = {
    **{email: {"email": email, "email_verified": True} for email in (OWNER, FIRST, SECOND)},
    "entra": {"email": FIRST, "xms_edov": True},
    "entra, as text": {"email": FIRST, "xms_edov": "1"},
    "entra, unverified": {"email": FIRST, "xms_edov": False},
    "okta": {"email": FIRST},
    "okta, unlisted": {"email": "outsider@example.org"},
    "unverified": {"email": FIRST, "email_verified": False},
    "expired token": {"email": FIRST, "email_verified": True, "exp": 1},
    # So many that Streamlit splits its cookie.
    "in groups": {"email": FIRST, "xms_edov": True, "groups": os.urandom(2500).hex()},
}


@pytest.fixture(scope="module")
def provider():
    users = [User(sub=name, claims=claims) for name, claims in CLAIMS.items()]
    with run_server_in_thread(user_claims=users) as running:
        yield f"http://127.0.0.1:{running.server_port}"


@contextmanager
def shared_server(home, provider, port, url=None):
    url, people = url or f"http://127.0.0.1:{port}", home.with_name("sign-in.toml")
    people.write_text(sign_in_text(url, provider), "utf-8")
    home.mkdir(exist_ok=True)
    (home / OFFERED_MARKER).touch()
    with app_server(home, "--sign-in", str(people), port=port):
        yield SimpleNamespace(url=url, home=home, people=people)


@pytest.fixture(scope="module")
def shared(provider, tmp_path_factory):
    with shared_server(tmp_path_factory.mktemp("shared") / "home", provider, free_port()) as server:
        yield server


def fetch(url, cookies):
    return httpx.get(url, headers={"Cookie": cookies}, trust_env=False, timeout=90)


def sign_in(url, user, cookies=""):
    """Go through the provider's form, from a browser with these cookies. Returns its new ones."""
    held = dict(each.split("=", 1) for each in cookies.split("; ") if each)
    with httpx.Client(trust_env=False, timeout=90, follow_redirects=True) as browser:
        for name, value in held.items():
            browser.cookies.set(name, value, "127.0.0.1")
        form = browser.get(f"{url}/sign-in")
        browser.post(form.url, data={"sub": user})
        return "; ".join(f"{name}={value}" for name, value in browser.cookies.items())


def open_tab(url, cookies):
    return connect(
        f"{url.replace('http', 'ws')}/_stcore/stream", origin=url, proxy=None, open_timeout=90,
        subprotocols=["streamlit"], additional_headers={"Cookie": cookies},
    )  # fmt: skip


def assert_sent_away(tab):
    assert ForwardMsg.FromString(tab.recv(timeout=90)).auth_redirect.url == "/"
    with pytest.raises(ConnectionClosed):
        visit(tab, "reading")


def assert_shut_out(url, cookies):
    for path in ("/", "/reading", "/media/a.png", "/_stcore/upload_file/a/b"):
        assert fetch(url + path, cookies).status_code == 401
    with pytest.raises(InvalidStatus, match="403"):
        open_tab(url, cookies)


@pytest.mark.parametrize(
    ("user", "status", "said"),
    [
        ("entra", 200, ""),
        ("entra, as text", 200, ""),
        ("in groups", 200, ""),
        ("entra, unverified", 403, "has not verified"),
        ("okta", 403, "trusted_issuer"),
        ("expired token", 401, "Sign in"),
    ],
)
def test_the_provider_must_vouch_for_the_address(shared, user, status, said):
    answer = fetch(shared.url, sign_in(shared.url, user))
    assert (answer.status_code, said in answer.text) == (status, True)


def test_a_trusted_issuer_vouches_only_where_it_says_nothing(shared, provider):
    users = ("okta", "okta, unlisted", "unverified", "entra, unverified")
    cookies, usual = [sign_in(shared.url, user) for user in users], shared.people.read_text("utf-8")
    assert f"trusted_issuer = &quot;{provider}&quot;" in fetch(shared.url, cookies[0]).text
    try:
        for issuer, first in ((provider, 200), (f"{provider}/another", 403)):
            shared.people.write_text(f'trusted_issuer = "{issuer}"\n{usual}', "utf-8")
            statuses = [fetch(shared.url, each).status_code for each in cookies]
            assert statuses == [first, 403, 403, 403]
    finally:
        shared.people.write_text(usual, "utf-8")


def test_a_sign_in_expires_after_30_days_in_open_tabs_too(shared):
    before = set(shared.home.glob("signed-in/*"))
    cookies = sign_in(shared.url, FIRST)
    [kept] = set(shared.home.glob("signed-in/*")) - before
    os.utime(kept, (0, time.time() - 29.9 * DAY))
    assert fetch(shared.url, cookies).status_code == 200
    with open_tab(shared.url, cookies) as tab:
        os.utime(kept, (0, time.time() - 30.1 * DAY))
        assert_sent_away(tab)
    assert_shut_out(shared.url, cookies)
    assert fetch(shared.url, sign_in(shared.url, FIRST, cookies)).status_code == 200


def test_signing_in_as_another_ends_the_browsers_earlier_sign_in(shared):
    earlier = sign_in(shared.url, OWNER)
    with open_tab(shared.url, earlier) as tab:
        later = sign_in(shared.url, FIRST, earlier)
        assert_sent_away(tab)
    assert_shut_out(shared.url, earlier)
    assert fetch(shared.url, later).status_code == 200


@pytest.mark.parametrize("user", [FIRST, "in groups"])
def test_signing_out_ends_that_sign_in_and_no_other(shared, user):
    leaving, elsewhere = sign_in(shared.url, user), sign_in(shared.url, user)
    assert ("_streamlit_user_1=" in leaving) == (user == "in groups")
    with open_tab(shared.url, leaving) as tab:
        fetch(f"{shared.url}/auth/logout", leaving)
        assert_sent_away(tab)
    assert_shut_out(shared.url, leaving)
    assert fetch(shared.url, elsewhere).status_code == 200


def test_a_sign_in_that_cannot_be_recorded_says_so_and_admits_nobody(shared):
    (folder := shared.home / "signed-in").mkdir(exist_ok=True)
    kept = folder.rename(shared.home / "kept")
    folder.touch()
    try:
        with httpx.Client(trust_env=False, timeout=90, follow_redirects=True) as browser:
            answer = browser.post(browser.get(f"{shared.url}/sign-in").url, data={"sub": OWNER})
            assert (answer.status_code, "cannot record" in answer.text) == (503, True)
            assert browser.get(shared.url).status_code == 401
    finally:
        folder.unlink()
        kept.rename(folder)


def choose_account(page, url, user):
    assert page.goto(url).status == 401
    page.get_by_role("link", name="Sign in").click()
    page.get_by_role("button", name=user, exact=True).first.click()
    page.wait_for_url(f"{url}/**")


def cookies_of(context, url):
    return "; ".join(f"{each['name']}={each['value']}" for each in context.cookies(url))


def test_behind_tls_signing_out_stops_other_tabs_and_outlasts_a_restart(
    workspace, provider, screenshot, tmp_path
):
    table = chest_table()
    table["path"] = [tmp_path / "films" / f"{case}.png" for case in table["id"]]
    for path in table["path"]:
        write_image(path, (96, 96))
    run, port, readers = import_table(workspace, table), free_port(), (OWNER, SECOND)
    cases = tuple(table["id"][:3])
    save_list(workspace, ReadingList(run, "Three", cases, tuple(map(Reader, readers)), blind=False))
    direct, flags = f"http://127.0.0.1:{port}", ["--host-resolver-rules=MAP app.test 127.0.0.1"]

    with (
        tls_proxy(port, tmp_path) as outer,
        chromium(shutil.which("chromium-headless-shell"), [*flags, "--no-proxy-server"]) as browser,
        closing(browser.new_context(ignore_https_errors=True)) as context,
    ):
        url, fetched = f"https://app.test:{outer}", []
        context.set_default_timeout(90_000)
        # The provider's page links to a style sheet elsewhere.
        context.route(re.compile(r"^https://(?!app\.test)"), lambda route: route.abort())
        with shared_server(workspace.root, provider, port, url):
            marking, leaving = context.new_page(), context.new_page()
            choose_account(leaving, url, OWNER)
            assert all(e["secure"] for e in context.cookies(url) if "_user" in e["name"])
            marking.on("request", lambda sent: fetched.append(sent.url))
            marking.goto(f"{url}/reading")
            marking.get_by_role("button", name="Open the viewer").click()
            expect(marking.locator(".viewer .marks button").first).to_be_enabled()
            marking.keyboard.press("4")
            expect(marking.locator("dialog .status")).to_contain_text("Saved.")
            marking.keyboard.press("ArrowRight")
            expect(marking.locator(".viewer .position")).to_have_text("2 of 3")
            leaving.goto(f"{url}/reading?view=agreement")
            settle(leaving)
            with leaving.expect_download() as download:
                leaving.get_by_role("button", name="Download").first.click()
            image = [address for address in fetched if "/media/" in address][-1]
            private = [each.replace(url, direct) for each in (image, download.value.url)]
            old = cookies_of(context, url)
            assert [fetch(each, old).status_code for each in private] == [200, 200]

            leaving.get_by_role("button", name="Sign out").click()
            leaving.wait_for_url(f"{provider}/**")
            marking.keyboard.press("1")
            expect(marking.get_by_role("link", name="Sign in")).to_be_visible()
            assert leaving.url.startswith(provider)
            assert [fetch(each, old).status_code for each in private] == [401, 401]
            choose_account(marking, url, SECOND)
            marking.get_by_role("button", name="Open the viewer").click()
            settle(marking)
            screenshot(marking, "sign-in-next-reader")
            new = cookies_of(context, url)
            marking.close()
        with shared_server(workspace.root, provider, port, url):
            assert_shut_out(direct, old)
            assert fetch(direct, new).status_code == 200
    marked = [list(load_reviews(workspace, run, Reader(reader))) for reader in readers]
    assert marked == [[cases[0]], []]
