"""Two models on the same cases: the differences, both matrices, and the cases that changed."""

from functools import partial

import streamlit as st

from hierviz.metrics.comparison import (
    Paired,
    changed_cases,
)
from hierviz.metrics.confusion import Axis, Confusion, cell_cases, count_confusions
from hierviz.metrics.glossary import INTERVALS
from hierviz.plots.comparison import difference_figure
from hierviz.review.blocks import Table, points
from hierviz.review.classes import ClassReview
from hierviz.review.comparison import Comparison
from hierviz.review.findings import FindingReview
from hierviz.review.review import Review
from hierviz.ui.address import url_choice
from hierviz.ui.cache import large
from hierviz.ui.errors.cache import drawn_for, review_beside
from hierviz.ui.errors.cases import choose_change, show_cases, show_cell_cases
from hierviz.ui.errors.choices import choose_result, comparable_results
from hierviz.ui.errors.display import section, show_scores, show_text
from hierviz.ui.errors.findings.changed import show_changed_findings
from hierviz.ui.errors.findings.two_models import compare_per_finding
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
from hierviz.ui.widgets import show_figure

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
    if isinstance(baseline, FindingReview) and isinstance(review, FindingReview):
        compare_per_finding(baseline, review, _LABELS)
        show_changed_findings(baseline, review)
    else:
        _compare_classes(baseline.as_classes(), review.as_classes())


@large
def _comparison(baseline: ClassReview, review: ClassReview) -> Comparison:
    return Comparison.of(baseline, review, _LABELS)


def _compare_classes(baseline: ClassReview, review: ClassReview) -> None:
    compared = _comparison(baseline, review)
    both_notes = (compared.baseline.notes, compared.reviewed.basis)
    for label, notes in zip(_LABELS, both_notes, strict=True):
        if notes:
            st.caption(f"{label}: {md(' '.join(notes))}")
    show_text(points(compared.sentences))
    show_scores(Table(compared.table, "differences", "text"))
    st.caption(INTERVALS)
    show_figure(difference_figure(compared.paired, review.tree, _LABELS), "difference-per-level")
    section(
        "Both matrices, and their difference",
        "The first two share one colour scale. In the difference, blue is where Model B does "
        "better and orange where it does worse. Click a cell to see its cases.",
    )
    _matrices_panel(compared)
    _show_changed(compared)


@st.fragment
def _matrices_panel(compared: Comparison) -> None:
    with user_errors():
        with st.container(horizontal=True, vertical_alignment="center"):
            view = choose_matrix_view(compared.reviewed.tree)
        axis, paired = view.axis, compared.paired
        cell = selected_cell(axis)
        drawings = drawn_for(
            compared.reviewed, (compared.baseline, view), lambda: _drawings(paired, view)
        )
        titles = (*_LABELS, "Model B minus Model A")
        *places, cases_place = *st.columns(2, gap="medium"), *st.columns(2, gap="medium")
        for index, (place, title) in enumerate(zip(places, titles, strict=True)):
            name = title.lower().replace(" ", "-")
            with place:
                st.markdown(f"**{title}**")
                drawing, peak = drawings[index]
                show_matrix(drawing, view, cell, key=f"matrix-{name}", of="b" if index else "a")
                offer_matrix(partial(_matrix, paired, axis, index), view, name, peak)
        with cases_place:
            _show_cell(compared, axis, cell)


def _show_cell(compared: Comparison, axis: Axis, cell: Cell | None) -> None:
    if cell is None:
        st.caption("Click a cell of any of the three matrices to see its cases here.")
        return
    choose_cell(axis, cell)
    sides = {
        "a": (compared.baseline, compared.paired.first),
        "b": (compared.reviewed, compared.paired.second),
    }
    side = url_choice(
        "Cases of", list(sides), key="of", default="b", widget=st.segmented_control,
        format_func=lambda side: f"Model {side.upper()}",
    )  # fmt: skip
    review, cases = sides[side]
    st.caption(f"Marks and notes on these cases are kept with {md(review.result.label)}.")
    show_cell_cases(review, compared.rows_in(review, cell_cases(cases, axis, *cell)), axis, cell)


def _matrices(paired: Paired, axis: Axis) -> list[Confusion]:
    one, other = (count_confusions(cases, axis) for cases in (paired.first, paired.second))
    return [one, other, other.minus(one)]


def _matrix(paired: Paired, axis: Axis, index: int) -> Confusion:
    return _matrices(paired, axis)[index]


def _drawings(paired: Paired, view: MatrixView) -> list[tuple[Drawing, float]]:
    matrices = _matrices(paired, view.axis)
    peaks = [matrix.peak(view.scale, view.diagonal) for matrix in matrices]
    peaks[0] = peaks[1] = max(peaks[:2])
    return [
        (drawing_of(matrix, view.tree, view.scale, view.diagonal, peak), peak)
        for matrix, peak in zip(matrices, peaks, strict=True)
    ]


def _show_changed(compared: Comparison) -> None:
    section("The cases that changed", "Model B's answers, the largest change first.")
    paired, review = compared.paired, compared.reviewed
    kinds = {"fixed": paired.fixed, "broken": paired.broken}
    kind = choose_change({kind: len(rows) for kind, rows in kinds.items()})
    table = changed_cases(paired, review.tree, kinds[kind])
    if table.empty:
        st.markdown("There are none.")
        return
    rows = compared.rows_in(review, table.index.to_numpy())
    remarks = dict(zip(rows.tolist(), "Model A said " + table["first_answer"], strict=True))
    show_cases(review, rows, name="changed-cases", remarks=remarks)
