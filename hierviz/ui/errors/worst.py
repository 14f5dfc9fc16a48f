"""The worst confusions and cases, and what the reviewer has made of them."""

from collections import Counter

import streamlit as st

from hierviz.predictions.classes import Indices
from hierviz.review.case_table import marked_cases_csv, marked_rows
from hierviz.review.classes import ClassReview
from hierviz.review.review import Review
from hierviz.ui.errors.cases import show_cases
from hierviz.ui.errors.display import section, show_estimates
from hierviz.ui.reader import current_reader
from hierviz.ui.session import workspace
from hierviz.ui.widgets import download_button
from hierviz.wording import counted
from hierviz.workspace.reviews.marks import MARKS, shown_reviews


def show_worst(review: Review) -> None:
    rows = review.mistake_rows
    section(
        "The cases to look at first",
        f"{_ranking(review)} Mark a case **Label wrong** if the model was right after all, "
        "**Acceptable** if the mistake would do no harm, or **Harmful**. Marks and notes are saved "
        "as you go, and change no score.",
    )
    reviewed = _show_progress(review)
    rows = rows if reviewed is None else reviewed
    if len(rows) == 0:
        st.success("The model made no mistake on these cases.")
        return
    show_cases(review, rows, name="worst-cases")
    if isinstance(review, ClassReview):
        section("The worst confusions", "Ranked by how often each happens, times how bad it is.")
        show_estimates(review.worst_confusions, "worst-confusions")


def _ranking(review: Review) -> str:
    if not isinstance(review, ClassReview):
        return "Ranked by set severity, then by the number of missed findings."
    order = [
        (review.costs, "by your costs"),
        (review.normal, "with missed findings first"),
        (review.tree, "by distance in the tree"),
        (review.predictions.probabilities, "by how sure the model was"),
    ]
    return f"Ranked {', then '.join(rule for needed, rule in order if needed is not None)}."


def _show_progress(review: Review) -> Indices | None:
    """Every reader's marks that may be seen; returns their rows if only those are asked for."""
    home, reader = workspace(), current_reader()
    reviews = shown_reviews(home, review.result.id, reader)
    rows = marked_rows(review, reviews)
    marks = Counter(each.mark for by_reader in reviews.values() for each in by_reader.values())
    tally = "".join(f" {mark.capitalize()}: {marks[mark]:,}." for mark in MARKS if marks[mark])
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(f"Reviewed so far: {counted(len(rows), 'case')}.{tally}")
        only = st.toggle("Show only the reviewed cases", disabled=len(rows) == 0)
        download_button(
            "Download the reviews", lambda: marked_cases_csv(home, review, reader), "reviews.csv"
        )
    return rows if only and len(rows) else None
