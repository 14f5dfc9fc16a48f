"""Each finding's scores at its threshold, and the reason for any that cannot be given."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hierviz.errors import InputError
from hierviz.metrics.findings.reports import Reports
from hierviz.metrics.findings.thresholds import threshold_text
from hierviz.metrics.glossary import FEW_CASES
from hierviz.metrics.intervals import UNDEFINED, Estimate, proportion
from hierviz.metrics.ranking import Ranking
from hierviz.metrics.registry import of_findings
from hierviz.metrics.wording import estimate_columns
from hierviz.predictions.findings import UNCERTAIN
from hierviz.wording import counted

CALIBRATION_BANDS = 10


@dataclass(frozen=True)
class Performance:
    """One finding. A score that does not exist is NaN, and `notes` say why."""

    finding: str
    threshold: float
    positives: int
    negatives: int
    misses: int
    false_alarms: int
    estimates: dict[str, Estimate]
    """By the key of each `FindingMetric`."""
    notes: tuple[str, ...]
    patients: int
    """With the finding or without it, whichever are fewer."""

    @property
    def auc(self) -> Estimate:
        return self.estimates["auc"]

    @property
    def sensitivity(self) -> Estimate:
        return self.estimates["finding_sensitivity"]

    @property
    def specificity(self) -> Estimate:
        return self.estimates["finding_specificity"]

    @property
    def ppv(self) -> Estimate:
        return self.estimates["ppv"]

    @property
    def npv(self) -> Estimate:
        return self.estimates["npv"]

    @property
    def average_precision(self) -> Estimate:
        return self.estimates["average_precision"]

    @property
    def rates(self) -> dict[str, Estimate]:
        """The scores that depend on the threshold, by their names in JSON."""
        metrics = of_findings().values()
        return {each.name: self.estimates[each.key] for each in metrics if each.needs_threshold}

    @property
    def prevalence(self) -> float:
        return self.positives / (self.positives + self.negatives or math.nan)

    def at_prevalence(self, prevalence: float) -> tuple[Estimate, Estimate]:
        """The PPV and NPV where this share of cases has the finding, by Bayes' rule."""
        if not 0 < prevalence < 1:
            raise InputError(f"A prevalence is between 0 and 1, not {prevalence:g}.")
        hit, spare = self.sensitivity, self.specificity
        return (
            _predictive_value(hit.scaled(prevalence), _rest(spare).scaled(1 - prevalence)),
            _predictive_value(spare.scaled(1 - prevalence), _rest(hit).scaled(prevalence)),
        )


def performance(reports: Reports, finding: str, ranking: Ranking) -> Performance:
    column = reports.scores.findings.index(finding)
    true, reported = ranking.present, reports.reported[ranking.rows, column]
    metrics = of_findings().items()
    return Performance(
        finding,
        reports.thresholds[finding].value,
        ranking.positives,
        ranking.negatives,
        misses=int((true & ~reported).sum()),
        false_alarms=int((reported & ~true).sum()),
        estimates={key: metric.measure(ranking, reported).estimate for key, metric in metrics},
        notes=(
            *_left_out(reports, column),
            *_limits(finding, ranking, int(reported.sum())),
        ),
        patients=ranking.auc.patients,
    )


def limit_notes(findings: Collection[Performance], units: str) -> list[str]:
    """The cases that these findings leave out, and the scores that they lack or hardly have."""
    notes = [note for each in findings for note in each.notes]
    if few := [each.finding for each in findings if 0 < each.patients < FEW_CASES]:
        notes.append(
            f"Uncertain, with fewer than {FEW_CASES} {units} with the finding or without it: "
            f"{', '.join(few)}."
        )
    return notes


def performance_table(findings: Mapping[str, Performance]) -> pd.DataFrame:
    """Numeric, with `key`, `key_low` and `key_high` columns; `wording.readable` words it."""
    return pd.DataFrame(
        {"finding": name, "positives": each.positives}
        | estimate_columns(auc=each.auc)
        | {"finding_threshold": threshold_text(each.threshold)}
        | estimate_columns(**each.estimates)
        | {"misses": each.misses, "false_reports": each.false_alarms}
        for name, each in findings.items()
    )


def calibration_table(ranking: Ranking) -> pd.DataFrame | None:
    """Per tenth of the cases by score: the mean score, and the share that have the finding.

    None for scores that are not probabilities. Most scores of a rare finding are near 0, which
    bands of equal width would lump together.
    """
    if not ranking.holds_probabilities:
        return None
    scores = ranking.scores.astype(np.float64)
    edges = np.quantile(scores, np.linspace(0, 1, CALIBRATION_BANDS + 1)[1:-1])
    band = np.searchsorted(edges, scores)
    return pd.DataFrame(
        {"score": scores[rows].mean(), "cases": int(rows.sum())}
        | estimate_columns(observed=proportion(ranking.present[rows], ranking.patients[rows]))
        for rows in (band == number for number in np.unique(band))
    )


def _left_out(reports: Reports, column: int) -> list[str]:
    uncertain = int((reports.scores.truth[:, column] == UNCERTAIN).sum())
    unscored = int((~reports.known[:, column]).sum()) - uncertain
    reasons = {"an uncertain truth": uncertain, "no score": unscored}
    listed = " and ".join(f"{counted(n, 'case')} with {why}" for why, n in reasons.items() if n)
    return [f"{reports.scores.findings[column]} leaves out {listed}."] if listed else []


def _limits(name: str, ranking: Ranking, reported: int) -> list[str]:
    cases = len(ranking.rows)
    if cases == 0:
        return [f"No case has both a truth and a score for {name}, so it has no figures."]
    limits = {
        f"No case has {name}, so it has no AUC, average precision or sensitivity.": (
            ranking.positives == 0
        ),
        f"Every case has {name}, so it has no AUC or specificity.": ranking.negatives == 0,
        f"Every case has the same score for {name}, so no threshold can tell them apart.": (
            ranking.is_constant
        ),
        f"{name} is never reported at this threshold, so it has no PPV.": reported == 0,
        f"{name} is always reported at this threshold, so it has no NPV.": reported == cases,
    }
    return [limit for limit, applies in limits.items() if applies]


def _rest(share: Estimate) -> Estimate:
    return share.scaled(-1, offset=1)


def _predictive_value(right: Estimate, wrong: Estimate) -> Estimate:
    """`right / (right + wrong)`, its interval from theirs on the log scale (Zou's MOVER)."""
    total = right.value + wrong.value
    if not total > 0:
        return UNDEFINED
    if min(right.low, wrong.low) <= 0:
        low, high = right.low / (right.low + wrong.high), right.high / (right.high + wrong.low)
        return Estimate(right.value / total, low, high)
    odds = wrong.value / right.value
    down = math.hypot(math.log(right.value / right.low), math.log(wrong.high / wrong.value))
    up = math.hypot(math.log(right.high / right.value), math.log(wrong.value / wrong.low))
    return Estimate(1 / (1 + odds), 1 / (1 + odds * math.exp(down)), 1 / (1 + odds / math.exp(up)))
