"""The current data: its samples, classes and split, and what was left out."""

import pandas as pd
import streamlit as st

from hierviz.data.dataset import Dataset
from hierviz.data.spec import SAMPLE
from hierviz.data.summary import class_table, describe, first_samples, sample_notes
from hierviz.hierarchy.builtin import tree_caution
from hierviz.plots.style import PALETTE
from hierviz.ui.address import select
from hierviz.ui.data.gallery import gallery
from hierviz.ui.deleting import confirm_delete
from hierviz.ui.downloads import name_downloads
from hierviz.ui.permissions import permissions
from hierviz.ui.session import workspace
from hierviz.ui.state import choose_data, current_dataset, current_spec, forget_datasets
from hierviz.ui.text import md
from hierviz.ui.widgets import show_table
from hierviz.wording import counted
from hierviz.workspace.data.corrections import correction_count, delete_corrections
from hierviz.workspace.data.listed import forget_spec
from hierviz.workspace.data.samples import memory_folder

EDITING = "data_to_edit"
"""The session key of the name and spec whose options are being changed."""
_SPLIT_HELP = {
    "train": "What the model learns from.",
    "validation": "Held back, to watch training and to choose settings.",
    "test": "Used once, for the final figures.",
}


def render() -> None:
    name = _choose_data()
    dataset = current_dataset()
    name_downloads(name)
    credit = " They are a part of Fashion-MNIST (Zalando, MIT licence)." if name == SAMPLE else ""
    st.markdown(md(" ".join([describe(dataset) + credit, *sample_notes(dataset)])))
    if dataset.warnings:
        st.warning("\n\n".join(map(md, dataset.warnings)), icon=":material/warning:")
    samples, classes = st.columns([6, 5], gap="large")
    with samples:
        if dataset.kind == "images":
            gallery(dataset)
        else:
            st.subheader("First rows", anchor=False)
            st.dataframe(first_samples(dataset), hide_index=True)
        _left_out(dataset)
    with classes:
        _classes(dataset)


def _choose_data() -> str:
    if not permissions().own_files:
        return SAMPLE
    with st.container(horizontal=True, vertical_alignment="bottom"):
        name = choose_data("Current data", width=320)
        if name != SAMPLE:
            st.button("Change options", icon=":material/tune:", on_click=_edit, args=(name,))
            st.button("Read again", icon=":material/refresh:", on_click=forget_datasets)
            _delete_button(name)
    return name


def _delete_button(name: str) -> None:
    key = f"delete_corrections_{name}"

    def offer_corrections() -> None:
        if count := correction_count(memory_folder(workspace(), current_spec().source)):
            st.checkbox(f"Also delete its {counted(count, 'correction')}", key=key)
            st.caption("Otherwise they come back when this data is added again.")

    def delete() -> None:
        if st.session_state.get(key):
            delete_corrections(workspace(), current_spec().source)
        forget_spec(workspace(), name)

    extent = "from this list, with any uploaded copy (your own files and its runs stay)"
    confirm_delete(name, name, extent, delete, key="data", also=offer_corrections)


def _edit(name: str) -> None:
    st.session_state[EDITING] = name, current_spec()
    select("view", "add")


def _classes(dataset: Dataset) -> None:
    st.subheader("Classes and split", anchor=False)
    for column, (part, rows) in zip(st.columns(3), dataset.split.parts.items(), strict=True):
        column.metric(part.title(), f"{len(rows):,}", help=_SPLIT_HELP[part])
    table = class_table(dataset)
    bars = st.column_config.ProgressColumn(
        format="localized", max_value=int(table["total"].max()), color=PALETTE[0]
    )
    show_table(table, "classes", column_config={"total": bars})
    if dataset.marks is not None:
        st.caption("An image counts once for each of its findings.")
    if dataset.tree is not None:
        caution = tree_caution(dataset.tree) or ""
        counts = ", ".join(map(str, dataset.tree.group_counts))
        st.caption(f"A tree is ready for these classes, with levels of {counts} groups. {caution}")


def _left_out(dataset: Dataset) -> None:
    if not dataset.left_out:
        return
    st.subheader("Left out", anchor=False)
    st.markdown(
        "\n".join(f"- **{count:,}**: {md(reason)}" for reason, count in dataset.left_out.items())
    )
    if dataset.unreadable:
        with st.expander("The images that could not be read"):
            causes = pd.DataFrame(dataset.unreadable.items(), columns=["image", "cause"])
            show_table(causes, "unreadable")
