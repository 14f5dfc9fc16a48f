"""A run's latest answers on its validation cases, which can be watched while it trains."""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np

from hierviz.errors import InputError
from hierviz.files.archives import store_arrays, stored_arrays
from hierviz.hierarchy.tree import Indices
from hierviz.workspace.models.runs import Run


class GroupAnswers(NamedTuple):
    """Each case's groups at one level of the tree."""

    level: int
    true: Indices
    predicted: Indices


def keep_answers(run: Run, level: int, true: Indices, predicted: Indices) -> None:
    with suppress(OSError):  # They are only to look at, so a full disk must not end the run here.
        store_arrays(_path(run), {"level": level, "true": true, "predicted": predicted})


def forget_answers(run: Run) -> None:
    _path(run).unlink(missing_ok=True)


def answers_so_far(run: Run) -> GroupAnswers | None:
    """None before the first epoch, and where the answers are not groups of the run's tree."""
    if run.multi_label or run.method_facts.random_tree:
        return None
    if run.status == "done":
        final = run.validation()
        true, predicted = (np.asarray(each, np.int64) for each in (final.true, final.predicted))
        return GroupAnswers(run.tree.depth - 1, true, predicted) if len(final) else None
    with suppress(InputError, OSError):
        stored = stored_arrays(_path(run))
        return GroupAnswers(int(stored["level"]), stored["true"], stored["predicted"])
    return None


def _path(run: Run) -> Path:
    return run.folder / "cache" / "so-far.npz"
