"""Two models' scores per finding, on the same cases."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.hierarchy.names import match_names
from hierviz.metrics.comparison import NO_CLEAR_DIFFERENCE, distinct_labels, matching_rows
from hierviz.metrics.findings.ranking import Ranking, known_cells, mean_auc
from hierviz.metrics.glossary import FEW_CASES
from hierviz.metrics.intervals import Measured, Patients
from hierviz.metrics.wording import difference_text
from hierviz.predictions.findings import PRESENT, FindingScores
from hierviz.wording import NOT_DEFINED, counted, percent

BY_CHANCE = (
    "Grey is no clear difference. Each finding is judged on its own, so about one in twenty will "
    "seem to differ by chance."
)
_MOST_NAMED = 5


@dataclass(frozen=True, eq=False)
class Pair:
    """One figure of both models."""

    first: Measured
    second: Measured

    @property
    def difference(self) -> Measured:
        return self.second - self.first

    def verdict(self, labels: tuple[str, str]) -> str:
        difference = self.difference
        if np.isnan(difference.value):
            return "cannot be measured"
        if difference.patients < FEW_CASES:
            return "too few cases"
        if difference.estimate.spans_zero:
            return NO_CLEAR_DIFFERENCE
        return f"{labels[int(difference.value > 0)]} is better"


@dataclass(frozen=True, eq=False)
class FindingComparison:
    labels: tuple[str, str]
    cases: int
    specificity: float
    rankings: Mapping[str, tuple[Ranking, Ranking]]
    auc: Mapping[str, Pair]
    sensitivity: Mapping[str, Pair]
    """Where each model's own ROC curve has `specificity`, whatever its saved thresholds."""
    notes: tuple[str, ...]

    @property
    def mean_auc(self) -> Pair:
        sides = ({name: pair[side] for name, pair in self.rankings.items()} for side in (0, 1))
        return Pair(*map(mean_auc, sides))

    def sentences(self) -> list[str]:
        first, second = self.labels
        overall = self.mean_auc
        lead = f"Both scored the same {counted(self.cases, 'case')}."
        if overall.difference.cases:
            lead += (
                f" The mean AUC goes from {overall.first.value:.3f} for {first} to "
                f"{overall.second.value:.3f} for {second}, a change of "
                f"{difference_text('auc', overall.difference.estimate)}."
            )
        at = f"sensitivity at {100 * self.specificity:g}% specificity"
        return [lead, self._winners("AUC", self.auc), self._winners(at, self.sensitivity)]

    def table(self, measure: str) -> pd.DataFrame:
        """`measure` is "auc" or "sensitivity"; the figures are text."""
        is_auc = measure == "auc"
        rows = []
        for finding, pair in (self.auc if is_auc else self.sensitivity).items():
            values = [side.value for side in (pair.first, pair.second)]
            texts = [_area_text(value) if is_auc else percent(value) for value in values]
            change = difference_text(
                "auc" if is_auc else "finding_sensitivity", pair.difference.estimate
            )
            rows.append([finding, *texts, change, pair.verdict(self.labels)])
        return pd.DataFrame(rows, columns=["Finding", *self.labels, "Difference", "Verdict"])

    def _winners(self, measure: str, pairs: Mapping[str, Pair]) -> str:
        by_verdict: dict[str, list[str]] = {}
        for finding, pair in pairs.items():
            by_verdict.setdefault(pair.verdict(self.labels), []).append(finding)
        unclear = by_verdict.pop(NO_CLEAR_DIFFERENCE, [])
        parts = [f"{verdict} for {_few(names)}" for verdict, names in by_verdict.items()]
        parts += [f"{NO_CLEAR_DIFFERENCE} for {counted(len(unclear), 'finding')}"] * bool(unclear)
        return f"In {measure}: {'; '.join(parts)}."


def compare_findings(
    first: FindingScores,
    second: FindingScores,
    labels: tuple[str, str] = ("First", "Second"),
    specificity: float = 0.9,
) -> FindingComparison:
    """Pair cases by id and findings by name. Each finding uses the cases that both can judge."""
    labels = distinct_labels(labels)
    match = match_names(first.findings, second.findings)
    if not match.positions:
        raise InputError(
            f"The two score no finding in common: {listing(first.findings)} against "
            f"{listing(second.findings)}. Name the findings alike."
        )
    rows, other_rows = matching_rows(first, second)
    one, other = first.subset(rows), second.subset(other_rows)
    patients = Patients.of(other if one.groups is None else one)
    known, rankings = (known_cells(one), known_cells(other)), {}
    for ours, finding in enumerate(first.findings):
        if (theirs := match.positions.get(finding)) is None:
            continue
        both, present = known[0][:, ours] & known[1][:, theirs], one.truth[:, ours] == PRESENT
        conflicts = np.flatnonzero(both & (present != (other.truth[:, theirs] == PRESENT)))
        if len(conflicts):
            raise InputError(
                f"The two disagree on whether {counted(len(conflicts), 'case')} had {finding}, "
                f"such as id '{one.ids[conflicts[0]]}'. Import both with the same truth."
            )
        rankings[finding] = (
            Ranking.of(one.scores[:, ours], present, both, patients),
            Ranking.of(other.scores[:, theirs], present, both, patients),
        )
    notes = []
    sides = zip(labels, (first, second), (match.missing, match.unused), strict=True)
    for label, scores, findings in sides:
        if spare := len(scores) - len(rows):
            notes.append(f"Left out: {counted(spare, 'case')} that only {label} has.")
        if findings:
            notes.append(f"Not compared, as only {label} scores them: {listing(findings, 20)}.")
    return FindingComparison(
        labels,
        len(rows),
        specificity,
        rankings,
        {name: Pair(a.auc, b.auc) for name, (a, b) in rankings.items()},
        {
            name: Pair(a.sensitivity_at(specificity), b.sensitivity_at(specificity))
            for name, (a, b) in rankings.items()
        },
        tuple(notes),
    )


def _few(findings: list[str]) -> str:
    return ", ".join(findings) if len(findings) <= _MOST_NAMED else f"{len(findings):,} findings"


def _area_text(area: float) -> str:
    return NOT_DEFINED if np.isnan(area) else f"{area:.3f}"
