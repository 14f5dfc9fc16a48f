"""`hierviz resume`."""

from typing import Annotated

import typer

from hierviz.cli.data_options import DownloadFlag
from hierviz.cli.output import JsonFlag


def command(
    run: Annotated[str, typer.Argument(help="A run's id, as `hierviz runs` lists it.")],
    download: DownloadFlag = False,
    as_json: JsonFlag = False,
) -> None:
    """Finish a stopped or failed run from its last checkpoint, and score it on the test split."""
    from hierviz.workspace.home import Workspace
    from hierviz.workspace.models.runs import open_run

    opened = open_run(Workspace.open(), run)
    from hierviz.cli.foreground import train_in_foreground

    train_in_foreground(opened, as_json=as_json, download=download)
