"""The cases behind a gap between groups, and behind a difference between two models."""

from collections.abc import Sequence

import numpy as np

from hierviz.hierarchy.names import match_names
from hierviz.metrics.comparison import matching_rows
from hierviz.metrics.findings.reports import Mistake, Reports
from hierviz.metrics.gaps import Gap
from hierviz.metrics.intervals import Codes
from hierviz.metrics.splits import Split


def gap_mistakes(
    reports: Reports, splits: Sequence[Split], gap: Gap, kind: Mistake
) -> tuple[Codes, Codes]:
    """The finding's mistakes where the column has the gap's value, and on its other side."""
    split = next(
        each
        for each in splits
        if each.column == gap.column and gap.value in (each.value, each.other)
    )
    rows = reports.mistakes(gap.finding, kind)
    inside, outside = rows[split.inside[rows]], rows[split.outside[rows]]
    return (inside, outside) if gap.value == split.value else (outside, inside)


def shared_findings(first: Reports, second: Reports) -> dict[str, int]:
    """By the second model's name for each, its column in the first's scores."""
    return dict(match_names(second.scores.findings, first.scores.findings).positions)


def changed_rows(first: Reports, second: Reports, finding: str) -> dict[str, tuple[Codes, Codes]]:
    """The cases "fixed" and "broken" by the second model, as rows of the first and of the second.

    Each model is at its own thresholds. The cases that have the finding come first.
    """
    ours, theirs = matching_rows(first.scores, second.scores)
    before = ours, shared_findings(first, second)[finding]
    after = theirs, second.scores.findings.index(finding)
    true, reported = second.true[after], second.reported[after]
    changed = first.known[before] & second.known[after] & (first.reported[before] != reported)
    order = np.argsort(~true, kind="stable")
    kinds = {"fixed": changed & (reported == true), "broken": changed & (reported != true)}
    picked = {kind: order[mask[order]] for kind, mask in kinds.items()}
    return {kind: (ours[at], theirs[at]) for kind, at in picked.items()}
