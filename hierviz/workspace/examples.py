"""Small real runs on the sample, which ship with hierviz so that no page starts empty."""

from pathlib import Path

import hierviz
from hierviz.files.atomic import write_text
from hierviz.workspace.bundles import import_run
from hierviz.workspace.home import Workspace
from hierviz.workspace.results import list_results
from hierviz.workspace.runs import Run, list_runs

EXAMPLE_FOLDER = Path(__file__).with_name("example_runs")
EXAMPLE_METHODS = ("e2e", "scl", "nscl")
OFFERED_MARKER = "examples-offered"


def offer_examples(workspace: Workspace) -> None:
    """Add the examples to an empty workspace, once: deleting them is final."""
    marker = workspace.root / OFFERED_MARKER
    if marker.exists():
        return
    with workspace.lock(OFFERED_MARKER):
        if not marker.exists() and not list_runs(workspace) and not list_results(workspace):
            _import_examples(workspace)
        write_text(marker, "")


def example_runs(workspace: Workspace) -> dict[str, Run]:
    """The examples by method, from a copy in the cache that the user's edits cannot touch."""
    return _import_examples(Workspace.open(workspace.cache / f"examples-{hierviz.__version__}"))


def _import_examples(workspace: Workspace) -> dict[str, Run]:
    return {
        method: import_run(workspace, EXAMPLE_FOLDER / f"{method}.zip")
        for method in EXAMPLE_METHODS
    }
