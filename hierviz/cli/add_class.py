"""`hierviz add-class`."""

from typing import Annotated

from typer import Argument, Option

from hierviz.cli.output import JsonFlag, note, warn

_GROUP_HELP = "Its group in the tree. Default: that of the class whose name is nearest in meaning."


def command(
    run: Annotated[str, Argument(help="A finished run that started from its classes' names.")],
    name: Annotated[str, Argument(help="The new class.")],
    group: Annotated[str | None, Option(metavar="NAME", help=_GROUP_HELP)] = None,
    description: Annotated[str | None, Option(help="Read in place of the name.")] = None,
    as_json: JsonFlag = False,
) -> None:
    """Make a copy of a run that can also answer a class of which it has no samples."""
    from hierviz.cli.foreground import train_in_foreground
    from hierviz.runs.train.adding import copy_warnings, create_with_class
    from hierviz.workspace.home import Workspace
    from hierviz.workspace.models.runs import open_run

    original = open_run(Workspace.open(), run)
    warnings = copy_warnings(original)
    new = create_with_class(original, name, group, description)
    note(f"Run {new.id}: {run} with {' > '.join(dict.fromkeys(new.tree.paths[-1]))}.")
    train_in_foreground(new, as_json=as_json)
    warn(*warnings)
