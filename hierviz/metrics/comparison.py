"""Differences between two models, or two decision rules, whose rows are the same cases."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import pandas as pd

from hierviz.metrics.glossary import FEW_CASES, GLOSSARY
from hierviz.metrics.intervals import Estimate, Measured
from hierviz.metrics.metric import Graded
from hierviz.metrics.ranking import Ranking, mean_auc
from hierviz.metrics.registry import METRICS, headline_scores, of_findings
from hierviz.metrics.wording import difference_text, level_name
from hierviz.wording import NOT_DEFINED, percent

NO_CLEAR_DIFFERENCE = "no clear difference"
Rankings = Mapping[str, Ranking]


@dataclass(frozen=True, eq=False)
class Difference:
    """One score of two models."""

    key: str
    """The score's glossary key."""
    title: str
    first: Measured
    second: Measured

    @cached_property
    def change(self) -> Estimate:
        """Second minus first."""
        return (self.second - self.first).estimate

    @property
    def higher_is_better(self) -> bool:
        return self.key in METRICS and METRICS[self.key].higher_is_better

    @property
    def has_few_cases(self) -> bool:
        """A finding's score gets no verdict on a handful of patients."""
        patients = min(self.first.patients, self.second.patients)
        return self.key in of_findings() and patients < FEW_CASES

    @property
    def winner(self) -> int | None:
        """0 if the first model is clearly better, 1 if the second is."""
        if self.has_few_cases or self.change.spans_zero:
            return None
        return int((self.change.value > 0) == self.higher_is_better)

    def verdict(self, labels: tuple[str, str]) -> str:
        if math.isnan(self.change.value):
            return "cannot be measured"
        if self.has_few_cases:
            return "too few cases"
        return NO_CLEAR_DIFFERENCE if self.winner is None else f"{labels[self.winner]} is better"

    @property
    def change_text(self) -> str:
        return difference_text(self.key, self.change)

    @property
    def value_texts(self) -> list[str]:
        values = self.first.value, self.second.value
        if GLOSSARY[self.key].is_share:
            return [percent(value) for value in values]
        style = ".3f" if self.key == "auc" else ",.4f"
        return [NOT_DEFINED if math.isnan(value) else format(value, style) for value in values]


def differences(first: Graded, second: Graded) -> list[Difference]:
    """The headline metrics that have any cases to rest on."""
    before, after = headline_scores(first), headline_scores(second)
    return [
        Difference(key, GLOSSARY[key].title, score, after[key])
        for key, score in before.items()
        if score.cases
    ]


def level_differences(first: Graded, second: Graded) -> list[Difference]:
    """The share of cases in the wrong group, level by level."""
    found = []
    for level, group in enumerate(first.tree.group_index):
        one, other = (
            each.mean(group[each.predicted] != group[each.true]) for each in (first, second)
        )
        found.append(Difference("error_per_level", level_name(first.tree, level), one, other))
    return found


def auc_differences(first: Rankings, second: Rankings) -> list[Difference]:
    return [Difference("auc", name, first[name].auc, second[name].auc) for name in first]


def mean_auc_difference(first: Rankings, second: Rankings) -> Difference:
    return Difference("auc", "Mean AUC", mean_auc(first), mean_auc(second))


def sensitivity_differences(
    first: Rankings, second: Rankings, specificity: float
) -> list[Difference]:
    """Where each model's own ROC curve has `specificity`, whatever its saved thresholds."""
    found = []
    for name in first:
        one, other = (each[name].sensitivity_at(specificity) for each in (first, second))
        found.append(Difference("finding_sensitivity", name, one, other))
    return found


def difference_table(
    found: Sequence[Difference], labels: tuple[str, str], subject: str = "Metric"
) -> pd.DataFrame:
    """The differences as text. `subject` heads the column of their titles."""
    rows = [
        [each.title, *each.value_texts, each.change_text, each.verdict(labels)] for each in found
    ]
    return pd.DataFrame(rows, columns=[subject, *labels, "Difference", "Verdict"])


def metric_difference_table(first: Graded, second: Graded, labels: tuple[str, str]) -> pd.DataFrame:
    """The headline differences and those of the levels above the classes, each explained."""
    found = differences(first, second) + [
        replace(each, title=f"Wrong group at {each.title.lower()}")
        for each in level_differences(first, second)[:-1]
    ]
    meanings = [GLOSSARY[each.key].explanation for each in found]
    return difference_table(found, labels).assign(Meaning=meanings)
