"""How far a study is, with the buttons that resume and remove it."""

from functools import partial

import streamlit as st

from hierviz.runs.studies.jobs import queue_study, study_job
from hierviz.runs.studies.results import Finished
from hierviz.runs.studies.spec import study_from
from hierviz.ui.deleting import confirm_delete
from hierviz.ui.layout import user_errors
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.workspace.models.studies import StudyRecord, delete_study


def render(study: StudyRecord, started: Finished) -> None:
    done = sum(run.status == "done" for _, run in started)
    job = study_job(workspace(), study.name)
    is_active = job is not None and job.is_active
    if job is not None and job.error:
        st.error(md(job.error))
    for run in [run for _, run in started if run.error][:3]:
        st.error(md(f"{run.label} failed: {run.error}"))
    with st.container(horizontal=True, vertical_alignment="center"), user_errors():
        st.markdown(f"{done} of {len(study.trials)} runs done.", width="content")
        if not is_active and done < len(study.trials) and st.button("Resume", type="primary"):
            queue_study(workspace(), study_from(study.spec), study)
            st.rerun()
        if not is_active:
            delete = partial(delete_study, workspace(), study.name)
            confirm_delete(study.name, study.name, "but keep its runs", delete, key="study")
