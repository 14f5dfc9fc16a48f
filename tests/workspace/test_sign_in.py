import os

import pytest

from hierviz.workspace.sign_in import Person, Sessions, read_sign_in
from tests.support.sign_in import FIRST, OWNER, sign_in_text


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.setattr("hierviz.ui.server.serve", lambda **_: pytest.fail("The server started."))
    (tmp_path / "sign-in.toml").write_text(sign_in_text(), "utf-8-sig", newline="\r\n")
    return tmp_path / "sign-in.toml"


def test_only_a_verified_address_on_the_list_is_admitted(path):
    settings, verified = read_sign_in(path), {"is_logged_in": True, "email_verified": True}
    assert settings.admit(verified | {"email": OWNER.upper()}) == Person(OWNER, is_owner=True)
    assert settings.admit(verified | {"email": FIRST}) == Person(FIRST, is_owner=False)
    for claims in (
        verified,
        verified | {"email": "other@example.org"},
        verified | {"email": OWNER, "email_verified": "false"},
        {"is_logged_in": True, "email": OWNER},
        {"email_verified": True, "email": OWNER},
    ):
        assert settings.admit(claims) is None


def test_a_read_only_workspace_keeps_sign_ins_only_while_its_server_runs(workspace, monkeypatch):
    earlier, later = {"nonce": "a"}, {"nonce": "b"}
    Sessions(workspace).begin(earlier)
    # A stand-in, since permissions do not bind the root user.
    monkeypatch.setattr(os, "access", lambda path, mode, **_: path != workspace.root)
    sessions = Sessions(workspace)
    sessions.begin(later)
    assert (sessions.holds(earlier), sessions.holds(later)) == (False, True)
    assert not Sessions(workspace).holds(later)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("owners =", "owners", "not valid TOML"),
        ("readers", "reader", "it takes owners, readers"),
        (f'["{OWNER}"]', "[]", "names no owner"),
        (f'["{OWNER}"]', f'"{OWNER}"', "as a list"),
        (FIRST, "*@example.org", "not one e-mail address"),
        (FIRST, OWNER, "both owner and reader"),
        ("client_id", "client", "lacks 'client_id'"),
        ("client_id", "readers = []\nclient_id", "move that above"),
        ("/oauth2callback", "/", "needs a redirect_uri"),
        ("client_id", 'trusted_issuer = "https://a.example.org"\nclient_id', "move that above"),
        ("readers", "trusted_issuer = true\nreaders", "one address as its trusted_issuer"),
        ("readers", 'trusted_issuer = ["https://a"]\nreaders', "one address as its trusted_issuer"),
        ("x" * 32, "short", "cookie_secret"),
    ],
)
def test_a_wrong_file_stops_the_server_with_its_cause(path, hierviz_command, old, new, message):
    path.write_text(sign_in_text().replace(old, new), "utf-8")
    assert message in refusal(hierviz_command, path)


def test_a_missing_file_or_extra_and_a_classroom_are_refused(path, hierviz_command, monkeypatch):
    assert "Cannot read" in refusal(hierviz_command, path.with_name("none.toml"))
    assert "classroom" in refusal(hierviz_command, path, "--classroom")
    monkeypatch.setattr("hierviz.cli.app.find_spec", lambda name: None)
    assert 'In the clone, run: pip install -e ".[sign-in]"' in refusal(hierviz_command, path)


def refusal(hierviz_command, path, *flags):
    outcome = hierviz_command("app", "--sign-in", path, *flags)
    assert outcome.status == 2
    return outcome.stderr
