"""Differences with their intervals, a row each: between groups of patients, or between models."""

from collections.abc import Sequence
from typing import NamedTuple

import plotly.graph_objects as go

from hierviz.metrics.findings.comparison import FindingComparison
from hierviz.metrics.gaps import MEASURE_NAMES, Gap, GapScan
from hierviz.metrics.intervals import Estimate
from hierviz.metrics.splits import OTHER_CASES
from hierviz.plots.marks import add_interval, name_rows
from hierviz.plots.style import NEUTRAL, colour, plotly_text, styled

MOST_GAP_ROWS = 15


class _Row(NamedTuple):
    name: str
    difference: Estimate
    is_clear: bool
    remark: str


def gap_figure(scan: GapScan) -> go.Figure:
    """The largest distinct gaps; with none, in grey, the comparisons that came closest."""
    shown = scan.leads(MOST_GAP_ROWS)
    if not shown:
        shown = sorted(scan.judged, key=lambda each: each.p_value)[:5]
    return _forest(
        [_gap_row(gap, bool(scan.gaps)) for gap in shown],
        "Difference in points, with its 95% interval<br>Left of zero, the group named first does "
        "worse" + ("" if scan.gaps else "<br>These came closest, but chance could explain them"),
    )


def comparison_figure(comparison: FindingComparison, measure: str) -> go.Figure:
    """`measure` is "auc" or "sensitivity". Grey where neither model is clearly better."""
    labels = comparison.labels
    pairs = comparison.auc if measure == "auc" else comparison.sensitivity
    rows = [
        _Row(
            finding,
            pair.difference.estimate,
            pair.verdict(labels).endswith("is better"),
            _figures(measure, pair.first.value, "→", pair.second.value),
        )
        for finding, pair in pairs.items()
        if pair.difference.cases
    ]
    what = "AUC" if measure == "auc" else f"sensitivity at {comparison.specificity:.0%} specificity"
    better = f"Right of zero, {plotly_text(labels[1])} is better"
    return _forest(rows, f"Change in {what}, in points<br>{better}")


def _gap_row(gap: Gap, is_clear: bool) -> _Row:
    against = "the rest" if gap.other == OTHER_CASES else gap.other
    name = f"{gap.finding}, {MEASURE_NAMES[gap.measure]}\n{gap.column}: {gap.value} vs {against}"
    return _Row(
        name, gap.difference, is_clear, _figures(gap.measure, gap.inside, "vs", gap.outside)
    )


def _figures(measure: str, one: float, joint: str, other: float) -> str:
    style = ".3f" if measure == "auc" else ".0%"
    return f"{one:{style}} {joint} {other:{style}}"


def _forest(rows: Sequence[_Row], title: str) -> go.Figure:
    figure = go.Figure(layout={"showlegend": False})
    for position, row in enumerate(rows):
        points = row.difference.scaled(100)
        shade = colour(5 if points.value < 0 else 0) if row.is_clear else NEUTRAL
        hover = f"{points.value:+.1f} points ({points.low:+.1f} to {points.high:+.1f})"
        add_interval(figure, position, points, shade, hover)
    remarks = [
        {"text": row.remark, "y": position, "x": 1, "xref": "paper", "xanchor": "left"}
        for position, row in enumerate(rows)
    ]
    figure.update_layout(annotations=[each | {"showarrow": False} for each in remarks])
    name_rows(figure, [row.name for row in rows])
    figure.add_vline(0, line={"color": NEUTRAL, "dash": "dash", "width": 1})
    figure.update_xaxes(title=title, rangemode="tozero")
    lines = max((row.name.count("\n") + 1 for row in rows), default=1)
    styled(figure, height=110 + (10 + 14 * lines) * len(rows))
    return figure.update_layout(margin={"r": 110, "t": 10})
