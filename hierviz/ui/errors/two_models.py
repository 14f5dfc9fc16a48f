"""Two models on the same cases: the differences, both matrices, and the cases that changed."""

from functools import partial

import streamlit as st

from hierviz.metrics.confusion import Axis, Confusion, cell_cases, count_confusions
from hierviz.review.comparison import ClassComparison, Comparison, compare
from hierviz.review.review import Review
from hierviz.review.topics.comparison import SPECIFICITY, changed_cases, on_the_page
from hierviz.ui.address import url_choice
from hierviz.ui.cache import large
from hierviz.ui.errors.cache import drawn_for, review_beside
from hierviz.ui.errors.cases import show_cell_cases
from hierviz.ui.errors.choices import choose_result, comparable_results
from hierviz.ui.errors.display import section
from hierviz.ui.errors.drawing import draw, page_view
from hierviz.ui.errors.matrix_component import Cell, Drawing, drawing_of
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

_LABELS = ("Model A", "Model B")


def show_two_models(review: Review) -> None:
    others = comparable_results(review)
    if not others:
        st.info(
            "There is no other model with these classes and cases yet. Import its predictions, "
            "with the same ids, on the Data page, or train one."
        )
        return
    with st.columns(3)[0]:
        other = choose_result("Compare with", others, key="against")
    baseline = review_beside(other, review)
    st.markdown(f"**Model A** is {md(other.label)}. **Model B** is {md(review.result.label)}.")
    view = page_view(review)
    compared = _comparison(baseline, review, int(view.value(SPECIFICITY)) / 100)
    draw(on_the_page(compared, view), compared.reviewed)
    if isinstance(compared, ClassComparison):
        section(
            "Both matrices, and their difference",
            "The first two share one colour scale. In the difference, blue is where Model B does "
            "better and orange where it does worse. Click a cell to see its cases.",
        )
        _matrices_panel(compared)
    draw([changed_cases(compared, view)], compared.reviewed)


@large
def _comparison(baseline: Review, review: Review, specificity: float) -> Comparison:
    return compare(baseline, review, _LABELS, specificity)


@st.fragment
def _matrices_panel(compared: ClassComparison) -> None:
    with user_errors():
        with st.container(horizontal=True, vertical_alignment="center"):
            view = choose_matrix_view(compared.reviewed.tree)
        axis = view.axis
        cell = selected_cell(axis)
        drawings = drawn_for(
            compared.reviewed, (compared.baseline, view), lambda: _drawings(compared, view)
        )
        titles = (*_LABELS, "Model B minus Model A")
        *places, cases_place = *st.columns(2, gap="medium"), *st.columns(2, gap="medium")
        for index, (place, title) in enumerate(zip(places, titles, strict=True)):
            name = title.lower().replace(" ", "-")
            with place:
                st.markdown(f"**{title}**")
                drawing, peak = drawings[index]
                show_matrix(drawing, view, cell, key=f"matrix-{name}", of="b" if index else "a")
                offer_matrix(partial(_matrix, compared, axis, index), view, name, peak)
        with cases_place:
            _show_cell(compared, axis, cell)


def _show_cell(compared: ClassComparison, axis: Axis, cell: Cell | None) -> None:
    if cell is None:
        st.caption("Click a cell of any of the three matrices to see its cases here.")
        return
    choose_cell(axis, cell)
    side = url_choice(
        "Cases of", ["a", "b"], key="of", default="b", widget=st.segmented_control,
        format_func=lambda side: f"Model {side.upper()}",
    )  # fmt: skip
    at = "ab".index(side)
    review, cases = (compared.baseline, compared.reviewed)[at], compared.matched.cases[at]
    st.caption(f"Marks and notes on these cases are kept with {md(review.result.label)}.")
    show_cell_cases(review, compared.matched.rows[at][cell_cases(cases, axis, *cell)], axis, cell)


def _matrices(compared: ClassComparison, axis: Axis) -> list[Confusion]:
    one, other = (count_confusions(cases, axis) for cases in compared.matched.cases)
    return [one, other, other.minus(one)]


def _matrix(compared: ClassComparison, axis: Axis, index: int) -> Confusion:
    return _matrices(compared, axis)[index]


def _drawings(compared: ClassComparison, view: MatrixView) -> list[tuple[Drawing, float]]:
    matrices = _matrices(compared, view.axis)
    peaks = [matrix.peak(view.scale, view.diagonal) for matrix in matrices]
    peaks[0] = peaks[1] = max(peaks[:2])
    return [
        (drawing_of(matrix, view.tree, view.scale, view.diagonal, peak), peak)
        for matrix, peak in zip(matrices, peaks, strict=True)
    ]
