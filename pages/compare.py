"""The Compare page: studies, and single models side by side."""

import streamlit as st

from hierviz.ui.address import url_choice, url_tabs
from hierviz.ui.compare import models, setup, study
from hierviz.ui.layout import next_step, page_header
from hierviz.ui.permissions import permissions
from hierviz.ui.router import run_app
from hierviz.ui.session import workspace
from hierviz.workspace.models.studies import list_studies

VIEWS = {"results": "Results", "new": "New study"}
SINGLE_MODELS = ""


def render() -> None:
    page_header("Compare", "Is one model really better, or was it luck?")
    if not permissions().run_studies:
        models.render(st.container())
    elif url_tabs(VIEWS, key="view") == "new":
        setup.render()
    else:
        top, studies = st.container(), {each.name: each for each in list_studies(workspace())}
        name = SINGLE_MODELS
        if studies or st.query_params.get("study"):
            name = url_choice(
                "Study", [*studies, SINGLE_MODELS], key="study", clears=("test",),
                format_func=lambda name: name or "No study: single models",
                why_not=lambda name: f"There is no study '{name}'. Choose another, or start one.",
            )  # fmt: skip
        if name == SINGLE_MODELS:
            models.render(top)
        else:
            study.render(studies[name], top)
    next_step("errors", "see which mistakes a run makes")


if __name__ == "__main__":
    run_app()
