"""What became of each finding's cases: found, or missed in one of three ways."""

import pandas as pd
import plotly.graph_objects as go

from hierviz.plots.marks import name_rows
from hierviz.plots.style import colour, styled

_KINDS = {
    "found": ("Found", 0),
    "near_misses": ("Near miss: a related finding instead", 4),
    "other_misses": ("Missed, though something is reported", 1),
    "silent_misses": ("Silent miss: nothing is reported", 5),
}


def miss_figure(table: pd.DataFrame) -> go.Figure:
    """Draw `FindingSets.miss_table`, for the findings that some case has."""
    table = table[table["positives"] > 0]
    table = table.assign(found=table["positives"] - table.filter(like="misses").sum(axis=1))
    figure = go.Figure(layout={"barmode": "stack"})
    for key, (title, hue) in _KINDS.items():
        if table[key].any():
            figure.add_bar(
                x=(table[key] / table["positives"]).tolist(),
                y=list(range(len(table))),
                customdata=table[key].tolist(),
                orientation="h",
                name=title,
                marker_color=colour(hue),
                hovertemplate="%{customdata:,} cases, %{x:.1%}",
            )
    name_rows(figure, table["finding"].tolist())
    figure.update_xaxes(title="Share of the cases with the finding", tickformat=".0%", range=[0, 1])
    styled(figure, height=130 + 24 * len(table))
    return figure.update_layout(showlegend=True, legend_traceorder="normal")
