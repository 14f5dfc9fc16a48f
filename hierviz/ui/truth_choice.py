"""The choice between a result's original and adjudicated truth."""

import streamlit as st

from hierviz.review.findings import AnyReview
from hierviz.ui.session import workspace
from hierviz.wording import counted
from hierviz.workspace.review_settings import ADJUDICATED, ORIGINAL, SavedSettings


def choose_truth(review: AnyReview) -> None:
    saved = SavedSettings(workspace(), review.result.id, review.tree, review.classes)
    truth = saved.truth()
    corrected = counted(len(truth.corrections), "label")
    key = f"adjudicated_{review.result.id}"
    st.session_state[key] = truth.adjudicated

    def choose() -> None:
        # A switch that is no longer drawn can still report the value that it was drawn with.
        if st.session_state[key] != truth.adjudicated:
            saved.save(truth=ORIGINAL if truth.adjudicated else ADJUDICATED)

    st.toggle(
        f"Score on the adjudicated truth ({corrected} corrected)",
        key=key,
        on_change=choose,
        help="A label is corrected by a final verdict, or by all the readers of a list alike. "
        "Marks in a blind list count once it has ended.",
    )
