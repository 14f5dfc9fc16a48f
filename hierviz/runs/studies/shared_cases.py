"""The cases that several models have all answered, and what that leaves out."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

import numpy as np
import pandas as pd

from hierviz.errors import listing
from hierviz.hierarchy.names import match_names
from hierviz.predictions.classes import Indices, Predictions
from hierviz.predictions.findings import UNCERTAIN, FindingScores
from hierviz.saliency.regions.index import case_places
from hierviz.wording import counted

Answers = TypeVar("Answers", Predictions, FindingScores)


@dataclass(frozen=True, eq=False)
class Shared(Generic[Answers]):
    answers: dict[str, Answers]
    """By model. Row i of each is the same case, with the same id and the same truth."""
    notes: list[str]

    @property
    def cases(self) -> int:
        return len(next(iter(self.answers.values()), ()))


def share(answers: Mapping[str, Answers], labels: Mapping[str, str]) -> Shared[Answers]:
    """Match cases to the first model's. A model that would leave no case is itself left out."""
    notes, places, disputed = [], dict[str, Indices](), 0
    first: Answers | None = None
    for key, other in answers.items():
        if not pd.Index(other.ids).is_unique:
            notes.append(f"Left out {labels[key]}: it repeats an id, so cases cannot be matched.")
            continue
        if first is None:
            first, kept = other, np.ones(len(other), dtype=bool)
        found = matching_places(first.ids, other.ids)
        both = np.flatnonzero(kept & (found >= 0))
        agreed = both[_same_truth(first, both, other, found[both])]
        if 2 * len(agreed) <= len(both):
            why = "gives their cases another truth" if len(both) else "shares no case with them"
            notes.append(f"Left out {labels[key]}: beside the others, it {why}.")
            continue
        places[key], disputed = found, disputed + len(both) - len(agreed)
        kept = np.isin(np.arange(len(first)), agreed)
    if first is None:
        return Shared({}, notes)
    spare = {key: len(answers[key]) - int(kept.sum()) for key in places}
    for count in sorted(set(spare.values()) - {0}, reverse=True):
        owners = listing([labels[key] for key in spare if spare[key] == count], 6)
        notes.append(f"Left out {counted(count, 'case')} of {owners}, which are not shared by all.")
    if disputed:
        notes.append(f"That includes {counted(disputed, 'case')} on whose truth they disagree.")
    ids = first.ids[kept]
    same = {key: replace(answers[key].subset(at[kept]), ids=ids) for key, at in places.items()}
    return Shared(same, notes)


def matching_places(ids: np.ndarray, others: np.ndarray) -> Indices:
    """Where each id is among the `others`, or -1. Failing any exact match, paths are tried."""
    distinct = pd.Series(np.arange(len(others)), pd.Index(others, dtype=object))
    distinct = distinct[~distinct.index.duplicated()]
    found: Indices = distinct.reindex(pd.Index(ids, dtype=object), fill_value=-1).to_numpy()
    if (found < 0).all():
        found = case_places(list(map(str, others)), list(map(str, ids)))
        found[pd.Index(found).duplicated(keep=False)] = -1
    return found


def _same_truth(first: Answers, rows: Indices, other: Answers, other_rows: Indices) -> np.ndarray:
    if isinstance(first, Predictions):
        assert isinstance(other, Predictions)
        known = match_names(first.class_names, other.class_names).positions
        theirs = np.array([known.get(name, -1) for name in first.class_names])
        return np.asarray(theirs[first.true[rows]] == other.true[other_rows])
    same = np.full(len(rows), False)
    if known := match_names(first.findings, other.findings).positions:
        ours = first.truth[rows][:, list(map(first.findings.index, known))]
        theirs = other.truth[other_rows][:, list(known.values())]
        same = ((ours == theirs) | (ours == UNCERTAIN) | (theirs == UNCERTAIN)).all(axis=1)
    return same
