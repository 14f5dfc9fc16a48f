"""The step from class names to a tree."""

import pandas as pd
import streamlit as st

from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.clustering import cluster
from hierviz.hierarchy.embeddings.projection import project
from hierviz.hierarchy.embeddings.vectors import embed_labels
from hierviz.plots.dendrogram import dendrogram_figure
from hierviz.plots.label_map import small_label_map
from hierviz.ui.session import workspace
from hierviz.ui.widgets import show_figure

# The lists whose vectors ship with hierviz.
_LISTS = {"cifar10": "Animals and vehicles", "fashion": "Clothes", "chexpert": "Chest findings"}
_NUMBERS_SHOWN = 2


def names_to_tree() -> None:
    st.markdown(
        "A language model turns each name into a list of numbers, a **vector**. Names with similar"
        " meanings land close together, and joining the closest, again and again, makes a tree."
    )
    with st.container(horizontal=True, gap="large"):
        chosen = st.radio("Names", list(_LISTS), format_func=_LISTS.__getitem__, horizontal=True)
        names = builtin_tree(chosen).classes
        coarse, fine = st.slider("Groups at two levels", 2, len(names) - 1, (2, 4), width=300)
    vectors = embed_labels(names, cache=workspace().cache).vectors
    tree = cluster(names, vectors, {coarse, fine})
    numbers, picture, branches = st.columns([3, 4, 4])
    with numbers:
        st.markdown(f"**Each name becomes {vectors.shape[1]} numbers**")
        starts = [", ".join(f"{x:z.2f}" for x in row[:_NUMBERS_SHOWN]) + ", …" for row in vectors]
        st.dataframe(pd.DataFrame({"Name": names, "Vector": starts}), hide_index=True)
    with picture:
        st.markdown("**Flattened to a map**")
        show_figure(small_label_map(project(vectors), tree), "names-map", export=False)
    with branches:
        st.markdown("**Joined into a tree**")
        show_figure(dendrogram_figure(tree).update_layout(height=400), "names-tree", export=False)
    st.success(
        "Names know language, not medicine: choose the chest findings and see where *No Finding*"
        " lands. That is why an expert can correct the tree, on the Hierarchy page."
    )
