"""The answers to some new cases, and the table of them that every way of predicting gives."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.data.images.sets import ImageFiles, Originals
from hierviz.hierarchy.tree import Hierarchy
from hierviz.predictions.classes import Floats
from hierviz.runs.answering.card import Card
from hierviz.runs.answering.rule import FINDING_SEPARATOR, Decided
from hierviz.wording import counted

_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class Answers:
    card: Card
    ids: Sequence[object]
    probabilities: Floats
    distances: Floats
    warnings: tuple[str, ...]
    images: Originals | None
    places: Sequence[int]
    """Where each case is among `images`, which has the unreadable ones too."""

    @cached_property
    def decided(self) -> Decided:
        return self.card.rule.apply(self.probabilities)

    @cached_property
    def unfamiliar(self) -> NDArray[np.bool_]:
        return np.asarray(self.distances.max(axis=1) > 1)

    @property
    def sentence(self) -> str:
        unsure = (
            f"It is unsure of {self.decided.unsure.sum():,} of {counted(len(self.ids), 'case')}"
        )
        if not self.card.knows_familiar:
            return f"{unsure}."
        return f"{unsure}, and finds {self.unfamiliar.sum():,} unfamiliar."

    @property
    def caution(self) -> str:
        """Empty, unless `unfamiliar` rests on a network that was trained from scratch."""
        if self.images is None or self.card.preprocessing or not self.card.knows_familiar:
            return ""
        return "Without a pretrained backbone, most unrelated photos are not flagged."

    @cached_property
    def table(self) -> pd.DataFrame:
        cases: dict[str, object] = {"id": self.ids}
        if isinstance(self.images, ImageFiles):
            cases["path"] = [str(self.images.paths[at]) for at in self.places]
        make = finding_table if self.card.multi_label else level_table
        own = make(self.probabilities, Hierarchy(self.card.paths))
        return pd.concat([pd.DataFrame(cases), own, self._by_the_rule()], axis=1)

    def _by_the_rule(self) -> pd.DataFrame:
        card, decided = self.card, self.decided
        columns: dict[str, object] = {"answer": decided.names, "answer_level": decided.levels}
        if not card.multi_label:
            from_root = np.pad(decided.along, ((0, 0), (1, 0)), constant_values=1)
            columns["answer_probability"] = from_root[np.arange(len(from_root)), decided.levels]
        columns["unfamiliar"] = self.unfamiliar if card.knows_familiar else None
        if card.columns:
            names = np.array([column.name for column in card.columns])
            named = np.full(len(self.ids), "", object)
            for row in np.flatnonzero(self.unfamiliar):
                farthest = np.argsort(-self.distances[row], kind="stable")
                beyond = farthest[self.distances[row, farthest] > 1]
                named[row] = FINDING_SEPARATOR.join(names[beyond])
            columns["unfamiliar_columns"] = named
        columns["unsure"] = decided.unsure
        return pd.DataFrame(columns).round(_DECIMALS)


def finding_table(scores: Floats, tree: Hierarchy) -> pd.DataFrame:
    """A score for each finding, which is every class but the first, No Finding."""
    names = [f"score:{name}" for name in tree.classes[1:]]
    return pd.DataFrame(scores[:, 1:].astype(np.float64), columns=names).round(_DECIMALS)


def level_table(probabilities: Floats, tree: Hierarchy) -> pd.DataFrame:
    """The best class, each group above it with its classes' summed probability, and every class."""
    probabilities = probabilities.astype(np.float64)
    best = probabilities.argmax(axis=1)
    columns = {
        "predicted": np.array(tree.classes)[best],
        "probability": probabilities.max(axis=1),
    }
    for level, groups in enumerate(tree.group_index[:-1]):
        in_group = groups == groups[best][:, None]
        columns[f"level_{level + 1}"] = np.array(tree.group_names(level))[groups[best]]
        columns[f"level_{level + 1}_probability"] = probabilities.sum(axis=1, where=in_group)
    columns |= {f"p:{name}": probabilities[:, index] for index, name in enumerate(tree.classes)}
    return pd.DataFrame(columns).round(_DECIMALS)
