"""The choice between a result's original and adjudicated truth."""

import streamlit as st

from hierviz.review.review import Review
from hierviz.ui.address import showing
from hierviz.ui.session import workspace
from hierviz.wording import counted
from hierviz.workspace.reviews.settings import ADJUDICATED, ORIGINAL, SavedSettings


def choose_truth(review: Review) -> None:
    saved = SavedSettings(workspace(), review.result.id, review.tree, review.classes)
    truth = saved.truth()
    corrected = counted(len(truth.corrections), "label")
    st.toggle(
        f"Score on the adjudicated truth ({corrected} corrected)",
        **showing(
            f"adjudicated_{review.result.id}",
            truth.adjudicated,
            lambda is_on: saved.save(truth=ADJUDICATED if is_on else ORIGINAL),
        ),
        help="A label is corrected by a final verdict, or by all the readers of a list alike. "
        "Marks in a blind list count once it has ended.",
    )
