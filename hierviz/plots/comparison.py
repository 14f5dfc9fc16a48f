"""Several models in one plot: their matrices, their scores over seeds, and their levels."""

import math
import textwrap
from collections.abc import Mapping, Sequence

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.confusion import Confusion, Scale
from hierviz.metrics.intervals import Estimate
from hierviz.plots.confusion import confusion_figure, fit_matrix, legend_text
from hierviz.plots.marks import name_rows
from hierviz.plots.style import NEUTRAL, colour, plotly_text, styled

_MOST_IN_A_ROW = 4
_COLOUR_BAR = {
    "len": 0.2, "x": 0.97, "xanchor": "right", "xref": "container",
    "y": 1, "yanchor": "top", "yref": "container", "title": {"text": ""},
}  # fmt: skip
_MATRICES_WIDTH, _NAMES_WIDTH = 720, 130
"""In pixels, on a page of a report. A slide is a little wider."""


Spread = tuple[Estimate, Sequence[float]]
"""A model's score, and that of each of its seeds."""


def shared_peak(matrices: Sequence[Confusion], scale: Scale, diagonal: bool) -> float:
    return max(each.peak(scale, diagonal) for each in matrices)


def matrices_figure(
    matrices: Mapping[str, Confusion], tree: Hierarchy, scale: Scale, diagonal: bool, scope: str
) -> go.Figure:
    """Each model's matrix under its name, all on one colour scale.

    Here and below, `scope` is a sentence on the cases and tree, which heads the plot on paper.
    """
    columns = min(len(matrices), _MOST_IN_A_ROW)
    rows, side = math.ceil(len(matrices) / columns), _MATRICES_WIDTH / max(columns, 2)
    titles = ["<br>".join(map(plotly_text, textwrap.wrap(n, int(side / 8)))) for n in matrices]
    figure = make_subplots(rows, columns, subplot_titles=titles, horizontal_spacing=0.015)
    figure.update_annotations(font_size=13)
    peak = shared_peak(list(matrices.values()), scale, diagonal)
    for index, matrix in enumerate(matrices.values()):
        place = {"row": index // columns + 1, "col": index % columns + 1}
        one = confusion_figure(matrix, tree, scale=scale, diagonal=diagonal, peak=peak)
        fit_matrix(one, side + _NAMES_WIDTH)
        one.data[0].update(showscale=index == 0, colorbar=_COLOUR_BAR)
        for trace in one.data:
            figure.add_trace(trace, **place)
        for annotation in one.layout.annotations:
            figure.add_annotation(annotation, **place)
        is_last = place["col"] == columns or index == len(matrices) - 1
        figure.update_xaxes(one.layout.xaxis, title_text="", **place)
        figure.update_yaxes(
            one.layout.yaxis, scaleanchor=f"x{index + 1}" if index else "x",
            constraintoward="top", showticklabels=is_last, **place,
        )  # fmt: skip
    height = round(rows * (side + 110) + 110)
    strength = legend_text(next(iter(matrices.values())), scale, peak)[-1]
    heading = f"{scope}<br>Rows are true, and columns predicted. {strength}."
    figure.update_layout(showlegend=False, meta={"aspect": height / 850, "heading": heading})
    return styled(figure, height=height).update_layout(
        margin_t=70 + 16 * max(each.count("<br>") for each in titles)
    )


def scores_figure(
    panels: Mapping[str, Mapping[str, Spread]], shares: Sequence[str], scope: str, height: int = 0
) -> go.Figure:
    """A panel for each score and a row for each model: its mean, interval and seeds.

    `shares` are the titles of the panels to show as percentages.
    """
    names = list(dict.fromkeys(name for panel in panels.values() for name in panel))
    figure = make_subplots(cols=len(panels), shared_yaxes=True, horizontal_spacing=0.05)
    for column, (title, panel) in enumerate(panels.items(), start=1):
        style, place = ".1%" if title in shares else ".3f", {"row": 1, "col": column}
        for name, (mean, seeds) in panel.items():
            row = names.index(name)
            figure.add_scatter(
                x=[mean.value], y=[row], error_x=_error_bars([mean]), mode="markers+text",
                marker={"color": colour(row), "size": 10}, text=[format(mean.value, style)],
                textposition="top center", cliponaxis=False, hoverinfo="x", **place,
            )  # fmt: skip
            if len(seeds) > 1:
                figure.add_scatter(
                    x=list(seeds), y=[row + 0.22] * len(seeds), mode="markers", hoverinfo="x",
                    marker={"color": colour(row), "size": 6, "opacity": 0.6}, **place,
                )  # fmt: skip
        figure.update_xaxes(title=title, tickformat=style.replace("%", "~%"), nticks=4, **place)
    name_rows(figure.update_xaxes(title_standoff=6), names)
    figure.update_layout(
        showlegend=False, meta={"aspect": 0.2 + 0.06 * len(names), "heading": scope}
    )
    return styled(figure, height=height or 110 + 44 * len(names)).update_layout(margin_t=15)


def parts_figure(
    models: Mapping[str, Mapping[str, Estimate]],
    title: str,
    is_share: bool,
    scope: str,
    height: int = 0,
) -> go.Figure:
    """A group of bars for each level or finding, with a bar for each model."""
    figure, style = go.Figure(layout={"showlegend": True}), ".1~%" if is_share else ".3~f"
    for index, (name, parts) in enumerate(models.items()):
        figure.add_bar(
            y=[each.value for each in parts.values()], error_y=_error_bars(list(parts.values())),
            name=plotly_text(name), marker_color=colour(index), hoverinfo="y+name",
        )  # fmt: skip
        figure.update_xaxes(tickvals=list(range(len(parts))), ticktext=[*map(plotly_text, parts)])
    figure.update_xaxes(title=plotly_text(title)).update_yaxes(tickformat=style, rangemode="tozero")
    figure.update_layout(meta={"aspect": 0.45, "heading": scope}, xaxis_title_standoff=6)
    return styled(figure, height=height or 340)


def _error_bars(estimates: Sequence[Estimate]) -> dict[str, object]:
    above, below = [e.high - e.value for e in estimates], [e.value - e.low for e in estimates]
    return {"array": above, "arrayminus": below, "color": NEUTRAL, "thickness": 1.2, "width": 3}
