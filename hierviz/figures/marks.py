"""Pieces that the figures of estimates share."""

from collections.abc import Sequence

import pandas as pd
import plotly.graph_objects as go

from hierviz.evaluation.glossary import GLOSSARY
from hierviz.figures.style import NEUTRAL, plotly_text

_LONGEST_TICK = 36


def error_bars(table: pd.DataFrame, key: str) -> dict[str, object]:
    """Plotly's `error_x` or `error_y`, from a table's `key`, `key_low` and `key_high`."""
    return {
        "array": (table[f"{key}_high"] - table[key]).tolist(),
        "arrayminus": (table[key] - table[f"{key}_low"]).tolist(),
        "color": NEUTRAL,
        "thickness": 1.2,
        "width": 3,
    }


def tick_format(key: str) -> str:
    return ".1~%" if GLOSSARY[key].is_share else ".3~f"


def name_rows(figure: go.Figure, names: Sequence[str]) -> None:
    """Label y = 0, 1, ... from the top down. As coordinates, equal names would be merged."""
    short = [
        name if len(name) <= _LONGEST_TICK else name[: _LONGEST_TICK - 1] + "…" for name in names
    ]
    figure.update_yaxes(
        tickvals=list(range(len(names))),
        ticktext=[plotly_text(name) for name in short],
        range=[len(names) - 0.5, -0.5],
        zeroline=False,
    )
