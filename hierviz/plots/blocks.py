"""Answers at any level of a tree, drawn on the grid of its classes: a coarse group is a block."""

from itertools import pairwise

import numpy as np
import plotly.graph_objects as go

from hierviz.hierarchy.tree import Hierarchy, Indices
from hierviz.plots.confusion import COLOUR_SCALE
from hierviz.plots.style import NEUTRAL, plotly_text, styled

_MOST_NAMED, _MOST_NUMBERED, _MOST_OUTLINED = 25, 12, 50
_LONGEST_NAME = 14
_STRONG = 0.7


def block_figure(tree: Hierarchy, level: int, true: Indices, predicted: Indices) -> go.Figure:
    """`true` and `predicted` are groups of the level. With none, it is the tree's empty frame."""
    groups, edges = _in_tree_order(tree, level)
    place, size = np.argsort(groups), len(groups)
    counts = np.bincount(place[true] * size + place[predicted], minlength=size**2)
    counts = counts.reshape(size, size)
    tones = np.sqrt(counts / counts.sum(axis=1, keepdims=True).clip(min=1)) * (1 - 2 * np.eye(size))
    heatmap = go.Heatmap(
        x=edges, y=edges, z=np.where(counts > 0, tones, np.nan).astype(np.float32), zmin=-1, zmax=1,
        colorscale=COLOUR_SCALE, showscale=False, hoverinfo="skip",
    )  # fmt: skip
    figure = styled(go.Figure([heatmap, _outlines(tree)]), height=420)
    if size <= _MOST_NUMBERED:
        # Faint cells take the theme's own ink, which suits the paper that shows through them.
        is_strong, middles = abs(tones) > _STRONG, (edges[1:] + edges[:-1]) / 2
        strong = np.where(is_strong, counts, "")
        figure.data[0].update(
            text=strong, texttemplate="%{text}", textfont={"color": "white"}, xgap=1, ygap=1
        )
        rows, columns = np.nonzero((counts > 0) & ~is_strong)
        faint = counts[rows, columns].astype(str)
        figure.add_scatter(
            x=middles[columns], y=middles[rows], text=faint, mode="text", hoverinfo="skip"
        )
    # The finest level whose names fit, whatever is being learned, so that the frame stands still.
    named = sum(count <= _MOST_NAMED for count in tree.group_counts) - 1
    groups, edges = _in_tree_order(tree, max(named, 0))
    names = [_short(tree.group_names(named)[group]) for group in groups] if named >= 0 else []
    axis = {
        "tickvals": ((edges[1:] + edges[:-1]) / 2)[: len(names)], "ticktext": names,
        "showgrid": False, "zeroline": False, "constrain": "domain", "fixedrange": True,
    }  # fmt: skip
    end = len(tree.classes) + 0.05
    figure.update_xaxes(axis, range=[-0.05, end], tickangle=-45, title="Predicted")
    figure.update_yaxes(axis, range=[end, -0.05], scaleanchor="x", title="True")
    return figure.update_layout(showlegend=False, margin={"t": 0, "r": 0})


def _in_tree_order(tree: Hierarchy, level: int) -> tuple[Indices, Indices]:
    """A level's groups, and the edges between them, counted in classes."""
    members = tree.group_index[level, tree.leaf_order]
    starts = np.flatnonzero(np.diff(members, prepend=-1))
    return members[starts], np.append(starts, len(members))


def _outlines(tree: Hierarchy) -> go.Scatter:
    squares = [(0, len(tree.classes))]
    for level, count in enumerate(tree.group_counts[:-1]):
        if count <= _MOST_OUTLINED:
            squares += pairwise(_in_tree_order(tree, level)[1].tolist())
    return go.Scatter(
        x=[x for a, b in squares for x in (a, b, b, a, a, None)],
        y=[y for a, b in squares for y in (a, a, b, b, a, None)],
        mode="lines", line={"color": NEUTRAL, "width": 1.2}, hoverinfo="skip",
    )  # fmt: skip


def _short(name: str) -> str:
    return plotly_text(name if len(name) <= _LONGEST_NAME else f"{name[: _LONGEST_NAME - 1]}…")
