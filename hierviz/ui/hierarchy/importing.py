"""Starting from a tree that exists: a file, a built-in tree, or a spreadsheet to complete."""

from collections.abc import Sequence
from functools import partial
from itertools import zip_longest
from pathlib import Path

import pandas as pd
import streamlit as st

from hierviz.files.tables.reading import csv_bytes
from hierviz.hierarchy.builtin import BUILTINS, builtin_tree, builtin_tree_for
from hierviz.hierarchy.formats.graph import PARENT_RULE, Graph, Node
from hierviz.hierarchy.formats.reading import read_graph
from hierviz.hierarchy.formats.tables import blank_path_table
from hierviz.hierarchy.names import NameMatch, match_names, nearest_name
from hierviz.hierarchy.tree import Hierarchy
from hierviz.ui.address import showing
from hierviz.ui.hierarchy.draft import Proposal
from hierviz.ui.kept import keep, kept, recall
from hierviz.ui.text import md
from hierviz.ui.widgets import download_button, path_or_upload
from hierviz.workspace.home import file_stem

_MOST_LEFT_OVER = 200
_MOST_COMPARISONS = 200_000
_CHOICES_PER_PAGE = 12


def from_file(names: Sequence[str]) -> Proposal | None:
    path = path_or_upload(
        "Tree file",
        key="hierarchy_file",
        help="A path table or edge list (CSV, xlsx), A > B > C lines, indented text, JSON, "
        "Newick or OBO.",
    )
    if path is None:
        return None
    modified = path.stat().st_mtime_ns if path.exists() else 0
    graph = _graph(path, modified)
    st.caption(md(" ".join([f"Read as {graph.format}.", *graph.notes])))
    wanted = _classes_to_keep(names, graph.match(names)[1])
    classes = None if wanted is None else list(wanted)
    tree = Hierarchy(graph.paths(classes, _parent_choices(graph, classes, f"{path} {modified}")))
    return Proposal(_respelled(tree, wanted), f"Imported from {path.name}")


def from_spreadsheet(names: Sequence[str]) -> Proposal | None:
    st.markdown(
        "Fill in each class's groups, coarse to fine, then bring the file back. "
        "Add columns for more levels, or leave some empty."
    )
    download_button(
        "Download the classes as CSV", csv_bytes(blank_path_table(names)), "classes.csv"
    )
    return from_file(names)


def from_builtin(names: Sequence[str]) -> Proposal:
    fitting = builtin_tree_for(names)
    usual = list(BUILTINS).index(fitting[0]) if fitting else 0
    name = kept(
        st.selectbox, "Built-in tree", BUILTINS, usual, key=f"hierarchy_builtin_{usual}",
        format_func=lambda key: BUILTINS[key].title, width=400,
    )  # fmt: skip
    st.caption(BUILTINS[name].credit)
    tree = builtin_tree(name)
    if (wanted := _classes_to_keep(names, match_names(names, tree.classes))) is not None:
        tree = _respelled(tree.aligned_to(wanted), wanted)
    return Proposal(tree, f"The built-in {BUILTINS[name].title} tree")


@st.cache_resource(max_entries=2, show_spinner="Reading the tree…")
def _graph(path: Path, modified: int) -> Graph:
    return read_graph(path)


def _classes_to_keep(names: Sequence[str], match: NameMatch) -> dict[str, str] | None:
    """From the name to look for in the tree to the user's class; None keeps the whole tree."""
    missing, unused = match.missing, match.unused
    wanted = {name: name for name in names}
    if not missing and not unused:
        return wanted
    shown = missing[: min(_MOST_LEFT_OVER, _MOST_COMPARISONS // max(1, len(unused)))]
    nearest = {name: nearest_name(name, unused) for name in shown}
    with st.expander(
        f"Left over: {len(missing):,} of your classes, and {len(unused):,} of the tree's",
        expanded=0 < len(missing) < len(names),
    ):
        rows = zip_longest(missing, nearest.values(), unused[:_MOST_LEFT_OVER], fillvalue="")
        columns = ["only in your classes", "its nearest match", "only in the tree"]
        st.dataframe(pd.DataFrame(rows, columns=columns).fillna(""), hide_index=True, height=200)
    if missing:
        mendable = len({near for near in nearest.values() if near}) == len(missing)
        key = f"hierarchy_nearest_{file_stem(repr(nearest))}"
        if not (mendable and kept(st.checkbox, "Take the nearest matches for my classes", key=key)):
            st.warning("This tree lacks some of your classes, so it cannot train or score them.")
            return None
        wanted = {nearest.get(name) or name: name for name in names}
    if missing or kept(st.checkbox, "Prune the tree to my classes", True, key="hierarchy_prune"):
        return wanted
    return None


def _respelled(tree: Hierarchy, wanted: dict[str, str] | None) -> Hierarchy:
    if wanted is None:
        return tree
    return Hierarchy.from_paths((*path[:-1], wanted[path[-1]]) for path in tree.paths)


def _parent_choices(graph: Graph, classes: Sequence[str] | None, file: str) -> dict[Node, Node]:
    choices: dict[Node, Node] = dict(recall(f"hierarchy_parents_{file}", ()))
    several = list(graph.several_parents(classes, choices).items())
    if not several:
        return choices

    def choose(node: Node, parent: Node) -> None:
        keep(f"hierarchy_parents_{file}", list((choices | {node: parent}).items()))

    with st.expander(f"Several parents: choose for {len(several):,} of the nodes"):
        st.caption(PARENT_RULE)
        pages = -(-len(several) // _CHOICES_PER_PAGE)
        page = st.number_input(f"Page, of {pages}", 1, pages, width=160) if pages > 1 else 1
        columns = st.columns(3)
        shown = several[(page - 1) * _CHOICES_PER_PAGE :][:_CHOICES_PER_PAGE]
        for position, (node, parents) in enumerate(shown):
            key = f"hierarchy_parent_{file}_{node}"
            state = showing(key, choices.get(node, parents[0]), partial(choose, node))
            columns[position % 3].selectbox(
                md(graph.names[node]), parents, format_func=graph.names.__getitem__, **state
            )
    return choices
