"""Differences with their intervals, a row each: between groups of patients, or between models."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import plotly.graph_objects as go

from hierviz.metrics.comparison import Difference
from hierviz.metrics.gaps import MEASURE_NAMES, Gap, GapScan
from hierviz.metrics.intervals import Estimate
from hierviz.metrics.splits import OTHER_CASES
from hierviz.plots.marks import add_interval, name_rows
from hierviz.plots.style import NEUTRAL, colour, plotly_text, styled

MOST_GAP_ROWS = 15


class _Row(NamedTuple):
    name: str
    difference: Estimate
    is_better: bool | None
    """None unless the difference is clear."""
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


def difference_figure(
    found: Sequence[Difference], labels: tuple[str, str], title: str
) -> go.Figure:
    """Blue where the second model is clearly better, orange where it is worse, else grey."""
    rows = [
        _Row(
            each.title,
            each.change,
            None if each.winner is None else each.winner == 1,
            " → ".join(each.value_texts),
        )
        for each in found
        if not math.isnan(each.change.value)
    ]
    side = "Right" if found[0].higher_is_better else "Left"
    return _forest(rows, f"{title}<br>{side} of zero, {plotly_text(labels[1])} is better")


def _gap_row(gap: Gap, is_clear: bool) -> _Row:
    against = "the rest" if gap.other == OTHER_CASES else gap.other
    name = f"{gap.finding}, {MEASURE_NAMES[gap.measure]}\n{gap.column}: {gap.value} vs {against}"
    style = ".3f" if gap.measure == "auc" else ".0%"
    is_better = gap.difference.value >= 0 if is_clear else None
    return _Row(name, gap.difference, is_better, f"{gap.inside:{style}} vs {gap.outside:{style}}")


def _forest(rows: Sequence[_Row], title: str) -> go.Figure:
    figure = go.Figure(layout={"showlegend": False})
    for position, row in enumerate(rows):
        points = row.difference.scaled(100)
        shade = NEUTRAL if row.is_better is None else colour(0 if row.is_better else 5)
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
