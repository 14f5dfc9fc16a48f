"""`hierviz app --sign-in`: who may enter, which provider vouches for them, and who is signed in."""

import hashlib
import json
import re
import tempfile
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from hierviz.errors import InputError, listing
from hierviz.files.text import read_toml
from hierviz.workspace.home import Workspace

CALLBACK = "/oauth2callback"
_ROLES = ("owners", "readers")
_PROVIDER_KEYS = (
    "redirect_uri", "cookie_secret", "client_id", "client_secret", "server_metadata_url",
)  # fmt: skip
_ADDRESS = re.compile(r"[\w.!#$%&'+/=?^`{|}~-]+@[\w.-]+", re.ASCII)
_SHORTEST_SECRET = 32
_TRUSTED = "trusted_issuer"
VERIFYING_CLAIMS = ("email_verified", "xms_edov")  # The standard's, and Microsoft Entra's.
_SIGN_IN_SECONDS = 30 * 24 * 3600


@dataclass(frozen=True)
class Person:
    email: str
    is_owner: bool


@dataclass(frozen=True)
class SignIn:
    people: Mapping[str, Person]
    """By e-mail address, in lower case."""
    provider: dict[str, Any]
    """Streamlit's `[auth]` settings."""
    trusted_issuer: str | None = None
    """The provider whose addresses count as verified when it does not say whether they are."""

    @property
    def address(self) -> str:
        """Where browsers reach the app."""
        return str(self.provider["redirect_uri"]).removesuffix(CALLBACK)

    def admit(self, claims: Mapping[str, Any]) -> Person | None:
        """Who signed in, if the provider has verified their address and it is on the list."""
        email = claims.get("email")
        is_verified = claims.get("is_logged_in") and self.is_verified(claims)
        # Some other letters turn into ASCII ones in lower case.
        if is_verified and isinstance(email, str) and email.isascii():
            return self.people.get(email.lower())
        return None

    def is_verified(self, claims: Mapping[str, Any]) -> bool:
        if stated := [claims[name] for name in VERIFYING_CLAIMS if name in claims]:
            return all(str(each).lower() in ("true", "1") for each in stated)
        return self.trusted_issuer is not None and claims.get("iss") == self.trusted_issuer


class Sessions:
    """The sign-ins that still hold, as an empty file each. A cookie alone admits nobody.

    A sign-in is known by its claims, among which are its time and a random nonce.
    """

    def __init__(self, workspace: Workspace) -> None:
        if workspace.is_read_only:  # They then end with the server.
            self._scratch = tempfile.TemporaryDirectory(prefix="hierviz-")
            workspace = Workspace(Path(self._scratch.name))
        self._workspace = workspace

    def begin(self, claims: Mapping[str, Any]) -> None:
        for path in self._workspace.folder("signed-in").iterdir():
            if not _is_recent(path):
                path.unlink(missing_ok=True)
        self._path(claims).touch()

    def end(self, claims: Mapping[str, Any]) -> None:
        self._path(claims).unlink(missing_ok=True)

    def holds(self, claims: Mapping[str, Any]) -> bool:
        return _is_recent(self._path(claims))

    def _path(self, claims: Mapping[str, Any]) -> Path:
        name = hashlib.sha256(json.dumps(claims, sort_keys=True).encode()).hexdigest()
        return self._workspace.root / "signed-in" / name


def _is_recent(path: Path) -> bool:
    with suppress(OSError):
        return time.time() - path.stat().st_mtime < _SIGN_IN_SECONDS
    return False


def read_sign_in(path: Path) -> SignIn:
    record = read_toml(path)
    try:
        if unknown := set(record) - {*_ROLES, _TRUSTED, "auth"}:
            known = f"owners, readers, {_TRUSTED} and [auth]"
            raise _Wrong(f"has {listing(sorted(unknown))}; it takes {known}")
        provider, issuer = _provider(record.get("auth")), record.get(_TRUSTED)
        if issuer is not None and not re.fullmatch(r"https?://[^\s*{}]+", str(issuer)):
            raise _Wrong(f'needs one address as its {_TRUSTED}, such as "https://example.okta.com"')
        return SignIn(_people(record), provider, issuer)
    except _Wrong as error:
        problem = str(error)
    raise InputError(f"The sign-in file {path} {problem}. See docs/sharing.md for an example.")


class _Wrong(Exception):
    """Ends the sentence "The sign-in file ..."."""


def _people(record: Mapping[str, Any]) -> dict[str, Person]:
    people: dict[str, Person] = {}
    for role in _ROLES:
        if not isinstance(listed := record.get(role, []), list):
            raise _Wrong(f'needs {role} as a list, such as {role} = ["name@example.org"]')
        for entry in listed:
            if not _ADDRESS.fullmatch(email := str(entry).strip()):
                raise _Wrong(f"has '{entry}' among its {role}, which is not one e-mail address")
            person = Person(email.lower(), is_owner=role == "owners")
            if people.setdefault(person.email, person) != person:
                raise _Wrong(f"has '{email}' as both owner and reader; an owner can read too")
    if not any(person.is_owner for person in people.values()):
        raise _Wrong('names no owner; begin it with owners = ["name@example.org"]')
    return people


def _provider(section: object) -> dict[str, Any]:
    given = section if isinstance(section, dict) else {}
    if misplaced := [key for key in (*_ROLES, _TRUSTED) if key in given]:
        raise _Wrong(f"has {listing(misplaced)} below [auth]; move that above it")
    if missing := [k for k in _PROVIDER_KEYS if not (given.get(k) and isinstance(given[k], str))]:
        raise _Wrong(f"lacks {listing(missing)} under [auth]")
    redirect = urlsplit(given["redirect_uri"])
    if redirect.scheme not in ("http", "https") or not redirect.netloc or redirect.path != CALLBACK:
        raise _Wrong(f"needs a redirect_uri such as https://hierviz.example.org{CALLBACK}")
    if len(given["cookie_secret"]) < _SHORTEST_SECRET:
        raise _Wrong(f"needs a random cookie_secret of at least {_SHORTEST_SECRET} characters")
    return given
