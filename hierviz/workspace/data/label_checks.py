"""The last check of a data set's labels, kept so that its order holds while they are fixed."""

import json
from dataclasses import dataclass
from pathlib import Path

from hierviz.files.archives import store_arrays, stored_arrays
from hierviz.hierarchy.tree import Hierarchy
from hierviz.training.labels.check import LabelCheck
from hierviz.workspace.damage import passing_over, reading
from hierviz.workspace.data.samples import KnownData

_ARRAYS = ("ids", "labels", "suggested", "suspicion", "copies", "isolation", "is_stray")


@dataclass(frozen=True, eq=False)
class KeptCheck:
    check: LabelCheck
    files: str
    """The fingerprint of the data as its files gave it."""
    corrected: str
    """The same, with the corrections that the check saw."""


def check_path(known: KnownData) -> Path:
    return known.stem.with_suffix(".check.npz")


def save_check(known: KnownData, kept: KeptCheck) -> None:
    check = kept.check
    about = [check.tree.paths, check.basis, check.notes, kept.files, kept.corrected]
    arrays = {name: getattr(check, name) for name in _ARRAYS}
    store_arrays(check_path(known), {"about": json.dumps(about), **arrays})


def load_check(path: Path) -> KeptCheck | None:
    if path.exists():
        with passing_over(), reading(path):
            stored = stored_arrays(path)
            paths, basis, notes, files, corrected = json.loads(str(stored["about"]))
            tree, arrays = Hierarchy(tuple(map(tuple, paths))), {n: stored[n] for n in _ARRAYS}
            check = LabelCheck(**arrays, tree=tree, basis=basis, notes=tuple(notes))
            return KeptCheck(check, files, corrected)
    return None
