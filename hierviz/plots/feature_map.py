"""A map of what the network learned: cases that it sees as alike lie close together."""

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from hierviz.hierarchy.tree import Hierarchy
from hierviz.plots.label_map import scatter_map
from hierviz.plots.style import NEUTRAL
from hierviz.predictions.classes import Indices

IN_TRAINING = -1
"""In place of an answer."""
_KINDS = ("test case", "wrong at this level", "training case")
_SYMBOLS, _SIZES, _OPACITIES = ("circle", "x", "diamond-open"), (6, 9, 6), (0.6, 1, 0.6)


def feature_map(
    points: NDArray[np.float64],
    true: Indices,
    predicted: Indices,
    hierarchy: Hierarchy,
    level: int = 0,
) -> go.Figure:
    """Cases coloured by their true group at `level`; a cross was put in the wrong one.

    Each point's `customdata` is its row in `points`.
    """
    names, group_of = hierarchy.classes, hierarchy.group_index[level]
    texts = [
        f"{names[own]}, " + ("in training" if said == IN_TRAINING else f"called {names[said]}")
        for own, said in zip(true, predicted, strict=True)
    ]
    figure = scatter_map(points, true.astype(np.int64), hierarchy, level, texts=texts)
    kinds = np.where(predicted == IN_TRAINING, 2, group_of[true] != group_of[predicted])
    for trace in figure.data:
        own = kinds[list(trace.customdata)]
        trace.marker.update(
            symbol=np.take(_SYMBOLS, own).tolist(),
            size=np.take(_SIZES, own).tolist(),
            opacity=np.take(_OPACITIES, own).tolist(),
            line_width=(own == 2).astype(int).tolist(),
        )
        trace.update(selected_marker={"size": 12, "opacity": 1}, unselected_marker_opacity=0.35)
    for kind in np.unique(kinds):
        key = {"symbol": _SYMBOLS[kind], "size": 9, "color": NEUTRAL}
        figure.add_scatter(
            x=[None], y=[None], mode="markers", marker=key, name=_KINDS[kind], showlegend=True
        )
    return figure.update_layout(dragmode="lasso")
