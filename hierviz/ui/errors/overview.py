"""The opening view: one sentence, the matrix, the headline figures and a cell's cases."""

from functools import partial

import streamlit as st

from hierviz.metrics.confusion import cell_cases, count_confusions
from hierviz.metrics.glossary import INTERVALS
from hierviz.metrics.wording import tree_text
from hierviz.review.classes import ClassReview
from hierviz.ui.errors.cache import drawn_for
from hierviz.ui.errors.cases import show_cell_cases
from hierviz.ui.errors.display import show_estimate, show_sentences
from hierviz.ui.errors.matrix_component import Drawing, drawing_of
from hierviz.ui.errors.matrix_view import (
    MatrixView,
    choose_cell,
    choose_matrix_view,
    offer_matrix,
    selected_cell,
    show_matrix,
)
from hierviz.ui.layout import user_errors
from hierviz.ui.text import md

_HOW_TO_READ = (
    "Each row holds the cases of one true class, and each column what the model predicted. Right "
    "answers lie on the diagonal, in blue. Orange inside an outlined block is a mix-up between "
    "relatives; orange outside it left the group. Click a dot on the tree to zoom in."
)


def show_overview(review: ClassReview) -> None:
    _matrix_panel(review)
    with st.expander("All of this in words"):
        show_sentences(review.sentences)
        st.caption(f"{INTERVALS} Scored on the {md(tree_text(review.tree, review.tree_name))}.")


def _show_headline(review: ClassReview) -> None:
    with st.container(horizontal=True, key="headline", gap="xsmall"):
        for key, estimate in review.headline.items():
            show_estimate(key, estimate)


@st.fragment
def _matrix_panel(review: ClassReview) -> None:
    matrix_column, cases_column = st.columns([4, 3], gap="medium")
    with cases_column:
        st.markdown(f"**{md(review.lead)}**")
        _show_headline(review)
    with user_errors():
        with matrix_column.container(horizontal=True, vertical_alignment="center"):
            view = choose_matrix_view(review.tree)
            st.caption("Click a cell to see its cases.", help=_HOW_TO_READ, width="content")
        axis = view.axis
        with cases_column:
            cell = selected_cell(axis) or drawn_for(
                review, ("worst", view), partial(review.worst_cell, axis)
            )
            choose_cell(axis, cell)
            show_cell_cases(review, cell_cases(review.answers, axis, *cell), axis, cell)
        with matrix_column:
            drawing = drawn_for(review, view, lambda: _drawing(review, view))
            show_matrix(drawing, view, cell, key="matrix")
            offer_matrix(partial(count_confusions, review.answers, axis), view, "confusion-matrix")


def _drawing(review: ClassReview, view: MatrixView) -> Drawing:
    confusion = count_confusions(review.answers, view.axis)
    peak = confusion.peak(view.scale, view.diagonal)
    return drawing_of(confusion, view.tree, view.scale, view.diagonal, peak)
