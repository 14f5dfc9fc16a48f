"""Runs, imports and maps are folders, which appear and disappear in one step.

A killed process can leave a hidden folder behind, half made or half deleted. It holds case ids,
so the next listing, addition or deletion removes it.
"""

import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import BaseFileLock

from hierviz.files.atomic import move
from hierviz.workspace.home import Workspace
from hierviz.workspace.records import delete_reviews

_DRAFT, _DELETED = ".draft-", ".deleted-"


def folder_names(workspace: Workspace, kind: str) -> list[str]:
    """What is in "runs", "imports" or "maps", in alphabetical order."""
    if _leftovers(workspace, kind):
        # A time-out, which is an OSError, means that a living process is at work on them.
        with suppress(OSError), _lock(workspace, kind).acquire(0):
            _remove_leftovers(workspace, kind)
    return sorted(path.name for path in workspace.folder(kind).glob("[!.]*") if path.is_dir())


@contextmanager
def draft_folder(workspace: Workspace, kind: str) -> Iterator[Path]:
    """Yield a hidden folder, which is removed unless the block has moved it."""
    with _lock(workspace, kind):
        _remove_leftovers(workspace, kind)
        draft = workspace.folder(kind) / f"{_DRAFT}{secrets.token_hex(4)}"
        draft.mkdir()
        try:
            yield draft
        finally:
            shutil.rmtree(draft, ignore_errors=True)


@contextmanager
def new_folder(workspace: Workspace, kind: str, name: str) -> Iterator[Path]:
    """Yield a hidden folder to fill, which gets its name only if the block succeeds."""
    with draft_folder(workspace, kind) as draft:
        yield draft
        move(draft, draft.with_name(name))


def delete_folder(workspace: Workspace, kind: str, name: str) -> None:
    """Delete a run, import or set of maps, with its marks, lists and settings."""
    with _lock(workspace, kind):
        _remove_leftovers(workspace, kind)
        move(workspace.folder(kind) / name, workspace.folder(kind) / f"{_DELETED}{name}")
        _remove_leftovers(workspace, kind)


def _leftovers(workspace: Workspace, kind: str) -> list[Path]:
    return [
        path for start in (_DRAFT, _DELETED) for path in workspace.folder(kind).glob(f"{start}*")
    ]


def _remove_leftovers(workspace: Workspace, kind: str) -> None:
    for folder in _leftovers(workspace, kind):
        if folder.name.startswith(_DELETED):
            delete_reviews(workspace, folder.name.removeprefix(_DELETED))
        shutil.rmtree(folder, ignore_errors=True)


def _lock(workspace: Workspace, kind: str) -> BaseFileLock:
    return workspace.lock(f"{kind} folders")
