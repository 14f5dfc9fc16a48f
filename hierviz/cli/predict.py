"""`hierviz predict`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from hierviz.cli.data_options import DownloadFlag
from hierviz.cli.output import note, progress_bar, warn
from hierviz.errors import InputError

_RUN_HELP = "A finished run's id, as `hierviz runs` lists it, or a file from `hierviz export`."
_SOURCE_HELP = "An image, a folder, zip, .npz or table of paths; a table of rows or texts; a .txt."
PromiseOption = Annotated[
    float | None,
    typer.Option(
        metavar="C",
        help="In place of the run's own rule, answer with the finest class or group that keeps "
        "this share of answers right, such as 0.95.",
    ),
]


def command(
    run: Annotated[str, typer.Argument(help=_RUN_HELP)],
    source: Annotated[Path, typer.Argument(help=_SOURCE_HELP)],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="Where to write the answers.")],
    correctness: PromiseOption = None,
    download: DownloadFlag = False,
) -> None:
    """Answer new images, rows or texts by the run's rule, and flag those that are unfamiliar."""
    from hierviz.files.atomic import write_bytes
    from hierviz.files.tables.reading import csv_bytes
    from hierviz.runs.answering.loading import load
    from hierviz.runs.answering.predictor import answer
    from hierviz.wording import counted
    from hierviz.workspace.outputs import check_output

    if out.suffix.lower() != ".csv":
        raise InputError(f"The answers are written as CSV. End --out in .csv, not '{out.name}'.")
    # Of a folder only the images are read, so the answers may lie among them.
    check_output("--out", out, run, None if source.is_dir() else source)
    predictor = load(run, correctness=correctness, download=download)
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch,
        progress_bar("Predicting") as progress,
    ):
        answers = answer(predictor, source, Path(scratch), progress)
    warn(*answers.warnings)
    write_bytes(out, csv_bytes(answers.table))
    note(f"{predictor.card.rule.sentence} {answers.sentence} {answers.caution}".rstrip())
    note(f"Wrote {counted(len(answers.table), 'prediction')} to {out}.")
