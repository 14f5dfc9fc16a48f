"""Other views of the tree being edited: its map, a comparison, and its files."""

from functools import partial

import streamlit as st

from hierviz.errors import listing
from hierviz.hierarchy.comparison import compare_trees
from hierviz.hierarchy.embeddings.projection import METHODS, project
from hierviz.hierarchy.embeddings.texts import codes_among
from hierviz.hierarchy.embeddings.vectors import LabelVectors, embed_labels, is_stored
from hierviz.hierarchy.formats.writing import FORMATS
from hierviz.metrics.wording import level_name
from hierviz.plots.dendrogram import dendrogram_figure
from hierviz.plots.label_map import label_map
from hierviz.ui.hierarchy.draft import Draft, Proposal
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.ui.widgets import download_button, show_figure, show_table
from hierviz.workspace.tree_references import fitting_trees
from hierviz.workspace.trees import saved_trees

_PROJECTIONS = (
    "Principal component analysis (PCA) keeps the widest spread, and uniform manifold "
    "approximation and projection (UMAP) the neighbours."
)
_project = st.cache_data(max_entries=8, show_spinner=False)(project)


def map_view(draft: Draft) -> None:
    tree, vectors = draft.tree, draft.vectors or _stored_vectors(draft)
    if vectors is None:
        st.info("The map needs vectors for these names. Embed them under *Cluster the names*.")
        return
    with st.container(horizontal=True, gap="large"):
        method = st.radio(
            "Projection", METHODS, format_func=str.upper, horizontal=True, help=_PROJECTIONS
        )
        dimensions = st.radio("Dimensions", [2, 3], horizontal=True)
        level = st.selectbox(
            "Colour by", range(tree.depth), format_func=partial(level_name, tree), width=260
        )
    waiting = "UMAP's first use takes a minute or two…" if method == "umap" else "Projecting…"
    with st.spinner(waiting, show_time=True):
        points = _project(vectors.vectors, method, dimensions)
    show_figure(label_map(points, tree, level), "label-map")
    st.caption(f"Names that {md(vectors.source)} finds alike lie close; the axes mean nothing.")


def _stored_vectors(draft: Draft) -> LabelVectors | None:
    names, cache = draft.tree.classes, workspace().cache
    if codes_among(names) or not is_stored(names, cache=cache):
        return None
    return embed_labels(names, cache=cache)


def compare_view(draft: Draft, proposal: Proposal | None) -> None:
    others = {tree.name: tree.hierarchy for tree in fitting_trees(workspace(), draft.tree.classes)}
    others |= {saved.name: saved.hierarchy for saved in saved_trees(workspace())}
    others.pop(draft.name, None)
    if proposal is not None and draft.saved is not None:
        others["the first tree"] = proposal.tree
    if not others:
        st.info("There is no other tree yet. Save this one, then start another.")
        return
    other = st.selectbox("Compare with", others, width=400)
    comparison = compare_trees(draft.tree, others[other])
    for side, names in (("this", comparison.only_first), ("the other", comparison.only_second)):
        if names:
            st.warning(md(f"Left out, since only {side} tree has them: {listing(names)}."))
    decimals = {"agreement": st.column_config.NumberColumn(format="%.2f")}
    show_table(comparison.levels, "tree-agreement", column_config=decimals)
    st.caption(
        "Each level is set against the other tree's closest level. Agreement is the adjusted Rand "
        "index: 1 for the same groups, about 0 for unrelated ones."
    )
    if comparison.moved.empty:
        st.success("No class has moved.")
    else:
        st.markdown(f"**Classes that moved: {len(comparison.moved):,}**")
        show_table(comparison.moved, "moved-classes")


def export_view(draft: Draft) -> None:
    with st.container(horizontal=True, gap="medium"):
        for form in FORMATS.values():
            content = partial(form.content, draft.tree.paths)
            download_button(form.title, content, f"tree{form.endings[0]}")
    show_figure(dendrogram_figure(draft.tree), "tree")
