"""Bars of how much each of a table's columns moved a score."""

import pandas as pd
import plotly.graph_objects as go

from hierviz.plots.style import NEUTRAL, colour, plotly_text, styled
from hierviz.saliency.overlap.scores import BASELINES

MOST_COLUMNS = 20


def attributions_figure(attributions: pd.DataFrame, title: str) -> go.Figure:
    """The rows (a table's columns) that matter most to the first model; a bar for each model."""
    largest = attributions.iloc[:, 0].abs().argsort(kind="stable").to_numpy()[::-1]
    shown = attributions.iloc[largest[:MOST_COLUMNS]]
    figure = go.Figure()
    for index, (label, values) in enumerate(shown.items()):
        figure.add_bar(
            x=values.tolist(),
            y=list(range(len(shown))),
            orientation="h",
            name=plotly_text(label),
            marker_color=NEUTRAL if label == BASELINES["random"] else colour(index),
            hovertemplate="%{x:.3g}",
        )
    figure.update_xaxes(title=plotly_text(title))
    figure.update_yaxes(
        tickvals=list(range(len(shown))),
        ticktext=[plotly_text(name) for name in shown.index],
        autorange="reversed",
    )
    return styled(figure, height=130 + len(shown) * (10 + 8 * shown.shape[1]))
