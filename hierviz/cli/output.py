"""What every command prints: results on standard output, all else on standard error."""

import io
import json
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from hierviz.progress import Progress

JsonFlag = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]
Json = Mapping[str, Any] | Sequence[Mapping[str, Any]]

_results: list[Json] = []
_notes: list[str] = []


def write_any_text() -> None:
    """Redirected output is UTF-8. Windows would use its code page, which lacks letters like β."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = stream.encoding if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")


def print_json(value: Json) -> None:
    """The result. It is printed when the command ends, so that later notes are in it too."""
    _results.append(value)


def note(*messages: str) -> None:
    """Tell the user things that are not the result, each on a line."""
    for message in messages:
        print(message, file=sys.stderr)
        _notes.extend(filter(None, map(str.strip, message.splitlines())))


def show_progress(line: str) -> None:
    """Say how far the work has come. That is stale once it ends, so it is not among the notes."""
    print(line, file=sys.stderr)


def warn(*messages: object) -> None:
    for message in messages:
        note(f"Warning: {message}")


@contextmanager
def command_output() -> Iterator[None]:
    """Around a command: prints its JSON result, with every note under `notes`."""
    _results.clear()
    _notes.clear()
    try:
        yield
    finally:
        for value in _results:
            told = _with_notes(value) if isinstance(value, Mapping) else [*map(_with_notes, value)]
            print(json.dumps(told, allow_nan=False))


def _with_notes(value: Mapping[str, Any]) -> dict[str, Any]:
    notes = list(dict.fromkeys([*value.get("notes", ()), *_notes]))
    return {**value, "notes": notes} if notes else dict(value)


@contextmanager
def progress_bar(description: str) -> Iterator[Progress]:
    """A bar on standard error, drawn only on a terminal and gone when the work ends."""
    import rich.console
    import rich.progress

    console = rich.console.Console(stderr=True)
    with rich.progress.Progress(
        console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(description, total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
