"""The Errors page: which mistakes a model makes, which of them matter, and what to do."""

from collections.abc import Callable, Mapping
from typing import TypeVar

import streamlit as st

from hierviz.review.classes import ClassReview
from hierviz.review.findings import FindingReview
from hierviz.ui.address import select, selection, url_tabs
from hierviz.ui.errors.choices import choose_review
from hierviz.ui.errors.features import show_features
from hierviz.ui.errors.findings.confusions import show_confusions
from hierviz.ui.errors.findings.each import show_each_finding
from hierviz.ui.errors.findings.gaps import show_gaps
from hierviz.ui.errors.overview import show_overview
from hierviz.ui.errors.remedies import show_remedies
from hierviz.ui.errors.report import show_report
from hierviz.ui.errors.severity import show_severity
from hierviz.ui.errors.tree.view import show_tree
from hierviz.ui.errors.two_models import show_two_models
from hierviz.ui.errors.worst import show_worst
from hierviz.ui.layout import next_step, page_header, page_link, user_errors
from hierviz.ui.router import run_app
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.workspace.models.results import list_results

Shown = TypeVar("Shown")
Views = Mapping[str, tuple[str, Callable[[Shown], None]]]

VIEWS: Views[ClassReview] = {
    "overview": ("Overview", show_overview),
    "tree": ("Edit the tree", show_tree),
    "severity": ("Severity", show_severity),
    "worst": ("Worst cases", show_worst),
    "remedies": ("Fewer bad mistakes", show_remedies),
    "pair": ("Two models", show_two_models),
    "map": ("Feature map", show_features),
    "report": ("Report", show_report),
}
FINDING_VIEWS: Views[FindingReview] = {
    "findings": ("Each finding", show_each_finding),
    "gaps": ("Gaps between groups", show_gaps),
    "overview": ("Confusions", show_confusions),
    "tree": ("Edit the tree", show_tree),
    "worst": ("Worst cases", show_worst),
    "pair": ("Two models", show_two_models),
    "report": ("Report", show_report),
}


def render() -> None:
    page_header("Errors", "Which mistakes a model makes, which of them matter, and what to do.")
    results = list_results(workspace())
    if not results:
        st.info("There is nothing to review yet. A file of any model's predictions is enough.")
        page_link("data", "Import predictions on the Data page")
        page_link("train", "Or train a model")
        return
    # One block however many notes come and go. A fragment that moves loses the clicks on their way.
    with st.container():
        review = choose_review(results)
        # Notes on thresholds are in the views: up here, a change in them would move the curve.
        if notes := review.source_notes:
            st.container(key="review_notes").info(md(" ".join(notes)))
    view = (
        _show(FINDING_VIEWS, review)
        if isinstance(review, FindingReview)
        else _show(VIEWS, review.as_classes())
    )
    if review.result.run is not None:
        next_step("saliency", "see what the model looked at")
    elif view != "report":
        st.divider()
        st.button("Next: make a report to share", on_click=select, args=("view", "report"))


def _show(views: Views[Shown], review: Shown) -> str:
    if (asked := selection("view")) not in (None, *views):
        st.caption(f"There is no view '{md(asked)}' here, so this is the first one.")
    view = url_tabs({view: title for view, (title, _) in views.items()}, key="view")
    with user_errors():
        views[view][1](review)
    return view


if __name__ == "__main__":
    run_app()
