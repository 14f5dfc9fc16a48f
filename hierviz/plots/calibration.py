"""Whether a model's confidence can be trusted, and what backing off buys."""

from collections.abc import Mapping

import pandas as pd
import plotly.graph_objects as go

from hierviz.metrics.decisions.back_off import BackOff
from hierviz.metrics.wording import tree_text
from hierviz.plots.marks import error_bars
from hierviz.plots.style import NEUTRAL, colour, plotly_text, styled


def reliability_figure(tables: Mapping[str, pd.DataFrame]) -> go.Figure:
    """A line per `reliability_table`. Below the diagonal, the model is surer than it should be."""
    figure = go.Figure()
    for index, (label, table) in enumerate(tables.items()):
        figure.add_scatter(
            x=table["confidence"].tolist(),
            y=table["accuracy"].tolist(),
            customdata=table["cases"].tolist(),
            error_y=error_bars(table, "accuracy") | {"color": colour(index)},
            name=plotly_text(label),
            mode="lines+markers",
            line_color=colour(index),
            hovertemplate="%{x:.0%} sure, %{y:.0%} right, in %{customdata:,} cases<extra></extra>",
        )
    figure.add_scatter(
        x=[0, 1],
        y=[0, 1],
        name="As sure as it is right",
        mode="lines",
        line={"color": NEUTRAL, "dash": "dash", "width": 1},
        hoverinfo="skip",
    )
    figure.update_xaxes(title="How sure the model was", tickformat=".0%", range=[0, 1.02])
    figure.update_yaxes(title="How often it was right", tickformat=".0%", range=[0, 1.02])
    return styled(figure, height=380)


def back_off_figure(curves: Mapping[str, pd.DataFrame], chosen: BackOff) -> go.Figure:
    """A line per `back_off_curve`, with the chosen rule marked on the first."""
    figure = go.Figure()
    for index, (label, curve) in enumerate(curves.items()):
        figure.add_scatter(
            x=curve["reach"].tolist(),
            y=curve["correct"].tolist(),
            customdata=curve["threshold"].tolist(),
            name=label,
            mode="lines",
            line={"color": NEUTRAL, "dash": "dash"} if index else {"color": colour(0)},
            hovertemplate=(
                "Threshold %{customdata:.0%}: %{y:.1%} correct, reach %{x:.1%}<extra></extra>"
            ),
        )
    figure.add_scatter(
        x=[chosen.reach],
        y=[chosen.correct.value],
        name="Your promise" if chosen.promised else "The fitted threshold",
        mode="markers",
        marker={"color": colour(1), "size": 12, "symbol": "diamond"},
        hovertemplate="%{y:.1%} correct, reach %{x:.1%}<extra></extra>",
    )
    figure.update_xaxes(
        title=f"Reach, on the {tree_text(chosen.hierarchy)}<br>0%: not sure, 100%: always a class",
        tickformat=".0%",
        range=[-0.02, 1.02],
    )
    figure.update_yaxes(title="Cases without a wrong answer", tickformat=".0%")
    return styled(figure, height=380)
