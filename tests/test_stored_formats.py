"""Workspaces of formats 2 and 3 open whole. Never remake a fixture."""

import zipfile
from pathlib import Path

import pytest

from hierviz.workspace.home import Workspace
from tests.support.full_workspace import SECRET, contents, fill


@pytest.mark.parametrize(
    ("version", "run", "stopped"),
    [(2, "nscl-14ccc3", "nscl-728b83"), (3, "nscl-7b84af", "nscl-19e7ab")],
)
def test_all_that_it_holds_is_read(tmp_path, version, run, stopped):
    fixture = Path(__file__).parent / "fixtures" / f"workspace-format-{version}.zip"
    with zipfile.ZipFile(fixture) as stored:
        stored.extractall(tmp_path / "stored")
    new = Workspace.open(tmp_path / "new")
    expected = contents(new, fill(new, tmp_path), tmp_path)
    found = contents(Workspace.open(tmp_path / "stored"), run, tmp_path)

    assert found["told"] == set()
    for subject in ("trees", "data", "lists", "normal", "costs", "settings", "report", "maps old"):
        assert found[subject] == expected[subject]
    assert [(mark.case, mark.mark) for mark in found["own marks"]] == [(SECRET, "harmful")]
    assert found["trials"] == [run]
    assert {f"run {run}", f"run {stopped}", "import old"} <= found.keys()
