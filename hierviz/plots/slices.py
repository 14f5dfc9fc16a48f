"""Slices as the tree's next level, each with its share of mistakes beside that of its class."""

from collections.abc import Sequence
from textwrap import shorten

import numpy as np
import plotly.graph_objects as go

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.slices.slice import Slice
from hierviz.plots.style import NEUTRAL, PALETTE, plotly_text, styled

_ROW_PIXELS = 36
_LONGEST_NAME, _LONGEST_LABEL = 26, 56


def slice_figure(slices: Sequence[Slice], labels: Sequence[str], tree: Hierarchy) -> go.Figure:
    """Each label is a slice's number, its size and what its cases share."""
    classes = tree.class_indices([each.subject.name for each in slices])
    paths = [(*tree.paths[at][-2:], label) for at, label in zip(classes, labels, strict=True)]
    order = sorted(range(len(paths)), key=paths.__getitem__)
    figure = _grown_tree([paths[at] for at in order])
    outside, inside = np.array([(slices[at].outside, slices[at].inside) for at in order]).T
    rows = np.arange(len(order))
    shared = {"y": rows, "xaxis": "x2", "mode": "markers", "hovertemplate": "%{x:.0%}"}
    reach = {"array": inside - outside, "arrayminus": 0 * rows, "color": NEUTRAL, "width": 0}
    others = {"color": NEUTRAL, "size": 9}
    figure.add_scatter(x=outside, name="The others", marker=others, error_x=reach, **shared)
    figure.add_scatter(x=inside, name="Slice", marker={"color": PALETTE[1], "size": 13}, **shared)
    figure.update_layout(
        xaxis={"domain": [0, 0.78], "range": [0, 1.7 * len(paths[0]) - 0.2], "visible": False},
        xaxis2={"domain": [0.8, 1], "range": [-0.05, 1.05], "anchor": "y", "tickformat": ".0%"},
        yaxis={"visible": False, "range": [len(rows) - 0.5, -0.9]},
    )
    styled(figure, height=120 + _ROW_PIXELS * len(rows))
    return figure.update_layout(xaxis2_title="Mistakes", legend={"x": 1, "xanchor": "right"})


def _grown_tree(paths: Sequence[tuple[str, ...]]) -> go.Figure:
    """A row for each path, with each group at the middle of its rows."""
    members: dict[tuple[str, ...], list[int]] = {}
    for row, path in enumerate(paths):
        for length in range(len(path) + 1):
            members.setdefault(path[:length], []).append(row)
    figure, height = go.Figure(), {node: np.mean(rows) for node, rows in members.items()}
    for node in filter(None, members):
        level, is_slice = len(node), len(node) == len(paths[0])
        name = shorten(node[-1], _LONGEST_LABEL, placeholder="…")
        if not is_slice and len(name) > _LONGEST_NAME:
            name = f"{name[:_LONGEST_NAME]}…"
        end = level - 0.7 * is_slice
        figure.add_scatter(
            x=[level - 1, level - 1, end], y=[height[node[:-1]], height[node], height[node]],
            mode="lines+text", line={"color": NEUTRAL, "width": 1}, hoverinfo="skip",
            text=["", "", f" {plotly_text(name)} "], showlegend=False, cliponaxis=False,
            textposition="middle right" if is_slice else "top left",
        )  # fmt: skip
    return figure
