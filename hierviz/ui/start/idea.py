"""The idea in one live picture: two models with equal accuracy, and unequal harm."""

import numpy as np
import streamlit as st

from hierviz.hierarchy.builtin import builtin_tree
from hierviz.metrics.confusion import confusion_matrix
from hierviz.metrics.glossary import GLOSSARY
from hierviz.metrics.scores import score_predictions
from hierviz.predictions.invented import counts_with_mistakes, predictions_from_counts
from hierviz.predictions.normal import NO_FINDING
from hierviz.ui.errors.matrix_component import drawing_of, still_matrix

_CASES = 100


def show_idea() -> None:
    words, slider = st.columns([4, 1], gap="large", vertical_alignment="center")
    with words:
        st.markdown(
            f"**Which is safer?** Two invented models read {_CASES} chest X-rays of each kind, and "
            "get equally many right (blue). Accuracy cannot tell them apart. The tree can."
        )
    right = slider.slider("Both models' accuracy", 50, 99, 80, format="%d%%")
    for column, name, far in zip(st.columns(2, gap="medium"), "AB", (False, True), strict=True):
        with column:
            _show_model(name, right, far=far)


def _show_model(name: str, right: int, *, far: bool) -> None:
    tree = builtin_tree("chexpert")
    counts = counts_with_mistakes(tree, _CASES, right, far=far)
    answers, column = predictions_from_counts(tree, counts), tree.classes.index(NO_FINDING)
    sent_home, colour = np.delete(counts[:, column], column).sum(), "orange" if far else "blue"
    habit = "mistakes leave the group" if far else "mistakes stay close"
    with st.container(gap="xxsmall"):
        st.subheader(f"Model {name}: {habit}", anchor=False)
        st.markdown(
            f":{colour}-badge[Severity {score_predictions(answers, tree).severity:.3f}] "
            f"It calls **{sent_home}** ill people healthy.",
            help=f"Severity: {GLOSSARY['severity'].explanation}",
        )
        drawing = drawing_of(confusion_matrix(answers, tree), tree, "log", True, _CASES)
        still_matrix(drawing, key=f"idea_{name}")
