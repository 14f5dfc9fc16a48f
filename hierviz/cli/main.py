"""The entry point: registers the commands and turns users' mistakes into exit status 2."""

import sys
from importlib import import_module
from typing import Annotated

import typer

import hierviz
from hierviz.cli.output import command_output, note, warn, write_any_text
from hierviz.errors import InputError
from hierviz.workspace.damage import forget_damage, found_damage

# Each module has a `command` function, and imports heavy libraries only inside it.
COMMANDS = (
    "app", "data", "labels", "tree", "train", "score", "slices", "compare", "overlap", "runs",
    "resume", "predict", "add-class", "export", "collect", "report", "check", "monitor", "study",
)  # fmt: skip

cli = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _name in COMMANDS:
    cli.command(_name)(import_module(f"hierviz.cli.{_name.replace('-', '_')}").command)


@cli.callback(invoke_without_command=True)
def _start(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Print the version.")] = False,
) -> None:
    """Train and review classifiers whose mistakes differ in severity.

    With no command, opens the app.
    """
    if version:
        print(hierviz.__version__)
        raise typer.Exit
    if context.invoked_subcommand is None:
        import_module("hierviz.cli.app").command()


@command_output()
def main(arguments: list[str] | None = None) -> None:
    write_any_text()
    forget_damage()
    try:
        cli(arguments, prog_name="hierviz")
    except InputError as error:
        note(f"hierviz: {error}")
        sys.exit(2)
    except OSError as error:
        place = f" ({error.filename})" if error.filename else ""
        note(f"hierviz: {error.strerror or error}{place}. Check the path and the free space.")
        sys.exit(2)
    finally:
        warn(*found_damage())
