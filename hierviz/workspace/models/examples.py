"""Small real runs on the sample, and two invented chest models, so that no page starts empty."""

from datetime import UTC, datetime, timedelta
from pathlib import Path

import hierviz
from hierviz.files.atomic import write_text
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.predictions import example
from hierviz.predictions.files.classes import PredictionFile
from hierviz.predictions.normal import NO_FINDING
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.bundles import import_run
from hierviz.workspace.models.imports import Import, list_imports, save_import
from hierviz.workspace.models.results import list_results
from hierviz.workspace.models.runs import Run, list_runs

EXAMPLE_FOLDER = Path(__file__).with_name("example_runs")
EXAMPLE_METHODS = ("e2e", "scl", "nscl")
SHORTCUT = "shortcut"
"""The run on garments among clutter, which has learnt the tag that only shirts have."""
OFFERED_MARKER = "examples-offered"


def offer_examples(workspace: Workspace) -> None:
    """Add the examples to an empty workspace, once: deleting them is final."""
    marker = workspace.root / OFFERED_MARKER
    if marker.exists() or workspace.is_read_only:
        return
    with workspace.lock(OFFERED_MARKER):
        if not marker.exists() and not list_runs(workspace) and not list_results(workspace):
            runs = _import_examples(workspace).values()
            # Pages open on the newest model, which should be a run on the sample.
            example_import(workspace, min(run.created for run in runs) - timedelta(minutes=1))
        write_text(marker, "")


def example_import(workspace: Workspace, created: datetime | None = None) -> Import:
    """The invented chest model. It and a rival to compare it with are added if not there."""
    created = created or datetime.now(UTC)
    with workspace.lock("example-import"):
        _invented_import(workspace, created - timedelta(seconds=1), rival=True)
        return _invented_import(workspace, created, rival=False)


def _invented_import(workspace: Workspace, created: datetime, rival: bool) -> Import:
    notice = example.RIVAL_NOTICE if rival else example.NOTICE
    for imported in list_imports(workspace):
        if notice in imported.warnings:
            return imported
    scores = example.example_scores(rival)
    tree = builtin_tree("nih14").aligned_to([NO_FINDING, *scores.findings])
    name = example.RIVAL_NAME if rival else example.NAME
    content = PredictionFile.of_findings(scores, (notice,))
    return save_import(workspace, name, content, tree, created)


def example_runs(workspace: Workspace) -> dict[str, Run]:
    """The examples by name, from a copy in the cache that the user's edits cannot touch."""
    return _import_examples(Workspace.open(workspace.cache / f"examples-{hierviz.__version__}"))


def _import_examples(workspace: Workspace) -> dict[str, Run]:
    return {
        name: import_run(workspace, EXAMPLE_FOLDER / f"{name}.zip")
        for name in (*EXAMPLE_METHODS, SHORTCUT)
    }
