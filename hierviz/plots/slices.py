"""Slices as the tree's next level, each with its share of mistakes beside that of its class."""

from collections.abc import Sequence
from textwrap import shorten

import numpy as np
import plotly.graph_objects as go

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.slices.slice import Slice
from hierviz.plots.dendrogram import dendrogram_figure
from hierviz.plots.style import NEUTRAL, PALETTE

_ROW_PIXELS = 38
_LONGEST_LABEL = 52


def slice_figure(slices: Sequence[Slice], labels: Sequence[str], tree: Hierarchy) -> go.Figure:
    """Each label is a slice's size and what its cases share."""
    names = [each.subject.name for each in slices]
    paths = [
        (*tree.paths[at][-2:], shorten(f"{number}. {label}", _LONGEST_LABEL, placeholder="…"))
        for number, (at, label) in enumerate(zip(tree.class_indices(names), labels, strict=True), 1)
    ]
    grown = Hierarchy(tuple(paths))
    figure, rows = dendrogram_figure(grown), np.argsort(grown.leaf_order)
    outside, inside = [each.outside for each in slices], [each.inside for each in slices]
    shared = {"y": rows, "xaxis": "x2", "mode": "markers", "hovertemplate": "%{x:.0%}"}
    reach = {"array": np.subtract(inside, outside), "arrayminus": np.zeros(len(rows)), "width": 0}
    figure.update_traces(showlegend=False).add_scatter(
        x=outside, name="The others", marker={"color": NEUTRAL, "size": 9},
        error_x={"color": NEUTRAL, "symmetric": False, **reach}, **shared,
    ).add_scatter(
        x=inside, name="The slice", marker={"color": PALETTE[1], "size": 13}, **shared
    )  # fmt: skip
    figure.update_layout(
        xaxis={"domain": [0, 0.76], "range": [-0.3, grown.depth * 2.05], "visible": False},
        xaxis2={"domain": [0.78, 1], "range": [-0.05, 1.05], "anchor": "y", "tickformat": ".0%"},
        xaxis2_title="Mistakes",
        legend={"x": 1, "xanchor": "right"},
        showlegend=True,
        height=130 + _ROW_PIXELS * len(rows),
    )
    return figure
