"""The scan for groups of patients in which a finding is judged better or worse."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from hierviz.metrics.findings.influence import Mask, Measured, mean
from hierviz.metrics.findings.ranking import Ranking
from hierviz.metrics.findings.reports import Reports
from hierviz.metrics.findings.splits import OTHER_CASES, Split
from hierviz.metrics.glossary import FEW_CASES
from hierviz.metrics.intervals import Estimate

Measure = Literal["sensitivity", "specificity", "auc", "accuracy"]

FALSE_GAP_RATE = 0.05
"""The chance that a study with no true gap reports any."""
MOST_LEADS = 5


@dataclass(frozen=True)
class Gap:
    """One comparison. Of a column with two values, `value` is the one that does worse."""

    finding: str
    column: str
    value: str
    other: str
    measure: Measure
    inside: float
    outside: float
    difference: Estimate
    """Inside minus outside. The interval is not widened for the number of comparisons."""
    patients: int
    """On the smaller side."""
    p_value: float

    @property
    def is_judged(self) -> bool:
        return self.patients >= FEW_CASES


@dataclass(frozen=True)
class GapScan:
    comparisons: tuple[Gap, ...]
    gaps: tuple[Gap, ...]
    """Those that Holm's correction leaves, the largest first."""
    skipped: tuple[str, ...]
    """The columns that gave no split."""

    @property
    def judged(self) -> list[Gap]:
        return [each for each in self.comparisons if each.is_judged]

    @property
    def too_small(self) -> list[Gap]:
        return [each for each in self.comparisons if not each.is_judged]

    def leads(self, most: int = MOST_LEADS) -> list[Gap]:
        """The largest gaps. One in AUC only retells a group's gap in sensitivity or specificity."""
        told = {(gap.finding, gap.column, gap.value) for gap in self.gaps if gap.measure != "auc"}
        return [
            gap
            for gap in self.gaps
            if gap.measure != "auc" or (gap.finding, gap.column, gap.value) not in told
        ][:most]


def scan_gaps(
    reports: Reports,
    rankings: Mapping[str, Ranking],
    splits: Sequence[Split],
    skipped: Sequence[str] = (),
) -> GapScan:
    comparisons = []
    for column, finding in enumerate(reports.scores.findings):
        ranking, reported = rankings[finding], reports.reported[:, column]
        overall = _measures(ranking, reported)
        for split in splits:
            sides = [_measures(ranking.among(m), reported) for m in (split.inside, split.outside)]
            comparisons += [
                compare_sides(finding, split, measure, whole, sides[0][measure], sides[1][measure])
                for measure, whole in overall.items()
            ]
    return corrected_scan(comparisons, skipped)


def corrected_scan(comparisons: Sequence[Gap], skipped: Sequence[str] = ()) -> GapScan:
    gaps = _holm([each for each in comparisons if each.is_judged])
    by_size = sorted(gaps, key=lambda gap: -abs(gap.difference.value))
    return GapScan(tuple(comparisons), tuple(by_size), tuple(skipped))


def _measures(ranking: Ranking, reported: Mask) -> dict[Measure, Measured]:
    on, off, raised = ranking.present, ~ranking.present, reported[ranking.rows]
    return {
        "sensitivity": mean(raised[on], ranking.patients[on]),
        "specificity": mean(~raised[off], ranking.patients[off]),
        "auc": ranking.auc,
    }


def compare_sides(
    finding: str, split: Split, measure: Measure, whole: Measured, one: Measured, rest: Measured
) -> Gap:
    value, other = split.value, split.other
    if other != OTHER_CASES and one.value > rest.value:
        value, other, one, rest = other, value, rest, one
    apart = one - rest
    return Gap(
        finding, split.column, value, other, measure, one.value, rest.value, apart.change,
        apart.patients, _p_value(apart, whole, one, rest),
    )  # fmt: skip


def _p_value(apart: Measured, whole: Measured, one: Measured, rest: Measured) -> float:
    """Two-sided, on the larger of the variance seen and the one expected with no gap.

    A small group that happens to be all right shows no variance of its own.
    """
    from scipy.special import stdtr

    if apart.patients < FEW_CASES:
        return math.nan
    expected = whole.variance * whole.cases * (1 / one.cases + 1 / rest.cases)
    variance = max(apart.variance, expected)
    if variance < 1e-20:
        return 1.0
    freedom = one.patients + rest.patients - 2
    return float(2 * stdtr(freedom, -abs(apart.value) / math.sqrt(variance)))


def _holm(comparisons: Sequence[Gap]) -> Iterator[Gap]:
    for rank, gap in enumerate(sorted(comparisons, key=lambda each: each.p_value)):
        if gap.p_value * (len(comparisons) - rank) > FALSE_GAP_RATE:
            return
        yield gap
