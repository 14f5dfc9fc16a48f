"""The clickable matrix: what `matrix.js` is sent, and what it sends back."""

import json
import secrets
from collections.abc import Callable
from typing import Any

import numpy as np
import streamlit as st
from streamlit.components.v2 import component

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.confusion import Confusion, Scale
from hierviz.plots.confusion import (
    BAD,
    GOOD,
    block_height,
    branches,
    colour_strips,
    legend_text,
    matrix_asset,
)

Drawing = dict[str, str]
Cell = tuple[int, int]

_mount = component(
    "hierviz_matrix", html=matrix_asset("html"), css=matrix_asset("css"), js=matrix_asset("js")
)


def drawing_of(
    confusion: Confusion, tree: Hierarchy, scale: Scale, diagonal: bool, peak: float
) -> Drawing:
    """Only the cells with cases are sent, the strongest last so that they are drawn on top."""
    axis = confusion.axis
    cells = np.flatnonzero(confusion.counts)
    tones = confusion.tones(scale, diagonal, peak).ravel()
    cells = cells[np.argsort(np.abs(tones[cells]), kind="stable")]
    content = {
        "names": axis.names,
        "columnNames": axis.column_names,
        "paths": axis.paths,
        "blocks": [
            {
                "name": block.path[-1],
                "path": block.path,
                "start": block.start,
                "stop": block.stop,
                "depth": len(block.path) - len(axis.zoom) - 1,
                "height": block_height(axis, block),
            }
            for block in axis.blocks
        ],
        "branches": np.round(branches(axis), 3).tolist(),
        "strips": colour_strips(axis, tree),
        "cells": cells.tolist(),
        "counts": confusion.counts.ravel()[cells].round(2).tolist(),
        "shares": confusion.shares.ravel()[cells].round(4).tolist(),
        "tones": tones[cells].round(6).tolist(),
        "scale": scale,
        "isDifference": confusion.is_difference,
        "legend": legend_text(confusion, scale, peak),
        "good": GOOD,
        "bad": BAD,
    }
    # Encoded here, once: Streamlit would encode every number twice on each click.
    return {"id": secrets.token_hex(8), "json": json.dumps(content, separators=(",", ":"))}


def clickable_matrix(
    drawing: Drawing, selected: Cell | None, *, key: str, on_action: Callable[[str, Any], None]
) -> None:
    """`on_action` gets "cell" and [row, column], or "zoom" or "fold" and a group's path."""

    def forward() -> None:
        if action := st.session_state[key].get("action"):
            on_action(action["kind"], action["target"])

    _mount(data={**drawing, "selected": selected}, key=key, on_action_change=forward)


def still_matrix(drawing: Drawing, *, key: str) -> None:
    """A matrix that names the cell under the pointer, but opens nothing."""
    _mount(data={**drawing, "isStill": True}, key=key)
