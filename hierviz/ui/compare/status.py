"""How far a study is, with the buttons that stop, resume and remove it."""

import streamlit as st

from hierviz.studies.jobs import queue_study, study_job
from hierviz.studies.results import Finished, finished_trials
from hierviz.studies.spec import study_from
from hierviz.ui.layout import user_errors
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.workspace.queue import Job, job_queue
from hierviz.workspace.studies import StudyRecord, delete_study


def render(study: StudyRecord, started: Finished) -> None:
    done = sum(run.status == "done" for _, run in started)
    job = study_job(workspace(), study.name)
    if job is not None and job.is_active:
        _live(study, job, done)
        return
    if job is not None and job.error:
        st.error(md(job.error))
    for run in [run for _, run in started if run.error][:3]:
        st.error(md(f"{run.label} failed: {run.error}"))
    with st.container(horizontal=True, vertical_alignment="center"), user_errors():
        st.markdown(f"{done} of {len(study.trials)} runs done.", width="content")
        if done < len(study.trials) and st.button("Resume", type="primary"):
            queue_study(workspace(), study_from(study.spec))
            st.rerun()
        with st.popover("Remove", type="tertiary"):
            if st.button("Remove the study and keep its runs"):
                delete_study(workspace(), study.name)
                st.rerun()


@st.fragment(run_every=2)
def _live(study: StudyRecord, job: Job, done: int) -> None:
    if not job.is_active or len(finished_trials(workspace(), study)) != done:
        st.rerun()
    left = job.control.seconds_left
    time_left = "" if left is None else f", about {max(1, round(left / 60))} min left"
    text = f"{done} of {len(study.trials)} runs done{time_left}"
    st.progress(job.control.fraction, "Waiting in the queue" if job.status == "queued" else text)
    st.button("Stop", on_click=job_queue().stop, args=(job.key,))
