"""The two browser components: the dendrogram with its cuts, and the drag editor."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import streamlit as st

from hierviz.figures.style import group_colours
from hierviz.hierarchy.clustering import Dendrogram
from hierviz.hierarchy.tree import Hierarchy

Event = dict[str, Any]


def show_dendrogram(
    dendrogram: Dendrogram, tree: Hierarchy, on_cuts: Callable[[Event], None]
) -> None:
    """`tree` is the present cut. `on_cuts` gets `{"counts": [...]}`."""
    colours = group_colours(tree, 0)
    data = {
        "names": dendrogram.names,
        "order": dendrogram.leaf_order().tolist(),
        "merges": dendrogram.merges[:, :3].tolist(),
        "colours": [colours[group] for group in tree.group_index[0]],
        "cuts": tree.group_counts[:-1],
    }
    _mount("dendrogram", data, "cuts", on_cuts)


def show_editor(tree: Hierarchy, handled: str | None, on_edit: Callable[[Event], None]) -> None:
    """`handled` is the id of the last edit received; the editor sends the next only after it."""
    data = {
        "version": str(hash(tree)),
        "paths": tree.paths,
        "counts": tree.group_counts,
        "colours": list(zip(tree.group_names(0), group_colours(tree, 0), strict=True)),
        "handled": handled,
    }
    _mount("editor", data, "edit", on_edit)


def _mount(name: str, data: Event, trigger: str, handle: Callable[[Event], None]) -> None:
    html, css, js = (
        Path(__file__).with_name(f"{name}.{ending}").read_text(encoding="utf-8")
        for ending in ("html", "css", "js")
    )
    key = f"hierarchy_{name}"

    def receive() -> None:
        if event := st.session_state[key].get(trigger):
            handle(event)

    callback: dict[str, Any] = {f"on_{trigger}_change": receive}
    st.components.v2.component(key, html=html, css=css, js=js)(key=key, data=data, **callback)
