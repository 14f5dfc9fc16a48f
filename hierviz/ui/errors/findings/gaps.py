"""The groups of patients in which a finding is judged worse."""

import streamlit as st

from hierviz.metrics.findings.case_rows import gap_mistakes
from hierviz.metrics.findings.reports import Mistake
from hierviz.metrics.gaps import GapScan, gap_sentence, gap_sentences, gap_table, scan_notes
from hierviz.plots.findings.forests import gap_figure
from hierviz.review.findings import FindingReview
from hierviz.ui.address import url_choice
from hierviz.ui.errors.cases import show_cases
from hierviz.ui.errors.display import section, show_sentences
from hierviz.ui.errors.findings.thresholds import show_threshold_notes
from hierviz.ui.text import md
from hierviz.ui.widgets import show_figure, show_table

_MISTAKES: dict[str, tuple[Mistake, ...]] = {
    "sensitivity": ("misses",),
    "specificity": ("false alarms",),
    "auc": ("misses", "false alarms"),
}


def show_gaps(review: FindingReview) -> None:
    with st.spinner("Looking for gaps…"):
        scan = review.assessment.gaps
    picture, words = st.columns([3, 2], gap="large") if scan.judged else (None, st.container())
    if picture is not None:
        with picture:
            show_figure(gap_figure(scan), "gaps")
    with words:
        show_sentences(gap_sentences(scan))
        for note in scan_notes(scan):
            st.caption(md(note))
        show_threshold_notes(review)
    if scan.comparisons:
        every = st.expander("Every comparison", key="comparisons", on_change="rerun")
        if every.open:
            with every:
                show_table(gap_table(scan).round(4), "gaps")
    if scan.gaps:
        _show_gap_cases(review, scan)


def _show_gap_cases(review: FindingReview, scan: GapScan) -> None:
    section("The cases behind a gap", "The mistakes on each side of it, the worst first.")
    gaps = {f"{each.finding}|{each.column}|{each.value}|{each.measure}": each for each in scan.gaps}
    chosen = url_choice(
        "Gap", list(gaps), key="gap", format_func=lambda key: gap_sentence(gaps[key]),
        clears=("side",), label_visibility="collapsed",
    )  # fmt: skip
    gap, titles, lists = gaps[chosen], {}, {}
    for kind in _MISTAKES[gap.measure]:
        both = gap_mistakes(review.assessment.reports, review.evidence.splits[0], gap, kind)
        for side, value, rows in zip(("in", "out"), (gap.value, gap.other), both, strict=True):
            key = f"{kind} {side}"
            titles[key], lists[key] = f"{kind.capitalize()}: {md(value)} ({len(rows):,})", rows
    side = url_choice(
        "Side", list(titles), key="side", widget=st.segmented_control,
        format_func=titles.__getitem__, label_visibility="collapsed",
    )  # fmt: skip
    show_cases(review, lists[side], name="gap-cases")
