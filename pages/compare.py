"""The Compare page: studies, and single models side by side."""

import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hierviz.runs.studies.results import finished_trials, started_trials
from hierviz.runs.studies.resuming import changed_sources
from hierviz.ui.address import url_choice, url_tabs
from hierviz.ui.compare import models, results, setup, status
from hierviz.ui.jobs import jobs_panel
from hierviz.ui.layout import next_step, page_header
from hierviz.ui.permissions import permissions
from hierviz.ui.router import run_app
from hierviz.ui.selection_line import now_showing
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.workspace.models.studies import StudyRecord, list_studies

VIEWS = {"results": "Results", "new": "New study"}
SINGLE_MODELS = ""


def render() -> None:
    page_header("Compare", "Is one model really better, or was it luck?")
    if not permissions().run_studies:
        models.render(st.container())
    elif url_tabs(VIEWS, key="view") == "new":
        setup.render()
    else:
        top, studies = st.container(), {study.name: study for study in list_studies(workspace())}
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
            _study(studies[name], top)
    next_step("errors", "see which mistakes a run makes")


def _study(study: StudyRecord, top: DeltaGenerator) -> None:
    jobs_panel(watch=lambda: len(finished_trials(workspace(), study)))
    started = started_trials(workspace(), study)
    now_showing(tree=study.tree_name, run=f"the study {study.name}")
    if started:
        now_showing(data=started[0][1].record.data.name)
    for sentence in changed_sources(workspace(), study):
        st.info(md(sentence))
    status.render(study, started)
    if finished := [pair for pair in started if pair[1].status == "done"]:
        results.render_study(study, finished, top)


if __name__ == "__main__":
    run_app()
