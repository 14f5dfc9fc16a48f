"""Two models on the same cases: the differences, both matrices, and the cases that changed."""

from dataclasses import replace
from functools import partial

import streamlit as st

from hierviz.evaluation.comparison import (
    Paired,
    changed_cases,
    comparison_sentences,
    difference_table,
    pair,
)
from hierviz.evaluation.confusion import Axis, Confusion, cell_cases, count_confusions
from hierviz.evaluation.glossary import INTERVALS
from hierviz.figures.comparison import difference_figure
from hierviz.ui.errors.cases import show_cases, show_cell_cases
from hierviz.ui.errors.choices import choose_result, comparable_results
from hierviz.ui.errors.display import section, show_explained, show_sentences
from hierviz.ui.errors.matrix_component import Drawing, drawing_of
from hierviz.ui.errors.matrix_view import (
    MatrixView,
    choose_cell,
    choose_matrix_view,
    offer_matrix,
    selected_cell,
    show_matrix,
)
from hierviz.ui.errors.subject import Subject, predictions_of
from hierviz.ui.layout import user_errors
from hierviz.ui.text import md
from hierviz.ui.widgets import show_figure

_LABELS = ("Model A", "Model B")


def show_two_models(subject: Subject) -> None:
    others = comparable_results(subject)
    if not others:
        st.info(
            "There is no other model with these classes yet. Import its predictions for the same "
            "cases on the Data page, or train one."
        )
        return
    with st.columns(3)[0]:
        other = choose_result("Compare with", others, key="against")
    tree, normal, costs = subject.tree, subject.normal, subject.costs
    key = (subject.key, other.id)
    paired = subject.remember(
        ("paired", other.id),
        lambda: pair(predictions_of(other), subject.predictions, tree),
        large=True,
    )
    first = replace(subject, result=other, predictions=paired.first, key=(key, "first"))
    second = replace(subject, predictions=paired.second, key=(key, "second"))
    sentences, table, figure = second.remember(
        "differences",
        lambda: (
            comparison_sentences(paired, tree, _LABELS, normal=normal, costs=costs),
            difference_table(paired, tree, _LABELS, normal=normal, costs=costs),
            difference_figure(paired, tree, _LABELS),
        ),
    )
    st.markdown(f"**Model A** is {md(other.label)}. **Model B** is {md(subject.result.label)}.")
    show_sentences(sentences)
    show_explained(table, "differences")
    st.caption(INTERVALS)
    show_figure(figure, "difference-per-level")
    section(
        "Both matrices, and their difference",
        "The first two share one colour scale. In the difference, blue is where Model B does "
        "better and orange where it does worse. Click a cell to see its cases.",
    )
    _matrices_panel(first, second)
    _show_changed(first, second, paired)


@st.fragment
def _matrices_panel(first: Subject, second: Subject) -> None:
    with user_errors():
        view = choose_matrix_view(second.tree)
        axis = view.axis
        cell = selected_cell(axis)
        drawings = second.remember(("matrices", hash(view)), lambda: _drawings(first, second, view))
        titles = (*_LABELS, "Model B minus Model A")
        *places, cases_place = *st.columns(2, gap="medium"), *st.columns(2, gap="medium")
        for index, (place, title) in enumerate(zip(places, titles, strict=True)):
            name = title.lower().replace(" ", "-")
            with place:
                st.markdown(f"**{title}**")
                drawing, peak = drawings[index]
                show_matrix(drawing, view, cell, key=f"matrix-{name}")
                offer_matrix(partial(_matrix, first, second, axis, index), view, name, peak)
        if cell is None:
            cases_place.caption("Click a cell of any of the three matrices to see its cases here.")
            return
        with cases_place:
            choose_cell(axis, cell)
            whose = st.segmented_control("Cases of", _LABELS, default=_LABELS[1], required=True)
            shown = first if whose == _LABELS[0] else second
            show_cell_cases(shown, cell_cases(shown.answers, axis, *cell), axis, cell)


def _matrices(first: Subject, second: Subject, axis: Axis) -> list[Confusion]:
    one, other = (count_confusions(each.answers, axis) for each in (first, second))
    return [one, other, other.minus(one)]


def _matrix(first: Subject, second: Subject, axis: Axis, index: int) -> Confusion:
    return _matrices(first, second, axis)[index]


def _drawings(first: Subject, second: Subject, view: MatrixView) -> list[tuple[Drawing, float]]:
    matrices = _matrices(first, second, view.axis)
    peaks = [matrix.peak(view.scale, view.diagonal) for matrix in matrices]
    peaks[0] = peaks[1] = max(peaks[:2])
    return [
        (drawing_of(matrix, view.tree, view.scale, view.diagonal, peak), peak)
        for matrix, peak in zip(matrices, peaks, strict=True)
    ]


def _show_changed(first: Subject, second: Subject, paired: Paired) -> None:
    section("The cases that changed", "Each card shows the wrong answer, the furthest off first.")
    kinds = {
        f"Fixed by Model B ({len(paired.fixed):,})": (first, paired.fixed),
        f"Broken by Model B ({len(paired.broken):,})": (second, paired.broken),
    }
    kind = st.segmented_control(
        "Cases", list(kinds), default=next(iter(kinds)), required=True, label_visibility="collapsed"
    )
    mistaken, rows = kinds[str(kind)]
    if len(rows) == 0:
        st.markdown("There are none.")
        return
    table = changed_cases(paired, second.tree, rows)
    show_cases(mistaken, table.index.to_numpy(), name="changed-cases", across=2)
