"""Points in two or three dimensions, coloured by the group of their class."""

from collections.abc import Sequence

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from hierviz.figures.style import group_colours, plotly_text, styled
from hierviz.hierarchy.tree import Hierarchy, Indices

_MOST_LEGEND_ENTRIES = 24
_MOST_WRITTEN_NAMES = 300
_LETTERS_ACROSS, _LINES_DOWN = 130, 34
_MANY_POINTS = 1_000


def label_map(points: NDArray[np.float64], hierarchy: Hierarchy, level: int = 0) -> go.Figure:
    """A point for each class, with its name beside it if there is room."""
    classes = np.arange(len(hierarchy.classes))
    written = len(classes) <= _MOST_WRITTEN_NAMES
    return scatter_map(points, classes, hierarchy, level, texts=hierarchy.classes, written=written)


def scatter_map(
    points: NDArray[np.float64],
    classes: Indices,
    hierarchy: Hierarchy,
    level: int = 0,
    *,
    texts: Sequence[str],
    written: bool = False,
) -> go.Figure:
    """`classes` gives each point's class, and a point's `customdata` is its row.

    `texts` show on hover, and if `written` also on the map where they fit.
    """
    groups = hierarchy.group_index[level, classes]
    names, colours = hierarchy.group_names(level), np.array(group_colours(hierarchy, level))
    # A trace for each group makes the legend; past a readable legend, one trace is much faster.
    legend = len(names) <= _MOST_LEGEND_ENTRIES
    traces = groups if legend else np.zeros_like(groups)
    solid, many = points.shape[1] == 3, len(points) > _MANY_POINTS
    scatter = go.Scatter3d if solid else go.Scattergl if many else go.Scatter
    legible = _with_room(points, texts) if written else set()
    figure = go.Figure()
    for trace in np.unique(traces):
        rows = np.flatnonzero(traces == trace).tolist()
        figure.add_trace(
            scatter(
                **dict(zip("xyz", points[rows].T, strict=False)),
                name=plotly_text(names[trace]),
                showlegend=legend,
                mode="markers+text" if written else "markers",
                marker={
                    "color": colours[trace] if legend else colours[groups[rows]].tolist(),
                    "size": 5 if solid or many else 11,
                },
                text=[plotly_text(texts[row]) if row in legible else "" for row in rows],
                textposition="top center",
                hovertext=[plotly_text(f"{texts[row]} ({names[groups[row]]})") for row in rows],
                hoverinfo="text",
                customdata=rows,
            )
        )
    bare = {"showticklabels": False, "zeroline": False, "title": ""}
    figure.update_layout(scene={"xaxis": bare, "yaxis": bare, "zaxis": bare})
    figure.update_xaxes(bare, showgrid=False)
    figure.update_yaxes(bare, showgrid=False)
    return styled(figure, height=560)


def _with_room(points: NDArray[np.float64], texts: Sequence[str]) -> set[int]:
    """The rows whose text would not run into an earlier one's, on a map of the usual size."""
    extent = np.ptp(points[:, :2], axis=0).clip(min=1e-9)
    x, y = (points[:, :2] / extent * (_LETTERS_ACROSS, _LINES_DOWN)).T
    half_widths = np.array([len(text) / 2 for text in texts])
    kept: list[int] = []
    for row in range(len(points)):
        beside = abs(x[kept] - x[row]) < half_widths[kept] + half_widths[row]
        if not (beside & (abs(y[kept] - y[row]) < 1)).any():
            kept.append(row)
    return set(kept)
