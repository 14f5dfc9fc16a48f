"""As SQLite's tests do: fail each write of each operation in turn, and damage each file in turn."""

import errno
import os
import shutil
from contextlib import suppress
from functools import partial
from itertools import count
from pathlib import Path
from types import SimpleNamespace

import pytest

from hierviz.errors import InputError
from hierviz.runs.train.execute import execute_run
from hierviz.workspace.damage import found_damage
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.bundles import export_run
from hierviz.workspace.models.runs import delete_run, list_runs, open_run, update_state
from tests.support.faults import before_each_write, failing_from
from tests.support.full_workspace import SECRET, contents, fill, operations
from tests.support.runs import assert_same_result, queued_run

COSTS = {
    "workspace.json": [],
    "trees/*": ["trees"],
    "datasets/*": ["data"],
    "regions/*": ["regions"],
    "studies/*.json": ["studies"],
    "studies/trials/*": ["trials"],
    "reviews/cases-*": ["own marks"],
    "reviews/lists-*": ["lists"],
    "reviews/normal-*": ["normal"],
    "reviews/costs-*": ["costs"],
    "reviews/settings-*": ["settings"],
    "reviews/report-*": ["report"],
    "tags/*/*": ["tags"],
    "samples/*/*.npz": [],
    "samples/*/*.json": ["corrections"],
    "imports/*/*": ["import old"],
    "maps/*/*": ["maps old"],
    "runs/*/*": ["run {folder}", "trials"],
}
"""The most that damage to each kind of file may cost. Others' blind marks never appear."""


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    folder = tmp_path_factory.mktemp("full")
    home = Workspace.open(folder / "home")
    run_id = fill(home, folder)

    def copy(source=home.root):
        target = tmp_path_factory.mktemp("copy") / "home"
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("*.lock"))
        return Workspace(target)

    return SimpleNamespace(
        home=home, run_id=run_id, copy=copy, old=contents(home, run_id, folder),
        operations=operations(run_id, folder),
        contents=partial(contents, run_id=run_id, folder=folder),
    )  # fmt: skip


def files_in(home):
    """Without those that are simply computed again."""
    found = filter(Path.is_file, home.root.rglob("*"))
    return [
        path for path in found if {"locks", "cache"}.isdisjoint(path.relative_to(home.root).parts)
    ]


def after_each_kill(full, operation):
    """The workspace as a kill before each write would leave it, and as the operation leaves it."""
    home, killed = full.copy(), []

    def keep(truncated):
        killed.append(full.copy(home.root))
        if truncated is not None:
            (killed[-1].root / Path(truncated).relative_to(home.root)).write_bytes(b"")

    with before_each_write(keep):
        operation(home)
    return killed, home


@pytest.mark.parametrize("name", operations("", Path()))
def test_whichever_write_fails_the_old_or_the_new_state_is_whole(full, name):
    operation = full.operations[name]
    killed, finished = after_each_kill(full, operation)
    new = full.contents(finished)
    assert killed
    assert new != full.old
    assert not new["told"]
    failed = [full.copy() for _ in killed]
    for write, home in enumerate(failed):
        try:
            with before_each_write(failing_from(write, errno.ENOSPC)):
                operation(home)
        except OSError:
            continue
        assert full.contents(home) == new, "it claimed success"
    for home in killed + failed:
        state = full.contents(Workspace.open(home.root))
        assert state in (full.old, new)
        assert not [path for path in home.root.glob("*/.*") if path.is_dir()]
    # What one failure left behind is not in the way of a second try.
    for home in (killed[len(killed) // 2], failed[len(failed) // 2]):
        if full.contents(home) == full.old:
            operation(home)
        assert full.contents(home) == new


@pytest.mark.parametrize("name", ["mark a case", "make a list", "write a report", "delete a run"])
def test_nothing_that_a_kill_leaves_outlives_its_run(full, name):
    for home in after_each_kill(full, full.operations[name])[0]:
        if full.run_id in [run.id for run in list_runs(home)]:
            delete_run(home, full.run_id)
        assert not [path for path in files_in(home) if SECRET.encode() in path.read_bytes()]
        assert not list(home.root.glob(f"runs/*{full.run_id}"))


def test_training_resumes_to_the_same_result_whichever_save_fails(workspace, tmp_path):
    unbroken = execute_run(workspace, queued_run(workspace, tmp_path, "e2e", budget=2))
    for write in count():
        home, fault = Workspace.open(tmp_path / str(write)), failing_from(write, errno.ENOSPC)
        with suppress(OSError), before_each_write(fault, ["replace"]):
            execute_run(home, queued_run(home, tmp_path, "e2e", budget=2))
        for run in list_runs(home):
            assert_same_result(execute_run(home, run), unbroken)
        assert not found_damage(home.root)
        if fault.writes <= write:
            break
    assert write > 10


def test_a_failed_export_leaves_the_earlier_one(full, tmp_path):
    run, backup = open_run(full.home, full.run_id), tmp_path / "backup.zip"
    export_run(run, backup)
    earlier = backup.read_bytes()
    for write in range(3):
        with (
            pytest.raises(OSError, match="space"),
            before_each_write(failing_from(write, errno.ENOSPC)),
        ):
            export_run(run, backup)
        assert backup.read_bytes() == earlier


DAMAGES = {
    "emptied": lambda whole: b"",
    "cut short": lambda whole: whole[: len(whole) // 2],
    "zeroed": lambda whole: bytes(len(whole)),
    "another file": lambda whole: b'{"format": "2"}' if len(whole) < 50 else b'{"format": 2}',
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_a_damaged_file_is_named_and_kept_and_costs_only_itself(full, damage):
    kinds = set()
    for sound in files_in(full.home):
        home, place = full.copy(), sound.relative_to(full.home.root)
        [kind] = [kind for kind in COSTS if place.match(kind)]
        kinds.add(kind)
        path, remains = home.root / place, DAMAGES[damage](sound.read_bytes())
        path.write_bytes(remains)
        state = full.contents(Workspace.open(home.root))
        [told] = state.pop("told")
        assert str(path) in told
        lost = {
            subject
            for subject in full.old.keys() - {"told"}
            if state.get(subject) != full.old[subject]
        }
        assert lost <= {cost.format(folder=path.parent.name) for cost in COSTS[kind]}, place
        if damage == "cut short":
            for name, operation in full.operations.items():
                with suppress(InputError, IndexError):
                    name.startswith("delete") or operation(home)
        assert remains in [kept.read_bytes() for kept in path.parent.glob(f"{path.name}*")], place
    assert kinds == set(COSTS)


def test_a_read_only_workspace_shows_all_and_refuses_changes(full, monkeypatch, hierviz_command):
    home = full.copy()
    [stopped] = [run for run in list_runs(home) if run.status == "stopped"]
    update_state(stopped, status="running")
    shutil.rmtree(home.root / "locks")
    monkeypatch.setenv("HIERVIZ_HOME", str(home.root))
    # A stand-in, since permissions do not bind the root user.
    monkeypatch.setattr(os, "access", lambda path, mode, **_: not mode & os.W_OK)
    with before_each_write(failing_from(0, errno.EROFS)):
        assert full.contents(Workspace.open()) == full.old
        listed = hierviz_command("runs", "--json").json
        assert sorted(run["status"] for run in listed) == ["done", "stopped"]
        assert hierviz_command("score", full.run_id, "--saved").status == 0
        refused = hierviz_command("runs", full.run_id, "--rename", "new")
    assert (refused.status, "read-only" in refused.stderr) == (2, True)
    assert not (home.root / "locks").exists()
