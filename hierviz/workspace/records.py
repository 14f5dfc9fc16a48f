"""The workspace's JSON records, each with a checksum: the one way to read, write and delete."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

from hierviz.files.atomic import read_bytes, write_bytes
from hierviz.files.checksums import sealed_json
from hierviz.workspace.damage import found_damage, passing_over, reading
from hierviz.workspace.home import FORMAT_VERSION, Workspace, checked_record, file_stem
from hierviz.workspace.migrations.steps import as_current

Record = dict[str, Any]
Value = TypeVar("Value")
Default = TypeVar("Default")


def open_record(path: Path, parse: Callable[[Record], Value]) -> Value:
    """What `parse` makes of the record. Raises `Damaged` if it or the reading fails.

    Give one file one `parse`, so that it is either sound or damaged for all its readers.
    """
    with reading(path):
        record = checked_record(read_bytes(path), path.name)
        return parse(as_current(path, record))


def read_record(path: Path, parse: Callable[[Record], Value], default: Default) -> Value | Default:
    """As `open_record`, but `default` if there is no such file, or it is damaged."""
    with passing_over():
        if path.exists():
            return open_record(path, parse)
    return default


def read_records(folder: Path, parse: Callable[[Record], Value], start: str = "") -> list[Value]:
    """Those that open, among the records in a folder whose names begin with `start`."""
    paths = (path for path in folder.glob(f"{start}*.json") if not path.name.startswith("."))
    return [found for path in paths if (found := read_record(path, parse, None)) is not None]


def write_record(path: Path, fields: Mapping[str, object]) -> None:
    """Store a record whole or not at all. A damaged one is never replaced: that raises."""
    if path.exists():
        for damage in found_damage(path):
            raise type(damage)(*damage.args)
        open_record(path, len)
    write_bytes(path, sealed_json({"format": FORMAT_VERSION, **fields}))


def delete_record(path: Path) -> None:
    """Delete a record, any drafts that a killed process left, and copies that were set aside."""
    for file in path.parent.glob(f"*{path.name}*"):
        file.unlink(missing_ok=True)


def review_path(workspace: Workspace, kind: str, owner: str) -> Path:
    """Where marks, reading lists or a review's settings are kept."""
    return workspace.folder("reviews") / f"{kind}-{file_stem(owner)}.json"


def delete_reviews(workspace: Workspace, result_id: str) -> None:
    """Delete a result's marks, lists and settings, which can be as private as its cases."""
    delete_record(review_path(workspace, "", result_id))  # An empty kind matches every kind.
