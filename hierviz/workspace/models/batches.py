"""Later batches of a model: imports that name it, and that may still be waiting for their truth."""

from collections.abc import Callable, Sequence
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path

from hierviz.hierarchy.tree import Hierarchy
from hierviz.predictions.batches import Batch, ModelOutput
from hierviz.predictions.files.batches import content_of
from hierviz.predictions.findings import FindingScores
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.imports import (
    Import,
    change_import,
    import_record,
    list_imports,
    store_import,
)
from hierviz.workspace.models.predictions import (
    load_findings,
    load_predictions,
    save_answers,
    save_findings,
    save_predictions,
)

_SCORES, _ANSWERS = "all-findings.npz", "all-answers.npz"


def later_batches(workspace: Workspace, model_id: str) -> list[Import]:
    """In the order in which they were imported."""
    return [e for e in list_imports(workspace, waiting=True)[::-1] if e.batch_of == model_id]


def batches_in_order(workspace: Workspace, ids: Sequence[str]) -> list[str]:
    """The first batch of some runs and imports, then those that are not stored as its batches."""
    first_of = {each.id: each.batch_of for each in list_imports(workspace) if each.batch_of}
    first = next((first_of[id] for id in ids if id in first_of), ids[0])
    return [first, *(id for id in ids if first not in (id, first_of.get(id)))]


def save_batch(
    workspace: Workspace,
    batch: Batch,
    tree: Hierarchy,
    model_id: str,
    inherit: Callable[[str], None],
) -> Import:
    """`inherit` is given the new id before the batch can be seen, to write its settings."""
    content = replace(
        content_of(batch.read or batch.outputs), warnings=batch.notes, sources=batch.sources
    )
    record = import_record(batch.name, content, tree, datetime.now(UTC))
    record |= {"batch_of": model_id, "has_truth": batch.read is not None}

    def fill(draft: Path, import_id: str) -> None:
        _write(draft, batch)
        inherit(import_id)

    return store_import(workspace, record, fill)


def give_truth(stored: Import, batch: Batch) -> None:
    """`batch` has the stored cases with a truth, which replaces any that they had."""
    _write(stored.folder, batch)
    sources = [asdict(each) for each in (*(stored.sources or ())[:1], *batch.sources)]
    cases = len(batch.read or ())
    change_import(stored, has_truth=True, cases=cases, warnings=batch.notes, sources=sources)


def stored_outputs(stored: Import) -> ModelOutput | None:
    """Every case, with or without a truth. None if it has only those that are reviewed."""
    if (stored.folder / _SCORES).exists():
        return load_findings(stored.folder / _SCORES)
    return load_predictions(path) if (path := stored.folder / _ANSWERS).exists() else None


def save_outputs(folder: Path, outputs: ModelOutput) -> None:
    if isinstance(outputs, FindingScores):
        save_findings(folder / _SCORES, outputs)
    else:
        save_predictions(folder / _ANSWERS, outputs)


def _write(folder: Path, batch: Batch) -> None:
    save_outputs(folder, batch.outputs)
    if batch.read is not None:
        save_answers(folder, content_of(batch.read))
