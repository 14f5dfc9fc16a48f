"""A study: how far it is, the buttons that resume and remove it, and its results."""

from collections.abc import Sequence
from functools import partial

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hierviz.hierarchy.tree import Hierarchy
from hierviz.plots.study import (
    scarcity_figure,
)
from hierviz.runs.studies.grid import MOST_TRIALS
from hierviz.runs.studies.jobs import queue_study, study_job
from hierviz.runs.studies.planning import changed_sources
from hierviz.runs.studies.results import (
    Finished,
    finished_trials,
    result_rows,
    started_trials,
    unseen_subpopulations,
)
from hierviz.runs.studies.side_by_side import named_warnings
from hierviz.runs.studies.spec import study_from
from hierviz.runs.studies.summary import (
    CONDITIONS,
    condition_title,
    in_order,
    present,
    summarise,
    summary_caption,
    verdict,
)
from hierviz.ui.cache import Shelf
from hierviz.ui.compare import results
from hierviz.ui.deleting import confirm_delete
from hierviz.ui.jobs import jobs_panel
from hierviz.ui.layout import user_errors
from hierviz.ui.selection_line import now_showing
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.ui.widgets import show_figure, show_table
from hierviz.workspace.models.runs import Run
from hierviz.workspace.models.studies import StudyRecord, Trial, delete_study


def render(study: StudyRecord, top: DeltaGenerator) -> None:
    """The verdict goes on `top`."""
    jobs_panel(watch=lambda: len(finished_trials(workspace(), study)))
    started = started_trials(workspace(), study)
    now_showing(tree=study.tree_name, run=f"the study {study.name}")
    if started:
        now_showing(data=started[0][1].record.data.name)
    for sentence in changed_sources(workspace(), study):
        st.info(md(sentence))
    _show_status(study, started)
    if finished := [pair for pair in started if pair[1].status == "done"]:
        _show_results(study, finished, top)


def _show_status(study: StudyRecord, started: Finished) -> None:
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


def _show_results(study: StudyRecord, finished: Finished, top: DeltaGenerator) -> None:
    tree, decisions = Hierarchy.from_paths(study.tree), study.spec.get("decisions", ["top1"])
    split, shifted = results.choose_split(), finished[0][1].settings.shift is not None
    if shifted and split != "test":
        st.info("Unseen subpopulations are only in the test split, so only test figures have them.")
    parts = [_run_rows(trial, run, tree, split, decisions) for trial, run in finished]
    rows = pd.concat(parts, ignore_index=True)
    summary = summarise(rows)
    if "per_class" in rows and rows["per_class"].nunique() > 1 and not shifted:
        show_figure(scarcity_figure(summary), "severity-by-samples-a-class")
    condition = _choose_condition(rows)
    results.show_verdict(verdict(_where(summary, condition)), top)
    caption = summary_caption(summary, split, study.tree_name, None)
    notes = named_warnings([run for _, run in finished])
    results.show_differences(_where(rows, condition), _where(summary, condition))
    results.show_summary(summary, rows, tree, caption, notes)
    results.show_trade_offs(_where(rows, condition), _where(summary, condition), tree)
    if shifted and split == "test":
        _unseen(finished, tree, bool(condition["swapped"]))
    results.show_rows(rows)


@Shelf(MOST_TRIALS)
def _run_rows(
    trial: Trial, run: Run, tree: Hierarchy, split: str, decisions: Sequence[str]
) -> pd.DataFrame:
    return result_rows([(trial, run)], tree, split, decisions)


def _choose_condition(rows: pd.DataFrame) -> dict[str, object]:
    condition = {}
    with st.container(horizontal=True, gap="large"):
        for column in present(rows, CONDITIONS):
            ordered = rows[column].sort_values(key=in_order, ascending=column != "exposure")
            values = ordered.unique().tolist()
            many = len(values) > 1
            condition[column] = (
                st.radio(condition_title(column), values, horizontal=True) if many else values[0]
            )
    return condition


def _where(table: pd.DataFrame, condition: dict[str, object]) -> pd.DataFrame:
    return table[(table[list(condition)] == pd.Series(condition)).all(axis=1)]


def _unseen(finished: Finished, tree: Hierarchy, swapped: bool) -> None:
    st.subheader("Which unseen subpopulations fail", anchor=False)
    among = [pair for pair in finished if pair[0].swapped == swapped]
    variant = st.selectbox("Method", dict.fromkeys(trial.variant for trial, _ in among))
    chosen = [pair for pair in among if pair[0].variant == variant]
    show_table(unseen_subpopulations(chosen, tree), "unseen-subpopulations")
