"""The Errors page's lists of cases."""

from collections.abc import Mapping

import numpy as np
import streamlit as st

from hierviz.metrics.confusion import Axis
from hierviz.metrics.probabilities import confidence
from hierviz.predictions.classes import Indices
from hierviz.review.classes import ClassReview
from hierviz.review.review import Review
from hierviz.ui.address import url_choice
from hierviz.ui.errors.matrix_component import Cell
from hierviz.ui.reader import offer_name
from hierviz.ui.reading.making import offer_list
from hierviz.ui.text import md
from hierviz.ui.viewer.panel import show_viewer
from hierviz.wording import counted


def show_cell_cases(review: ClassReview, rows: Indices, axis: Axis, cell: Cell) -> None:
    true, predicted = (
        f"**{md(axis.names[index])}**"
        if index < len(axis.paths)
        else f"something outside **{md(axis.zoom[-1])}**"
        for index in cell
    )
    if len(rows) == 0:
        st.markdown(f"No case of {true} was called {predicted}.")
        return
    verb, order = "was" if len(rows) == 1 else "were", ""
    if review.predictions.probabilities is not None and len(rows) > 1:
        rows = rows[np.argsort(-confidence(review.predictions)[rows], kind="stable")]
        order = " The most confident answers come first."
    st.markdown(f"{counted(len(rows), 'case')} of {true} {verb} called {predicted}.{order}")
    show_cases(
        review, rows, name="cell-cases", title=" called ".join(axis.names[at] for at in cell)
    )


def show_cases(
    review: Review,
    rows: Indices,
    *,
    name: str,
    remarks: Mapping[int, str] | None = None,
    title: str = "",
) -> None:
    """The viewer, and the offer to hand its cases to other readers."""
    if len(rows) == 0:
        st.markdown("There are none.")
        return
    shown = show_viewer(review, rows, name=name, remarks=remarks, title=title)
    with st.container(horizontal=True, gap="medium"):
        if len(shown):
            offer_list(review, shown, key=name)
        offer_name(name)


def choose_change(counts: Mapping[str, int]) -> str:
    """Whether to show the cases that Model B has fixed, or those that it has broken."""
    return url_choice(
        "Cases", list(counts), key="changed", widget=st.segmented_control,
        format_func=lambda kind: f"{kind.title()} by Model B ({counts[kind]:,})",
        label_visibility="collapsed",
    )  # fmt: skip
