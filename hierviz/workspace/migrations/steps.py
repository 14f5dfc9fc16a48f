"""What changes from each workspace format to the next.

A step only reads. It returns the files to write, and leaves alone those that it cannot read.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from hierviz.files.checksums import checksum_beside, checksum_of, sealed_json, unsealed_json

Step = Callable[[Path], Iterator[tuple[Path, bytes | None]]]
"""From a workspace's root to each file's new content, or None to delete it."""

FIRST_SEALED = 3
"""From this format on, a record without a checksum is damaged."""
_RECORD_FOLDERS = (
    "datasets", "imports", "maps", "regions", "reviews", "runs", "samples", "studies", "trees",
)  # fmt: skip
_MARK_FIELDS = {"right": None, "reader": "", "final": False, "time": None, "blind_in": None}


def as_current(path: Path, record: dict[str, Any]) -> dict[str, Any]:
    """A record of any format, with every field that the current one has.

    It is not yet migrated if the workspace is read-only, or the file came back from a backup.
    """
    if record["format"] > max(STEPS):
        return record
    record = _as_format_2(path, record)
    if path.name == "import.json":
        return dict.fromkeys(("sources", "setup", "seed")) | record
    if path.match("trees/*.json"):
        return dict.fromkeys(("naming", "before")) | record
    if path.match("reviews/cases-*.json"):
        return record | {"log": [_MARK_FIELDS | entry for entry in record["log"]]}
    if path.match("studies/*.json") and not record.get("trees") and "shift" not in record["spec"]:
        # Format 1 kept only the scoring tree.
        tree = {"name": record["tree_name"], "paths": record["tree"]}
        keys = ("reference", record["spec"].get("tree", "reference"))
        return record | {"trees": dict.fromkeys(keys, tree)}
    return record


def _as_format_2(path: Path, record: dict[str, Any]) -> dict[str, Any]:
    """A record of format 1 as format 2 has it; the same object if nothing about it changes."""
    if record["format"] != 1:
        return record
    if path.name == "import.json" and path.with_name("findings.npz").exists():
        # The first warning named a threshold, which can now be changed.
        return record | {"format": 2, "warnings": record["warnings"][1:]}
    if path.match("reviews/cases-*.json"):
        # A case had one mark, with no author or time. It becomes the unnamed reader's.
        log = [{"case": case, **entry} for case, entry in record["cases"].items()]
        return {key: record[key] for key in record if key != "cases"} | {"format": 2, "log": log}
    return record


def _from_format_1(root: Path) -> Iterator[tuple[Path, bytes | None]]:
    for path in (*root.glob("imports/*/import.json"), *root.glob("reviews/cases-*.json")):
        with suppress(AttributeError, FileNotFoundError, KeyError, TypeError, ValueError):
            record, _ = unsealed_json(path.read_bytes())
            if (new := _as_format_2(path, record)) is not record:
                yield path, sealed_json(new)


def missing_checksums(folder: Path) -> Iterator[tuple[Path, bytes]]:
    """The files to write so that all in a folder have checksums. None is ever made afresh.

    A record keeps the format that it states. Weights stay as they are, since reports list them.
    """
    for path in folder.rglob("[!.]*.json"):
        with suppress(KeyError, OSError, TypeError, ValueError):
            record, is_sealed = unsealed_json(path.read_bytes())
            if not is_sealed and record["format"] < FIRST_SEALED:
                yield path, sealed_json(record)
    for path in folder.rglob("[!.]*.safetensors"):
        with suppress(OSError), path.open("rb") as file:
            start = file.read(100)
            if b"checksum" not in start and not checksum_beside(path).exists():
                yield checksum_beside(path), checksum_of(start, file).encode()


def _from_format_2(root: Path) -> Iterator[tuple[Path, bytes | None]]:
    for name in _RECORD_FOLDERS:
        yield from missing_checksums(root / name)


STEPS: dict[int, Step] = {1: _from_format_1, 2: _from_format_2}
"""By the format that each starts from."""
