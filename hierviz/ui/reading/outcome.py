"""An owner's view of a list: progress, agreement, and final verdicts on the disagreements."""

import streamlit as st

from hierviz.review.agreement import ListAgreement, list_agreement
from hierviz.review.case_table import marks_csv
from hierviz.review.review import Review
from hierviz.ui.address import select
from hierviz.ui.downloads import name_downloads
from hierviz.ui.layout import page_link
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.ui.truth_choice import choose_truth
from hierviz.ui.viewer.panel import show_viewer
from hierviz.ui.widgets import download_button, show_table
from hierviz.wording import counted
from hierviz.workspace.reviews.adjudication import corrections_resting_on
from hierviz.workspace.reviews.marks import cases_read
from hierviz.workspace.reviews.readers import Reader
from hierviz.workspace.reviews.reading_lists import ReadingList, delete_list, unblind


def show_outcome(review: Review, chosen: ReadingList, owner: Reader) -> None:
    home = workspace()
    name_downloads(review.result.label, chosen.name)
    agreement = list_agreement(home, review.cases, chosen)
    st.markdown(f"**{md(' '.join(agreement.findings))}**")
    st.caption(md(f"{review.result.label}: {agreement.design}"))
    if cautions := agreement.cautions:
        st.warning(md(" ".join(cautions)))
    progress, figures = st.columns([2, 3], gap="large")
    for reader, read in cases_read(home, chosen).items():
        total = len(chosen.cases)
        progress.progress(read / total, f"{md(reader)}: {read:,} of {total:,} read")
    if agreement.kappas:
        figures.dataframe(agreement.table, hide_index=True)
    with st.container(horizontal=True, vertical_alignment="center"):
        if chosen.blind:
            _offer_unblinding(chosen)
        else:
            download_button(
                "Download every mark, with its history",
                lambda: marks_csv(home, chosen.result_id, None, chosen.cases),
                "marks.csv",
            )
        _offer_deleting(chosen)
    if len(agreement.disputed_rows):
        _show_disagreements(review, agreement, owner)
    if not chosen.blind:
        st.subheader("The truth to score on", anchor=False)
        st.caption("The Errors page, the report and `--saved` follow this.")
        choose_truth(review)
        page_link("errors", "See the figures", run=chosen.result_id)


def _show_disagreements(review: Review, agreement: ListAgreement, owner: Reader) -> None:
    st.subheader("Disagreements", anchor=False)
    st.caption("Open a case and mark it: your mark here is its final verdict.")
    show_table(agreement.disagreements, "disagreements")
    show_viewer(
        review,
        agreement.disputed_rows,
        name=f"verdicts-{agreement.reading_list.id}",
        reader=Reader(owner.name, final=True),
        hide_answer=agreement.reading_list.hide_answer,
    )


def _offer_unblinding(chosen: ReadingList) -> None:
    with st.popover("End the blind reading", icon=":material/visibility:"):
        st.markdown(
            "Every reader will see the others' marks, and kappa is fixed on them as they stand. "
            "This cannot be undone."
        )
        st.button("Show the marks", type="primary", on_click=unblind, args=(workspace(), chosen))


def _offer_deleting(chosen: ReadingList) -> None:
    def delete() -> None:
        delete_list(workspace(), chosen)
        select("reading", None)

    with st.popover("Delete the list", icon=":material/delete:", type="tertiary", key=chosen.id):
        st.markdown(
            f"Delete **{md(chosen.name)}**, with its agreement figures? Its marks and final "
            "verdicts stay, no longer blind."
        )
        if resting := corrections_resting_on(workspace(), chosen):
            st.warning(
                f"The adjudicated truth will lose {counted(resting, 'correction')}, on which only "
                "this list's readers agreed."
            )
        st.button("Delete for good", type="primary", on_click=delete)
