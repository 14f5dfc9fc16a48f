"""A test that is renamed or moved must take its line in marks.toml with it."""

import tomllib
from pathlib import Path

TESTS = Path(__file__).parent


def exists(listed):
    file, _, test = listed.partition("[")[0].partition("::")
    path = TESTS / file
    return path.exists() and (not test or f"def {test}(" in path.read_text(encoding="utf-8"))


def test_every_listed_test_exists():
    marks = tomllib.loads((TESTS / "marks.toml").read_text(encoding="utf-8"))
    assert [listed for names in marks.values() for listed in names if not exists(listed)] == []
