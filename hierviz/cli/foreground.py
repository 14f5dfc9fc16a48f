"""Trains a run in the terminal, for `train` and `resume`."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import typer

from hierviz.cli.output import note, print_json, progress_bar, show_progress, warn
from hierviz.data.dataset import Dataset
from hierviz.errors import InputError
from hierviz.review.opening import open_review
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.verdict import verdict
from hierviz.training.history import EpochRecord
from hierviz.workspace.models.runs import Run

_INTERRUPTED = 130


def train_in_foreground(
    run: Run, *, as_json: bool, dataset: Dataset | None = None, download: bool = False
) -> None:
    with _stop_on_signal() as stop, progress_bar(f"Run {run.id}") as progress:
        run = execute_run(
            run.workspace,
            run,
            should_stop=stop.is_set,
            progress=progress,
            on_epoch=_show_epoch if run.method_facts.iterates else lambda record: None,
            on_activity=lambda activity: show_progress(f"{activity}…"),
            dataset=dataset,
            download=download,
        )
    if run.state.device_note:
        warn(run.state.device_note)
    if run.status == "failed":
        raise InputError(f"Run {run.id} failed. {run.error}")
    if run.status == "stopped":
        note(f"Stopped. Go on with: hierviz resume {run.id}")
        raise typer.Exit(_INTERRUPTED)
    _print_scores(run, as_json)
    judged = verdict(run)
    note(" ".join((judged.sentence, *judged.advice)))
    warn(*run.warnings)


def _print_scores(run: Run, as_json: bool) -> None:
    if not run.has_test_cases:
        if as_json:
            print_json({"run": run.id, "samples": 0, "notes": [verdict(run).sentence]})
        else:
            print(f"Run {run.id} is ready: hierviz predict {run.id} FOLDER --out answers.csv")
        return
    review = open_review(run, run.tree, run.tree_name)
    if as_json:
        controls = run.state.model_dump(include={"controls"}, exclude_defaults=True)
        print_json({"run": run.id, **review.as_dict(), **controls})
        return
    lines = [*review.brief, *review.without_leaks.notes]
    print(f"Run {run.id}, on the test split:", *lines, sep="\n")
    if run.multi_label:
        note(f"For each finding, and for gaps: hierviz score {run.id} --specificity 0.9")


def _show_epoch(record: EpochRecord) -> None:
    accuracy = record.validation_accuracy
    validation = "" if accuracy is None else f", validation accuracy {accuracy:.1%}"
    show_progress(
        f"Stage {record.stage + 1} (level {record.level + 1}), epoch {record.epoch}: "
        f"loss {record.loss:.3f}{validation}"
    )


@contextmanager
def _stop_on_signal() -> Iterator[threading.Event]:
    """The first Ctrl-C ends the step and saves a checkpoint; a second ends the command at once."""
    stop = threading.Event()

    def handle(number: int, frame: object) -> None:
        if stop.is_set():
            raise KeyboardInterrupt
        stop.set()

    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
