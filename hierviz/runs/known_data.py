"""Data as a new run gets it: in its remembered split, with its corrections."""

from dataclasses import replace
from pathlib import Path

from hierviz.data.corrections import corrected
from hierviz.data.dataset import Dataset
from hierviz.data.load import checked, read_dataset
from hierviz.data.spec import DataSpec
from hierviz.data.summary import correction_counts
from hierviz.progress import Progress, no_progress
from hierviz.wording import counted
from hierviz.workspace.data.corrections import (
    correction_count,
    load_corrections,
    save_corrections,
    standing,
)
from hierviz.workspace.data.corrections_file import read_corrections
from hierviz.workspace.data.moved import recognised
from hierviz.workspace.data.samples import KnownData
from hierviz.workspace.data.uploads import check_upload
from hierviz.workspace.home import Workspace


def open_dataset(
    workspace: Workspace,
    spec: DataSpec,
    *,
    progress: Progress = no_progress,
    download: bool = False,
) -> Dataset:
    return with_corrections(know_data(workspace, spec, progress=progress, download=download))


def know_data(
    workspace: Workspace,
    spec: DataSpec,
    *,
    progress: Progress = no_progress,
    download: bool = False,
) -> KnownData:
    """With the labels of its files."""
    check_upload(workspace, Path(spec.source))
    dataset = read_dataset(spec, cache=workspace.cache, progress=progress, download=download)
    return recognised(workspace, dataset)


def with_corrections(known: KnownData) -> Dataset:
    dataset, made, stored = known.dataset, load_corrections(known), len(standing(known.stem))
    unapplied = {
        "whose sample was removed, or cannot now be told from others": stored - len(made),
        "made with another column as the target": correction_count(known.stem.parent) - stored,
    }
    warnings = [
        f"Kept, but not applied: {counted(count, 'correction')} {cause}."
        for cause, count in unapplied.items()
        if count
    ]
    return checked(corrected(replace(dataset, warnings=(*dataset.warnings, *warnings)), made))


def import_corrections(known: KnownData, path: Path) -> list[str]:
    """Add a file's corrections to the data's as one change, and say what that did."""
    known.dataset.require_one_class("A correction")
    wanted, notes = read_corrections(path, known)
    before = {each.id: each for each in load_corrections(known)}
    corrected(known.dataset, list((before | wanted).values()))  # Refuses to empty a split.
    save_corrections(known, wanted)
    if new := [each for each in wanted.values() if each != before.get(each.id)]:
        done = f"Imported {path.name}: {correction_counts(new)}."
        return [f"{done} They stay with {known.dataset.name} until they are undone.", *notes]
    return [f"{path.name} holds no correction that {known.dataset.name} lacks.", *notes]
