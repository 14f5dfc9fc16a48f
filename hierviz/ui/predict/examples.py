"""What the page shows until it is given something: the model's answers to some test cases.

They come from the run's stored probabilities, so neither torch nor a backbone is loaded.
"""

import numpy as np
import streamlit as st

from hierviz.plots.overlay import overlay
from hierviz.predictions.classes import Floats, Indices, Predictions
from hierviz.predictions.findings import FindingScores
from hierviz.runs.answering.rule import DecisionRule
from hierviz.runs.case_images import CaseImages, thumbnail
from hierviz.ui.cache import small
from hierviz.ui.predict.answers import answer_text
from hierviz.ui.state import run_data
from hierviz.ui.text import md
from hierviz.wording import counted
from hierviz.workspace.models.runs import Run

_MOST, _SIDE = 10, 140


def show_examples(run: Run, rule: DecisionRule) -> None:
    cases = _some_test_cases(run)
    scores = _scores(cases)
    decided, images = rule.apply(scores), CaseImages(run, run_data)
    noun = "image" if run.record.data.kind == "images" else "row"
    unseen = "" if run.is_collected else ", which it did not train on"
    st.markdown(
        f"**Its answers to {counted(len(cases), f'test {noun}')}**{unseen}. "
        "Give it your own, and those take their place."
    )
    sources = [images.source(cases, row) for row in range(len(cases))]
    with st.container(horizontal=True, key="examples"):
        for row, source in enumerate(sources):
            with st.container(width=_SIDE, border=source is None, gap="xxsmall"):
                if source is not None:
                    picture = overlay(thumbnail(source), side=_SIDE)
                    st.image(picture, alt=f"Test image {cases.ids[row]}")
                st.markdown(answer_text(rule, decided, scores, row))
                if isinstance(cases, Predictions):
                    st.caption(f"True: {md(cases.class_names[cases.true[row]])}")


@small
def _some_test_cases(run: Run) -> Predictions | FindingScores:
    cases = run.findings() or run.predictions()
    rows: Indices = np.linspace(0, len(cases) - 1, min(_MOST, len(cases)), dtype=np.int64)
    return cases.subset(rows)


def _scores(cases: Predictions | FindingScores) -> Floats:
    if isinstance(cases, FindingScores):
        return np.pad(cases.scores, ((0, 0), (1, 0)))  # A rule has a first column for No Finding.
    assert cases.probabilities is not None
    return cases.probabilities
