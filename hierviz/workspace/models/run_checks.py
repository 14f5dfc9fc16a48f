"""Reading every file of a run, to learn whether it is whole."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path

from safetensors import SafetensorError, safe_open

from hierviz.files.archives import open_zip
from hierviz.networks.header import checked_header
from hierviz.workspace.damage import Damaged, passing_over, reading
from hierviz.workspace.models.image_stamps import STAMPS_FILE
from hierviz.workspace.models.predictions import FINDING_FILES, PREDICTION_FILES
from hierviz.workspace.models.run_records import (
    RECORD_FILE,
    STATE_FILE,
    RunRecord,
    RunState,
    read_stored,
)
from hierviz.workspace.models.runs import (
    CHECKPOINT_FILE,
    FAMILIAR_FILE,
    RULE_FILE,
    SPLIT_FILE,
    VECTORS_FILE,
    WEIGHTS_FILE,
    Run,
)
from hierviz.workspace.records import open_record


def _check_arrays(path: Path) -> None:
    with reading(path), open_zip(path) as archive:
        if not archive.namelist() or archive.testzip() is not None:
            raise Damaged(path)


def _check_tensors(path: Path) -> None:
    try:
        with reading(path), safe_open(path, "numpy"):
            checked_header(path)
    except SafetensorError as error:
        raise Damaged(path) from error


_ARRAY_FILES = (SPLIT_FILE, VECTORS_FILE, *PREDICTION_FILES.values(), *FINDING_FILES.values())
RUN_FILES: dict[str, Callable[[Path], object]] = {
    RECORD_FILE: partial(read_stored, RunRecord),
    STATE_FILE: partial(read_stored, RunState),
    **dict.fromkeys((STAMPS_FILE, RULE_FILE), partial(open_record, parse=len)),
    **dict.fromkeys((*_ARRAY_FILES, FAMILIAR_FILE), _check_arrays),
    **dict.fromkeys((WEIGHTS_FILE, CHECKPOINT_FILE), _check_tensors),
}
"""All that an exported run can hold, each with a function that raises `Damaged` if it is."""


def damaged_files(folder: Path) -> dict[str, Damaged]:
    """By name, the files that cannot be read, and those that the run should have and lacks."""
    damaged, needed = {}, {RECORD_FILE, STATE_FILE, SPLIT_FILE}
    for name, check in RUN_FILES.items():
        try:
            content = check(folder / name) if name in needed or (folder / name).exists() else None
        except Damaged as damage:
            damaged[name] = damage
            continue
        if isinstance(content, RunRecord) and content.vectors_source is not None:
            needed.add(VECTORS_FILE)
        if isinstance(content, RunState) and content.status == "done":
            needed |= {WEIGHTS_FILE, *PREDICTION_FILES.values()}
    return damaged


def can_be_compared(run: Run) -> bool:
    """Whether it is done and what a comparison reads is whole. Cheap after the first time."""
    if not run.is_measured:
        return False
    vectors = [] if run.record.vectors_source is None else [VECTORS_FILE]
    with passing_over():
        for path in (run.folder / name for name in (*PREDICTION_FILES.values(), *vectors)):
            with reading(path):
                _check_once(path, path.stat().st_mtime_ns)
        return True
    return False


@lru_cache(maxsize=4096)
def _check_once(path: Path, modified: int) -> None:
    _check_arrays(path)
