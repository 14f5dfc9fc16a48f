"""The two browser components: the dendrogram with its cuts, and the drag editor."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from hierviz.hierarchy.clustering import Dendrogram
from hierviz.hierarchy.comparison import steady_order
from hierviz.hierarchy.tree import Hierarchy
from hierviz.plots.style import group_colours
from hierviz.ui.outbox import Event, mount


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


def show_editor(
    tree: Hierarchy, before: Hierarchy | None, saved: bool, on_edit: Callable[[Event], None]
) -> None:
    """`on_edit` gets an action, the `version` of the tree it was made on, and its `retries`."""
    data = {
        "version": version(tree),
        "paths": [tree.paths[index] for index in steady_order(tree, before)],
        "counts": tree.group_counts,
        "colours": list(zip(tree.group_names(0), group_colours(tree, 0), strict=True)),
        "saved": saved,
    }
    _mount("editor", data, "edit", on_edit)


def version(tree: Hierarchy) -> str:
    """Unlike `hash`, the same after a restart."""
    return hashlib.sha256(repr(tree.paths).encode()).hexdigest()


def _mount(name: str, data: Event, trigger: str, handle: Callable[[Event], None]) -> None:
    mount(Path(__file__).with_name(name), data, trigger, handle, key=f"hierarchy_{name}")
