"""The two steps on invented chest models: equal accuracy, and counts to change."""

import numpy as np
import pandas as pd
import streamlit as st

from hierviz.hierarchy.builtin import builtin_tree
from hierviz.metrics.confusion import confusion_matrix
from hierviz.metrics.glossary import GLOSSARY
from hierviz.metrics.metric import outcomes
from hierviz.metrics.scores import score_predictions
from hierviz.predictions.invented import Counts, counts_with_mistakes, predictions_from_counts
from hierviz.predictions.normal import NO_FINDING
from hierviz.ui.errors.matrix_component import drawing_of, still_matrix

CASES = 100
_TREE = builtin_tree("chexpert")


def equal_accuracy() -> None:
    words, slider = st.columns([4, 1], gap="large", vertical_alignment="center")
    with words:
        st.markdown(
            f"Two invented models read {CASES} chest X-rays of each of six kinds, and get"
            " **equally many right**. Rows are the truth and columns the answer. *Which is safer?*"
        )
    right = slider.slider("Both models' accuracy", 50, 99, 80, format="%d%%")
    for column, name, far in zip(st.columns(2), "AB", (False, True), strict=True):
        counts = counts_with_mistakes(_TREE, CASES, right, far=far)
        with column.container(gap="xxsmall"):
            title, figures = st.columns([1, 4], vertical_alignment="center")
            title.subheader(f"Model {name}", anchor=False)
            with figures:
                _figures(counts)
            _matrix(counts, f"model-{name}")
    st.success(
        "Accuracy cannot tell them apart. A mistakes one disease for its neighbour; B sends ill"
        " people home. **Severity** counts how far apart the truth and the answer are in a tree."
    )


def change_the_counts() -> None:
    st.markdown(
        "Double-click a count and change it. Try moving Edema's ten mistakes from *Consolidation*"
        " to *No Finding*: accuracy stays, and severity rises."
    )
    start = counts_with_mistakes(_TREE, CASES, 80, far=False)
    whole_number = st.column_config.NumberColumn(min_value=0, max_value=9999, step=1, required=True)
    edited = st.data_editor(
        pd.DataFrame(start, pd.Index(_TREE.classes, name="True ↓  Answer →"), _TREE.classes),
        column_config=dict.fromkeys(_TREE.classes, whole_number),
        disabled=["_index"],
        key="lesson_counts",
    )
    counts = edited.fillna(0).to_numpy(np.int64)
    if not counts.any():
        st.info("Every count is 0. Enter some cases.")
        return
    figures, picture = st.columns(2)
    with figures:
        _figures(counts)
        distances = _TREE.distance_matrix()
        terms = [f"{counts[distances == d].sum()} × {d}" for d in range(1, _TREE.depth + 1)]  # noqa: RUF001
        st.markdown(
            f"Severity = (mistakes times their distance) / (cases times levels)  \n"
            f"= ({' + '.join(terms)}) / ({counts.sum()} × {_TREE.depth})"  # noqa: RUF001
        )
        st.success("Each outline that a mistake leaves adds one to its distance.")
    with picture:
        _matrix(counts, "your-counts")


def _figures(counts: Counts) -> None:
    cases = predictions_from_counts(_TREE, counts)
    scores = score_predictions(cases, _TREE)
    sent_home = outcomes(cases.true, cases.predicted, _TREE, NO_FINDING)["missed"].happened
    accuracy, severity, missed = st.columns([4, 4, 5])
    accuracy.metric("Accuracy", f"{scores.accuracy:.1%}", help=GLOSSARY["accuracy"].explanation)
    severity.metric("Severity", f"{scores.severity:.3f}", help=GLOSSARY["severity"].explanation)
    missed.metric("Ill, called healthy", int(sent_home.sum()))


def _matrix(counts: Counts, name: str) -> None:
    confusion = confusion_matrix(predictions_from_counts(_TREE, counts), _TREE)
    drawing = drawing_of(confusion, _TREE, "log", True, confusion.peak("log", True))
    still_matrix(drawing, key=name)
