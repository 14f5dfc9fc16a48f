"""A map of what the network learned: cases that it sees as alike lie close together."""

import numpy as np
import plotly.graph_objects as go
from numpy.typing import NDArray

from hierviz.errors import InputError
from hierviz.hierarchy.embeddings.projection import project
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.metric import class_pairs
from hierviz.plots.label_map import scatter_map
from hierviz.plots.style import NEUTRAL
from hierviz.predictions.classes import Predictions

MOST_POINTS = 3_000
NEEDS_FEATURES = (
    "A map needs the model's inner description of each case, its features, and these predictions "
    "have none. Models trained here keep them; for your own, save them with hierviz.collect."
)


def place_cases(
    predictions: Predictions, method: str = "pca"
) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The rows on the map, a fixed random sample if there are many, and where each lies."""
    if predictions.features is None:
        raise InputError(NEEDS_FEATURES)
    rows = np.sort(np.random.default_rng(0).permutation(len(predictions))[:MOST_POINTS])
    return rows, project(predictions.features[rows], method, 2)


def feature_map(
    predictions: Predictions,
    rows: NDArray[np.intp],
    points: NDArray[np.float64],
    hierarchy: Hierarchy,
    level: int = 0,
) -> go.Figure:
    """Cases coloured by their true group at `level`; a cross was put in the wrong one.

    Each point's `customdata` is its position in `rows`.
    """
    true, predicted = (classes[rows] for classes in class_pairs(predictions, hierarchy))
    names, group_of = hierarchy.classes, hierarchy.group_index[level]
    texts = [f"{names[a]}, called {names[b]}" for a, b in zip(true, predicted, strict=True)]
    figure = scatter_map(points, true.astype(np.int64), hierarchy, level, texts=texts)
    wrong = group_of[true] != group_of[predicted]
    for trace in figure.data:
        crossed = wrong[list(trace.customdata)]
        trace.marker.update(
            symbol=np.where(crossed, "x", "circle").tolist(),
            size=np.where(crossed, 9, 6).tolist(),
            opacity=np.where(crossed, 1, 0.55).tolist(),
            line_width=0,
        )
        trace.update(selected_marker={"size": 14, "opacity": 1}, unselected_marker_opacity=0.35)
    key = {"symbol": "x", "size": 9, "color": NEUTRAL}
    figure.add_scatter(
        x=[None], y=[None], mode="markers", marker=key, name="wrong at this level", showlegend=True
    )
    return figure
