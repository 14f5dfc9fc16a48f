"""The Data page's view for finding and fixing labels."""

from pathlib import Path

import streamlit as st

from hierviz.data.corrections import corrected
from hierviz.data.images.cache import file_stamp
from hierviz.data.summary import correction_counts
from hierviz.errors import InputError
from hierviz.ui.address import select, selection, url_choice
from hierviz.ui.cache import large
from hierviz.ui.jobs import jobs_panel
from hierviz.ui.labels import lists
from hierviz.ui.labels.corrections import show_corrections, undo_button
from hierviz.ui.labels.starting import job_of, offer_check
from hierviz.ui.layout import next_step, user_errors
from hierviz.ui.permissions import permissions
from hierviz.ui.session import workspace
from hierviz.ui.state import choose_data, current_spec, known_data
from hierviz.ui.text import md
from hierviz.workspace.data.corrections import load_corrections
from hierviz.workspace.data.label_checks import KeptCheck, check_path, load_check
from hierviz.workspace.data.label_marks import marked_wrong
from hierviz.workspace.data.listed import listed_name
from hierviz.workspace.data.samples import KnownData
from hierviz.workspace.models.runs import open_run

_OF_A_CHECK = {
    "suspects": lists.show_suspects,
    "duplicates": lists.show_duplicates,
    "strays": lists.show_strays,
}


def render() -> None:
    _follow_run()
    jobs_panel()
    top = st.container(horizontal=True, vertical_alignment="bottom")
    if permissions().own_files:
        with top:
            choose_data("Current data", width=320)
    known = known_data(current_spec())
    known.dataset.require_one_class("A check of the labels")
    made, doubts = load_corrections(known), marked_wrong(known)
    titles = {
        "suspects": "Suspect labels",
        "duplicates": "Near-duplicates",
        "strays": "Like no other",
        "marked": f"Marked on a model ({len(doubts):,})",
        "corrections": f"Corrections ({len(made):,})",
    }
    with top:
        shown = url_choice(
            "List", list(titles), key="labels", format_func=titles.__getitem__,
            widget=st.segmented_control, label_visibility="collapsed",
        )  # fmt: skip
        undo_button(known)
    with st.container(), user_errors():
        if shown == "corrections":
            show_corrections(known, made)
        elif shown == "marked":
            lists.show_marked(known, doubts)
        else:
            _show_check(known, shown)
    if made:
        st.caption(f"So far {correction_counts(made)}. Your files and the split stay as they are.")
        next_step("train", "train on the corrected labels")


def _follow_run() -> None:
    """A link from a run's cases names the run, whose data may not be on the list yet."""
    if (run_id := selection("of")) is not None:
        select("of", None)
        run = open_run(workspace(), run_id)
        if permissions().own_files:
            select("data", listed_name(workspace(), run.settings.data, run.record.data.name))


@large
def _kept_check(path: Path, stamp: str) -> KeptCheck | None:
    return load_check(path)


def _show_check(known: KnownData, shown: str) -> None:
    path, dataset = check_path(known), known.dataset
    kept = _kept_check(path, file_stamp([path]))
    is_checking = (job := job_of(known)) is not None and job.is_active
    if kept is None or kept.files != dataset.fingerprint:
        st.markdown(
            "**Find wrong labels, near-duplicates and samples that do not belong.** Each label is "
            "judged by models that never saw it."
            + " The data has changed since the last check."
            * (kept is not None)
        )
        if not is_checking:
            offer_check(known, "Check the labels", primary=True)
        return
    checked = lists.Checked(known, kept.check)
    st.markdown(f"**{md(kept.check.sentence(checked.parts))}**")
    for note in kept.check.notes:
        st.caption(md(note))
    _OF_A_CHECK[shown](checked)
    since = " It does not reflect the latest corrections." * _is_behind(known, kept)
    again = st.expander("Check again", key="labels_again", on_change="rerun")
    st.caption(md(kept.check.basis) + since)
    if job and job.error and not again.open:
        st.error(md(job.error))
    if again.open and not is_checking:
        with again:
            offer_check(known, "Check with the corrections", primary=False)


def _is_behind(known: KnownData, kept: KeptCheck) -> bool:
    try:
        return corrected(known.dataset, load_corrections(known)).fingerprint != kept.corrected
    except InputError:  # A whole split is excluded, which is undone here.
        return True
