"""Which findings are reported in place of which, and how far off the mistakes are."""

from functools import partial

import streamlit as st

from hierviz.metrics.confusion import SHARED_MISSES, Axis
from hierviz.metrics.glossary import GLOSSARY
from hierviz.metrics.wording import tree_text
from hierviz.plots.findings.misses import miss_figure
from hierviz.review.findings import FindingReview
from hierviz.ui.errors.cache import drawn_for
from hierviz.ui.errors.cases import show_cases
from hierviz.ui.errors.display import section, show_estimates
from hierviz.ui.errors.findings.thresholds import show_threshold_notes
from hierviz.ui.errors.matrix_component import Cell, drawing_of
from hierviz.ui.errors.matrix_view import (
    choose_cell,
    choose_matrix_view,
    offer_matrix,
    selected_cell,
    show_matrix,
)
from hierviz.ui.layout import user_errors
from hierviz.ui.text import md
from hierviz.ui.widgets import show_figure
from hierviz.wording import counted


def show_confusions(review: FindingReview) -> None:
    sets = review.assessment.sets
    st.markdown(f"{md(SHARED_MISSES)} **Click a cell to see its cases.**")
    _matrix_panel(review)
    section("How far off the mistakes are", md(" ".join(review.error_sentences)))
    if sets.true.any():
        show_figure(miss_figure(sets.miss_table()), "misses")
    show_estimates(sets.level_table(), "errors-per-level")
    st.caption(
        f"**Set severity:** {GLOSSARY['set_severity'].explanation} Scored on the "
        f"{md(tree_text(review.tree, review.tree_name))}."
    )


@st.fragment
def _matrix_panel(review: FindingReview) -> None:
    sets = review.assessment.sets
    with user_errors():
        matrix_column, cases_column = st.columns([3, 2], gap="medium")
        with matrix_column.container(horizontal=True, vertical_alignment="center"):
            view = choose_matrix_view(review.tree, tuple(sets.names))
        axis = view.axis
        confusion = drawn_for(review, ("counts", view), partial(sets.confusion, axis))
        peak = confusion.peak(view.scale, view.diagonal)
        draw = partial(drawing_of, confusion, view.tree, view.scale, view.diagonal, peak)
        cell = selected_cell(axis) or confusion.commonest_mistake(axis.size - 1)
        with matrix_column:
            show_matrix(drawn_for(review, view, draw), view, cell, key="matrix")
            offer_matrix(lambda: confusion, view, "confusion-matrix")
            show_threshold_notes(review)
        with cases_column:
            choose_cell(axis, cell)
            rows = sets.cell_cases(axis, *cell)
            st.markdown(f"{counted(len(rows), 'case')} {_describe(axis, cell)}.")
            if len(rows):
                show_cases(review, rows, name="cell-cases")


def _describe(axis: Axis, cell: Cell) -> str:
    (row, column), nothing = cell, axis.size - 1
    true, reported = f"**{md(axis.names[row])}**", f"**{md(axis.column_names[column])}**"
    if row == column:
        return "here: this cell counts nothing" if row == nothing else f"with {true} found"
    missed = "nothing missed" if row == nothing else f"{true} missed"
    false = "no false report" if column == nothing else f"{reported} falsely reported"
    return f"with {missed} and {false}"
