"""A tree drawn from left to right, with a column for each level."""

from textwrap import wrap

import numpy as np
import plotly.graph_objects as go

from hierviz.hierarchy.tree import Hierarchy
from hierviz.plots.style import NEUTRAL, group_colours, plotly_text, styled
from hierviz.wording import shortened

_ROW_PIXELS, _LETTER_PIXELS = 18, 7
_LETTERS_IN_A_LINE, _MOST_LETTERS = 14, 60
_MOST_NAMED_ROWS = 250
_MOST_NAMED_LEVELS = 6


def dendrogram_figure(hierarchy: Hierarchy) -> go.Figure:
    """Names are written while they fit, and always show on hover."""
    size, depth = len(hierarchy.classes), hierarchy.depth
    named = size <= _MOST_NAMED_ROWS
    row_of_class = np.argsort(hierarchy.leaf_order)
    colour_of_class = np.array(group_colours(hierarchy, 0))[hierarchy.group_index[0]]
    above = np.full(size, (size - 1) / 2)
    branches: list[tuple[float | None, float | None]] = []
    nodes = []
    for level, groups in enumerate(hierarchy.group_index):
        rows = np.bincount(groups, row_of_class) / np.bincount(groups)
        members = np.unique(groups, return_index=True)[1]
        for row, parent_row in zip(rows.tolist(), above[members].tolist(), strict=True):
            branches += [(level, parent_row), (level, row), (level + 1, row), (None, None)]
        last = level == depth - 1
        # A group that only repeats its class's name needs no second label.
        names = hierarchy.group_names(level)
        labels = [
            _label(name, last) if last or name != hierarchy.paths[member][level + 1] else ""
            for name, member in zip(names, members, strict=True)
        ]
        written = named and (last or depth <= _MOST_NAMED_LEVELS)
        nodes.append(
            go.Scatter(
                x=np.full(len(rows), level + 1),
                y=rows,
                mode="markers+text" if written else "markers",
                marker={"color": colour_of_class[members].tolist(), "size": 8 if named else 4},
                text=labels,
                textposition="middle right" if last else "top left",
                hovertext=[plotly_text(name) for name in names],
                hoverinfo="text",
                cliponaxis=False,
            )
        )
        above = rows[groups]
    x, y = zip(*branches, strict=True)
    lines = go.Scatter(
        x=x, y=y, mode="lines", line={"color": NEUTRAL, "width": 1}, hoverinfo="skip"
    )
    figure = go.Figure([lines, *nodes], layout={"showlegend": False})
    figure.update_xaxes(
        range=[-0.05, depth + 0.05],
        tickvals=list(range(1, depth + 1)),
        ticktext=[*(f"Level {level}" for level in range(1, depth)), "Classes"],
        side="top",
        showgrid=False,
        zeroline=False,
    )
    figure.update_yaxes(visible=False, range=[size - 0.3, -1])
    styled(figure, height=max(340, 80 + _ROW_PIXELS * size) if named else 900)
    # The classes' names stand in the margin, which keeps its width however narrow the figure is.
    letters = min(max(map(len, hierarchy.classes)), _MOST_LETTERS) if named else 0
    return figure.update_layout(margin={"l": 30, "r": 30 + _LETTER_PIXELS * letters})


def _label(name: str, is_class: bool) -> str:
    if is_class:
        return plotly_text(shortened(name, _MOST_LETTERS))
    return "<br>".join(map(plotly_text, wrap(name, _LETTERS_IN_A_LINE, break_long_words=False)))
