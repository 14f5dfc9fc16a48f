"""Every metric of a model that scores each finding, worked out when it is first asked for."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property, lru_cache
from typing import Any

import pandas as pd

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.decisions.cross_fit import of_other_patients
from hierviz.metrics.findings.performance import (
    Performance,
    limit_notes,
    performance,
    performance_table,
)
from hierviz.metrics.findings.reports import Reports
from hierviz.metrics.findings.sets import FindingSets
from hierviz.metrics.findings.thresholds import (
    Rule,
    Threshold,
    choose_threshold,
    threshold_notes,
)
from hierviz.metrics.gaps import GapScan, scan_gaps
from hierviz.metrics.intervals import Estimate, Patients
from hierviz.metrics.ranking import Ranking, mean_auc, rank_findings
from hierviz.metrics.registry import of_findings
from hierviz.metrics.scores import json_interval, json_number
from hierviz.metrics.splits import Split, find_splits
from hierviz.metrics.wording import estimate_columns
from hierviz.predictions.findings import FindingScores
from hierviz.wording import counted

_KEPT_THRESHOLDS = 256


@dataclass(frozen=True, eq=False)
class Evidence:
    """What no threshold changes, so that assessments at different thresholds can share it."""

    scores: FindingScores
    validation: FindingScores | None = None

    @cached_property
    def patients(self) -> Patients:
        return Patients.of(self.scores)

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        return rank_findings(self.scores, self.patients)

    @cached_property
    def mean_auc(self) -> Estimate:
        return mean_auc(self.rankings).estimate

    @cached_property
    def splits(self) -> tuple[list[Split], list[str]]:
        return find_splits(self.scores)

    @cached_property
    def held_out(self) -> FindingScores | None:
        """The validation rows that may set thresholds."""
        return None if self.validation is None else of_other_patients(self.validation, self.scores)

    @cached_property
    def threshold(self) -> Callable[[str, Rule], Threshold]:
        """A finding's threshold under a rule."""
        rankings, fallback = self.rankings, self.scores.cut
        held_out = {} if self.held_out is None else rank_findings(self.held_out)
        return lru_cache(_KEPT_THRESHOLDS)(
            lambda name, rule: choose_threshold(rule, rankings[name], held_out.get(name), fallback)
        )


@dataclass(frozen=True)
class FindingSummary:
    """The keys that `hierviz score --json` adds for findings. What does not exist is None."""

    cases: int
    set_severity: float | None
    findings: dict[str, dict[str, Any]]
    gaps: list[dict[str, Any]]
    """The largest first. Each `interval` is that of `inside` minus `outside`."""
    notes: list[str]
    """Where the thresholds came from, what was left out, and why a score is None."""

    def as_dict(self) -> dict[str, object]:
        return asdict(self)


@dataclass(frozen=True, eq=False)
class Assessment:
    evidence: Evidence
    tree: Hierarchy
    rules: Mapping[str, Rule]
    """One for every finding."""

    @cached_property
    def reports(self) -> Reports:
        evidence = self.evidence
        thresholds = {name: evidence.threshold(name, rule) for name, rule in self.rules.items()}
        return Reports(evidence.scores, thresholds, evidence.patients)

    @cached_property
    def findings(self) -> dict[str, Performance]:
        rankings = self.evidence.rankings
        return {name: performance(self.reports, name, each) for name, each in rankings.items()}

    @cached_property
    def table(self) -> pd.DataFrame:
        return performance_table(self.findings)

    @cached_property
    def estimates(self) -> dict[str, dict[str, Estimate]]:
        """The cross-fitted rates of each finding whose threshold was set on the scored cases."""
        return {
            name: performance(self.reports.cross_fitted, name, ranking).rates
            for name, ranking in self.evidence.rankings.items()
            if self.reports.thresholds[name].origin == "cross-fitted"
        }

    @cached_property
    def estimate_table(self) -> pd.DataFrame:
        return pd.DataFrame(
            {"finding": name}
            | estimate_columns(**{f"cross_fitted_{key}": rate for key, rate in rates.items()})
            for name, rates in self.estimates.items()
        )

    @property
    def tables(self) -> list[pd.DataFrame]:
        """For a sheet of paper or a terminal: `table` in two halves, then any estimates."""
        half = self.table.columns.get_loc("ppv")
        halves = [self.table.iloc[:, :half], self.table[["finding", *self.table.columns[half:]]]]
        return [*halves, self.estimate_table] if self.estimates else halves

    @cached_property
    def sets(self) -> FindingSets:
        return FindingSets(self.reports, self.tree)

    @cached_property
    def headline(self) -> dict[str, Estimate]:
        """By glossary key."""
        return {
            "mean_auc": self.evidence.mean_auc,
            "findings_found": self.sets.found,
            "alarmed_normals": self.sets.alarmed_normals,
            "set_severity": self.sets.severity,
        }

    @cached_property
    def gaps(self) -> GapScan:
        return scan_gaps(self.reports.reported, self.evidence.rankings, *self.evidence.splits)

    @property
    def threshold_notes(self) -> list[str]:
        evidence, thresholds = self.evidence, self.reports.thresholds
        notes = threshold_notes(thresholds, evidence.scores.units)
        shared = len(evidence.validation or ()) - len(evidence.held_out or ())
        if shared and any(each.target for each in thresholds.values()):
            notes.append(
                f"Not used for thresholds: {counted(shared, 'validation row')} of "
                f"{evidence.scores.units} that are also scored."
            )
        return notes

    @property
    def limits(self) -> list[str]:
        return limit_notes(self.findings.values(), self.evidence.scores.units)

    @property
    def summary(self) -> FindingSummary:
        named = {metric.name: metric for metric in of_findings().values()}
        findings = {
            name: {
                "positives": each.positives,
                **{key: json_number(each.estimates[one.key].value) for key, one in named.items()},
                "auc_interval": json_interval(each.auc),
                "threshold": each.threshold,
                "misses": each.misses,
                "false_alarms": each.false_alarms,
                "cross_fitted": _numbers(self.estimates.get(name, {})) or None,
            }
            for name, each in self.findings.items()
        }
        keys = ("finding", "column", "value", "measure", "inside", "outside")
        gaps = [
            {key: getattr(gap, key) for key in keys} | {"interval": json_interval(gap.difference)}
            for gap in self.gaps.gaps
        ]
        severity, notes = json_number(self.sets.severity.value), self.threshold_notes + self.limits
        return FindingSummary(len(self.evidence.scores), severity, findings, gaps, notes)


def _numbers(rates: Mapping[str, Estimate]) -> dict[str, float | None]:
    return {key: json_number(rate.value) for key, rate in rates.items()}
