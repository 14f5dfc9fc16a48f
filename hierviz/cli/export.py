"""`hierviz export`."""

from pathlib import Path
from typing import Annotated

import typer

from hierviz.cli.data_options import DownloadFlag
from hierviz.cli.output import note
from hierviz.cli.predict import PromiseOption
from hierviz.errors import InputError

_OUT_HELP = "An .onnx file holds the model and its rule. A .zip is the whole run, with its cases."


def command(
    run: Annotated[str, typer.Argument(help="A finished run's id, or the zip of an exported run.")],
    out: Annotated[Path, typer.Option(metavar="FILE.onnx", help=_OUT_HELP)],
    correctness: PromiseOption = None,
    download: DownloadFlag = False,
) -> None:
    """Write a run's model, with its normalisation and its rule, as one file."""
    from hierviz.runs.answering.loading import export_onnx, opened_run
    from hierviz.runs.answering.predictor import NO_FAMILIAR, UNMEASURED
    from hierviz.workspace.models.bundles import export_run
    from hierviz.workspace.outputs import check_output

    ending = out.suffix.lower()
    if ending not in (".onnx", ".zip"):
        raise InputError(f"End --out in .onnx or .zip, not '{out.name}'.")
    if ending == ".zip" and correctness is not None:
        raise InputError("A zip holds the run as it is. Give --correctness when you predict.")
    check_output("--out", out, run)
    with opened_run(run) as opened:
        if ending == ".zip":
            export_run(opened, out)
        else:
            card = export_onnx(opened, out, correctness, download=download)
            sentence, caution = card.rule.sentence, NO_FAMILIAR if card.is_measured else UNMEASURED
            note(sentence if card.knows_familiar else f"{sentence} {caution}")
    note(f"Wrote {out}.")
