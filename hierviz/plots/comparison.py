"""The paired difference between two models, level by level."""

import plotly.graph_objects as go

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.comparison import Paired, level_differences
from hierviz.metrics.wording import difference_text, tree_text
from hierviz.plots.marks import add_interval, name_rows
from hierviz.plots.style import NEUTRAL, colour, plotly_text, styled


def difference_figure(
    paired: Paired, hierarchy: Hierarchy, labels: tuple[str, str] = ("the first", "the second")
) -> go.Figure:
    """Grey where the interval spans zero, blue where the second is better, orange where worse."""
    differences = level_differences(paired, hierarchy)
    figure = go.Figure(layout={"showlegend": False})
    for row, each in enumerate(differences):
        points = each.change.scaled(100)
        shade = NEUTRAL if points.spans_zero else colour(0 if points.value < 0 else 5)
        hover = f"{difference_text(each.key, each.change)}: {each.verdict(labels)}"
        add_interval(figure, row, points, shade, hover)
    name_rows(figure, [each.title for each in differences])
    figure.add_vline(0, line={"color": NEUTRAL, "dash": "dash", "width": 1})
    figure.update_xaxes(
        title=(
            f"Change in cases in the wrong group, in points, on the {tree_text(hierarchy)}"
            f"<br>Left of zero, {plotly_text(labels[1])} is better"
        ),
        rangemode="tozero",
    )
    return styled(figure, height=150 + 30 * len(differences))
