"""The options that say which data to load, shared by every command that reads data."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hierviz.cli.flags import Flags

if TYPE_CHECKING:
    from hierviz.data.dataset import Dataset
    from hierviz.data.spec import DataSpec
    from hierviz.workspace.data.samples import KnownData
    from hierviz.workspace.home import Workspace

SOURCE_HELP = (
    "An image folder, zip, .npz, table, or CheXpert, NIH or MIMIC folder; else a built-in name: "
    "fashion (the sample), fashion-mnist, cifar10, cifar100, obesity."
)

SourceArgument = Annotated[str, typer.Argument(metavar="SOURCE", help=SOURCE_HELP)]
DataOption = Annotated[str, typer.Option("--data", metavar="SOURCE", help=SOURCE_HELP)]
TargetOption = Annotated[
    str | None, typer.Option("--target", metavar="COLUMN", help="The column of class labels.")
]
GroupOption = Annotated[
    str | None,
    typer.Option("--group", metavar="COLUMN", help="Keep each patient or specimen in one split."),
]
DropOption = Annotated[
    list[str] | None,
    typer.Option("--drop", metavar="COLUMN", help="Leave this column out. Repeatable."),
]
KeepOption = Annotated[
    list[str] | None,
    typer.Option(
        "--keep",
        metavar="COLUMN",
        help="Use this column though it gives the label away or names a source. Repeatable.",
    ),
]
HierarchyColumnsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--hierarchy-column", metavar="COLUMN", help="A coarser level of the target. Repeatable."
    ),
]
GroupPatternOption = Annotated[
    str | None,
    typer.Option(
        "--group-pattern",
        metavar="REGEX",
        help=r"Find each image's group in its path, such as 'patient\d+'.",
    ),
]
FindingsOption = Annotated[
    list[str] | None,
    typer.Option(
        "--finding",
        metavar="NAME",
        help="A finding to keep, in place of the usual ones. Repeatable.",
    ),
]
FrontalOnlyFlag = Annotated[
    bool, typer.Option("--frontal-only", help="Chest X-rays: leave lateral views out.")
]
MultiLabelFlag = Annotated[
    bool,
    typer.Option(
        "--multi-label", help="Keep every finding of an image, and score each on its own."
    ),
]
UncertainOption = Annotated[
    str,
    typer.Option(
        "--uncertain",
        metavar="ignore|ones|zeros",
        help="With --multi-label: train without uncertain labels, or as present, or as absent.",
    ),
]
ImageSizeOption = Annotated[
    int | None,
    typer.Option("--image-size", metavar="PIXELS", help="Resize images to this square."),
]
SplitSeedOption = Annotated[int, typer.Option("--split-seed", help="Draw another split.")]
CorrectionsOption = Annotated[
    Path | None,
    typer.Option(
        "--corrections",
        metavar="FILE.csv",
        help="Add these corrections (id, action, label) to the data's first. They stay with it.",
    ),
]
DownloadFlag = Annotated[
    bool, typer.Option("--download", help="Fetch a built-in data set or a backbone if need be.")
]


DATA_FLAGS = {
    "target": (TargetOption, None),
    "group": (GroupOption, None),
    "drop": (DropOption, None),
    "keep": (KeepOption, None),
    "hierarchy_columns": (HierarchyColumnsOption, None),
    "group_pattern": (GroupPatternOption, None),
    "findings": (FindingsOption, None),
    "frontal_only": (FrontalOnlyFlag, False),
    "multi_label": (MultiLabelFlag, False),
    "uncertain": (UncertainOption, "ignore"),
    "image_size": (ImageSizeOption, None),
    "split_seed": (SplitSeedOption, 0),
}
"""By the field of `DataSpec` that each sets."""


def data_flags(*, without: tuple[str, ...] = ()) -> Flags:
    return {name: flag for name, flag in DATA_FLAGS.items() if name not in without}


def data_spec(source: str, **flags: object) -> DataSpec:
    """From the data flags among a command's own."""
    from hierviz.data.spec import DataSpec

    given = {name: flags[name] for name in DATA_FLAGS if flags.get(name) not in (None, [])}
    return DataSpec.checked(source=source, **given).resolved()


def load_with_progress(
    workspace: Workspace, spec: DataSpec, *, download: bool = False, corrections: Path | None = None
) -> Dataset:
    from hierviz.runs.known_data import with_corrections

    return with_corrections(
        know_with_progress(workspace, spec, download=download, corrections=corrections)
    )


def know_with_progress(
    workspace: Workspace, spec: DataSpec, *, download: bool = False, corrections: Path | None = None
) -> KnownData:
    from hierviz.cli.output import note, progress_bar
    from hierviz.runs.known_data import import_corrections, know_data

    with progress_bar("Reading the data") as progress:
        known = know_data(workspace, spec, progress=progress, download=download)
    for sentence in [] if corrections is None else import_corrections(known, corrections):
        note(sentence)
    return known
