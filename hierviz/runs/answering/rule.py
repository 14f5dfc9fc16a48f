"""How a model's probabilities become its answers."""

from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel, PositiveFloat, model_validator

from hierviz.hierarchy.levelling import NamePath
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.decisions.promise import (
    DECIMALS,
    NOT_SURE,
    answer_names,
    best_paths,
    levels_above,
)
from hierviz.metrics.probabilities import least_distant_columns, path_probabilities
from hierviz.predictions.classes import Floats, Indices
from hierviz.workspace.home import FORMAT_VERSION

SMALLEST_PROBABILITY = 1e-37
FINDING_SEPARATOR = "|"
SURE_FROM = 0.8
"""Below this probability a class is an unsure answer, by any rule. So is every group."""
CLOSE_ODDS = 2.0
"""A finding is unsure if its odds are within this factor of its threshold's."""


class Decided(NamedTuple):
    names: list[str]
    levels: Indices
    """How many levels each answer gives: 0 is "not sure", and the tree's depth a class."""
    classes: Indices
    """The class on whose path the answer lies; with findings, the one of the highest score."""
    along: NDArray[np.float64]
    """N x L: the probability of each node on that path."""
    unsure: NDArray[np.bool_]


class DecisionRule(BaseModel, frozen=True):
    """Everything is in the order of the model's classes. With findings, the first is No Finding."""

    format: int = FORMAT_VERSION
    paths: tuple[NamePath, ...]
    """The tree that answers come from."""
    decision: Literal["top1", "min-risk", "promise", "thresholds"] = "top1"
    temperature: PositiveFloat = 1.0
    costs: tuple[tuple[float, ...], ...] | None = None
    """For min-risk: rows true and columns answered. None stands for the tree's distances."""
    correctness: float | None = None
    """The share of right answers that a promise claims. None once test cases contradict it."""
    is_set_on_test: bool = False
    """Whether test cases set a promise's threshold, as they contradicted the validation cases'."""
    evidence: str = ""
    """What the run's test cases say of a promise. Without it, nothing is claimed."""
    thresholds: tuple[float, ...] = ()
    """For a promise, the one that an answer must pass. For findings, what each must reach."""

    @model_validator(mode="after")
    def _fits_its_tree(self) -> Self:
        count = len(self.tree.classes)
        thresholds = {"promise": 1, "thresholds": count - 1}.get(self.decision, 0)
        has_costs = self.costs is None or np.shape(self.costs) == (count, count)
        if len(self.thresholds) != thresholds or not has_costs:
            raise ValueError("the thresholds or costs do not fit the classes")
        return self

    @cached_property
    def tree(self) -> Hierarchy:
        return Hierarchy(self.paths)

    @property
    def sentence(self) -> str:
        if self.decision == "thresholds":
            pairs = zip(self.tree.classes[1:], self.thresholds, strict=True)
            each = ", ".join(f"{name} {threshold:g}" for name, threshold in pairs)
            return f"It reports each finding whose score reaches its threshold: {each}."
        if self.decision == "promise" and self.thresholds[0] <= 0:
            answer = "the most probable class, however unsure it is"
        elif self.decision == "promise":
            least = f"{100 * self.thresholds[0]:g}%"
            answer = f'the finest class or group that is over {least} probable, or "{NOT_SURE}"'
        elif self.decision == "min-risk":
            measure = "distance in the tree" if self.costs is None else "cost, by your costs"
            answer = f"the class of least expected {measure}"
        else:
            answer = "the most probable class"
        rescaled = "" if self.temperature == 1 else f", at temperature {self.temperature:.2f}"
        return f"It answers with {answer}{rescaled}. {self.evidence}".rstrip()

    def apply(self, probabilities: Floats) -> Decided:
        if self.decision == "thresholds":
            return self._findings(probabilities)
        tree, tempered = self.tree, self._tempered(probabilities)
        classes, along = best_paths(tempered, tree)
        if self.decision == "min-risk":
            classes = (
                least_distant_columns(tempered, tree, np.arange(len(tree.classes)))
                if self.costs is None
                else (tempered @ np.array(self.costs)).argmin(axis=1)
            )
            along = path_probabilities(tempered, tree, classes)
        levels = np.full(len(classes), tree.depth - 1)
        if self.decision == "promise":
            levels = levels_above(along, self.thresholds[0])
        unsure = (levels < tree.depth - 1) | (along[:, -1].round(DECIMALS) < SURE_FROM)
        return Decided(answer_names(tree, classes, levels), levels + 1, classes, along, unsure)

    def _tempered(self, probabilities: Floats) -> Floats:
        if self.temperature == 1:
            return probabilities
        logits = np.log(np.maximum(probabilities, SMALLEST_PROBABILITY, dtype=np.float64))
        weights = np.exp((logits - logits.max(axis=1, keepdims=True)) / self.temperature)
        return np.asarray(weights / weights.sum(axis=1, keepdims=True))

    def _findings(self, scores: Floats) -> Decided:
        normal, findings = self.tree.classes[0], np.array(self.tree.classes[1:])
        own, thresholds = scores[:, 1:], np.array(self.thresholds, scores.dtype)
        names = [FINDING_SEPARATOR.join(findings[row]) or normal for row in own >= thresholds]
        odds, limit = own * (1 - thresholds), thresholds * (1 - own)
        close = (odds < CLOSE_ODDS * limit) & (limit < CLOSE_ODDS * odds)
        levels, highest = np.full(len(own), self.tree.depth), own.argmax(axis=1) + 1
        return Decided(names, levels, highest, np.empty((len(own), 0)), np.any(close, axis=1))
