"""The queue, one run's curves, and the list of runs."""

from collections.abc import Sequence
from functools import lru_cache

import pandas as pd
import streamlit as st

from hierviz.errors import InputError
from hierviz.metrics.wording import tree_text
from hierviz.plots.curves import curves_figure, reach_figure
from hierviz.runs.background import job_of
from hierviz.runs.verdict import verdict
from hierviz.ui.address import selection, url_choice, url_toggle
from hierviz.ui.cache import small
from hierviz.ui.downloads import name_downloads
from hierviz.ui.jobs import jobs_panel, refresh_seconds
from hierviz.ui.layout import user_errors
from hierviz.ui.selection_line import now_showing
from hierviz.ui.session import workspace
from hierviz.ui.state import current_dataset
from hierviz.ui.text import md
from hierviz.ui.train import actions
from hierviz.ui.widgets import show_figure, show_table
from hierviz.wording import compute, duration, percent
from hierviz.workspace.models import claims
from hierviz.workspace.models.runs import Run, list_runs, open_run

_STATUS_COLOURS = {
    "queued": "gray", "running": "blue", "stopped": "orange", "failed": "red", "done": "green",
}  # fmt: skip
_STARVED_SHARE = 0.25
_RECENT_RUNS = 6

# Most redraws come between two epochs.
_curves = lru_cache(maxsize=32)(curves_figure)
_judged = small(verdict)


def runs_panel() -> None:
    every_run = list_runs(workspace())
    runs = [run for run in every_run if not run.settings.study or run.id == selection("run")]
    active = [run for run in reversed(every_run) if run.is_active]
    elsewhere = [run for run in active if not claims.is_ours(run.workspace, run.id)]
    jobs_panel(
        watch=lambda: [_latest(run).status for run in active],
        elsewhere=lambda: list(map(_latest, elsewhere)),
    )
    here = _on_current_data(runs)
    with st.container(), user_errors():
        _chosen_run(runs if selection("all_runs") == "1" else here)
    with st.container():
        if len(here) < len(runs):
            url_toggle("Also offer the runs on other data", key="all_runs")
    if every_run:
        _all_runs(every_run)
    actions.import_panel()


def _on_current_data(runs: Sequence[Run]) -> list[Run]:
    """Those on the same source or the same contents, and any that is active or in the address."""
    if selection("run") not in (None, *(run.id for run in runs)):
        return list(runs)  # One of them must be chosen in its place.
    try:
        dataset = current_dataset()
    except (InputError, OSError):  # The other half of the page says why.
        return list(runs)
    return [
        run
        for run in runs
        if run.settings.data.source == dataset.spec.source
        or run.record.data.fingerprint == dataset.fingerprint
        or run.is_active
        or run.id == selection("run")
    ]


def _chosen_run(runs: Sequence[Run]) -> None:
    if not runs:
        st.info("No runs yet on this data. Start one, and watch it here.")
        return
    shown = _choose_run(runs)
    now_showing(run=shown.label)
    pause = 2 * refresh_seconds() if shown.status == "running" else None
    st.fragment(_details, run_every=pause)(shown)
    actions.run_actions(shown)
    for run in runs[:_RECENT_RUNS]:
        if run.id != shown.id:
            _failure(run)


def _latest(run: Run) -> Run:
    """The run as it is now. A change of status redraws the whole page."""
    try:
        latest = open_run(run.workspace, run.id)
    except InputError:
        st.rerun()
    if latest.status != run.status:
        st.rerun()
    return latest


def _choose_run(runs: Sequence[Run]) -> Run:
    by_id = {run.id: run for run in runs}
    # Unless the user has chosen one, follow the queue.
    followed = next((run for run in reversed(runs) if run.is_active), runs[0])
    chosen = url_choice(
        "Run",
        list(by_id),
        key="run",
        default=followed.id,
        format_func=lambda run_id: by_id[run_id].label,
        why_not=lambda asked: (
            f"'{asked}' is not a run here: it was deleted, or is another model's predictions or "
            "maps. Choose a run."
        ),
    )
    return by_id[chosen]


def _details(run: Run) -> None:
    run = _latest(run)
    facts = [f"seed {run.settings.options.seed}", tree_text(run.tree, run.tree_name)]
    iterates = run.method_facts.iterates
    if run.history:
        work = f"{run.history[-1].epochs_done:,.1f} epochs" if iterates else "fitted"
        facts.append(f"{work} in {duration(run.seconds)}")
    badge = f":{_STATUS_COLOURS[run.status]}-badge[{run.status}]"
    method = run.method_facts.label
    st.markdown(f"{badge} &nbsp; **{method}** &nbsp; :small[{md(' · '.join(facts))}]")
    _failure(run)
    if run.state.device_note:
        st.warning(md(run.state.device_note))
    if run.status == "done":
        _verdict(run)
    if not iterates:
        return
    if not run.history:
        if run.is_active:
            st.caption("The curves appear after the first epoch.")
        return
    show_figure(_curves(run.history, run.tree), "curves", export=not run.is_active)
    if reach := run.history[-1].reach:
        show_figure(reach_figure(run.history, run.tree), "reach", export=not run.is_active)
        if reach[-1] < _STARVED_SHARE:
            st.warning(
                f"Only {percent(reach[-1])} of the samples reach the last head. Collapse some "
                "levels of the tree, or train for longer."
            )


def _verdict(run: Run) -> None:
    judged = _judged(run)
    text = "  \n".join([f"**{md(judged.sentence)}**", *map(md, judged.advice)])
    (st.success if judged.beats_guess else st.warning)(text)
    for warning in run.warnings:
        st.caption(md(warning))


def _failure(run: Run) -> None:
    # On a full disk or at the time limit, only the queue knows the cause.
    job = job_of(run) if run.status == "stopped" else None
    if error := run.error or (job and job.error):
        st.error(f"**{md(run.label)} {run.status}.** {md(error)}")


def _validation_accuracy(run: Run) -> float | None:
    return run.history[-1].validation_accuracy if run.status == "done" and run.history else None


def _all_runs(runs: Sequence[Run]) -> None:
    section = st.expander("All runs", key="runs_table", on_change="rerun")
    if not section.open:
        return
    with section:
        if any(run.settings.study for run in runs) and not st.toggle("With the runs of studies"):
            runs = [run for run in runs if not run.settings.study]
        rows = [
            {
                "Run": run.label,
                "Status": run.status,
                "Validation accuracy": _validation_accuracy(run),
                "Seed": run.settings.options.seed,
                "Tree": run.tree_name,
                "Recipe": run.settings.recipe.name,
                "Compute": compute(run.flops),
                "Seconds": round(run.seconds, 1),
                "Created": f"{run.created.astimezone():%Y-%m-%d %H:%M}",
                "Id": run.id,
            }
            for run in runs
        ]
        formats = {"Validation accuracy": st.column_config.NumberColumn(format="percent")}
        name_downloads()
        show_table(pd.DataFrame(rows), "runs", column_config=formats)
