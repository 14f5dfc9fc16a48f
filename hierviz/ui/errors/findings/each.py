"""The opening view: one finding's curve, threshold, figures and mistakes, then all in a table."""

import streamlit as st

from hierviz.metrics.findings.performance import Performance, calibration_table, limit_notes
from hierviz.metrics.findings.reports import Mistake
from hierviz.metrics.glossary import INTERVALS
from hierviz.metrics.intervals import Estimate
from hierviz.metrics.wording import share_text
from hierviz.plots.findings.curves import (
    calibration_figure,
    precision_recall_figure,
    roc_grid_figure,
)
from hierviz.review.findings import FindingReview
from hierviz.ui.address import url_choice
from hierviz.ui.errors.cases import show_cases
from hierviz.ui.errors.display import section, show_estimate, show_estimates
from hierviz.ui.errors.findings.curve import draggable_curve
from hierviz.ui.errors.findings.thresholds import set_one_threshold, show_threshold_notes
from hierviz.ui.kept import kept
from hierviz.ui.text import md
from hierviz.ui.widgets import show_figure
from hierviz.wording import counted, percent

_MOST_PILLS = 20


def show_each_finding(review: FindingReview) -> None:
    st.markdown(md(review.lead))
    finding = _choose_finding(review)
    at, rankings = review.assessment.findings[finding], review.evidence.rankings
    picture, figures = st.columns([2, 3], gap="large")
    with picture:
        if rankings[finding].has_both_sides:
            draggable_curve(review, finding)
            st.caption("Drag the dot, or use the arrow keys, to move the threshold.")
        else:
            st.info("A ROC curve needs cases with this finding and cases without it.")
    with figures:
        _show_figures(review, at)
    more = st.expander(
        "Precision, calibration, and PPV at another prevalence", key="more", on_change="rerun"
    )
    if more.open:
        with more:
            _show_more(review, at)
    section("All findings", md(f"{review.auc_sentence} {INTERVALS}"))
    show_estimates(review.assessment.table, "findings", brief=True)
    if review.assessment.estimates:
        st.caption("Cross-fitted estimates: what to expect of these thresholds on new cases.")
        show_estimates(review.assessment.estimate_table, "cross-fitted", brief=True)
    curves = st.expander("All ROC curves", key="all_curves", on_change="rerun")
    if curves.open:
        with curves:
            show_figure(roc_grid_figure(rankings, review.assessment.findings), "roc-curves")
    if limits := review.assessment.limits:
        st.caption("  \n".join(map(md, limits)))
    _show_mistakes(review, at)


def _choose_finding(review: FindingReview) -> str:
    names = review.classes
    if len(names) == 1:
        return names[0]
    if len(names) > _MOST_PILLS:
        return url_choice("Finding", names, key="finding")
    return url_choice(
        "Finding", names, key="finding", widget=st.pills, format_func=md,
        label_visibility="collapsed",
    )  # fmt: skip


def _show_figures(review: FindingReview, at: Performance) -> None:
    st.markdown(
        f"**{md(at.finding)}** is missed in {at.misses:,} of the {counted(at.positives, 'case')} "
        f"with it, and falsely reported in {at.false_alarms:,} of the {at.negatives:,} without."
    )
    _tiles(finding_sensitivity=at.sensitivity, finding_specificity=at.specificity, auc=at.auc)
    _tiles(ppv=at.ppv, npv=at.npv, average_precision=at.average_precision)
    if rates := review.assessment.estimates.get(at.finding):
        st.markdown(
            f"**Cross-fitted estimate** for new cases: sensitivity "
            f"{md(share_text(rates['sensitivity']))}, specificity "
            f"{md(share_text(rates['specificity']))}."
        )
    set_one_threshold(review, at.finding)
    show_threshold_notes(review)
    if limits := limit_notes([at], review.cases.units):
        st.warning("  \n".join(map(md, limits)))


def _tiles(**estimates: Estimate) -> None:
    for (key, estimate), place in zip(estimates.items(), st.columns(len(estimates)), strict=True):
        with place:
            show_estimate(key, estimate)


def _show_more(review: FindingReview, at: Performance) -> None:
    ranking = review.evidence.rankings[at.finding]
    precision, calibration, elsewhere = st.columns(3, gap="medium")
    with precision:
        if at.positives:
            figure = precision_recall_figure({at.finding: ranking}, review.assessment.findings)
            show_figure(figure, "precision-recall")
            st.caption("The dashed line is what a coin toss would give.")
    with calibration:
        if (table := calibration_table(ranking)) is None:
            st.markdown("These scores are not probabilities, so they have no calibration.")
        else:
            show_figure(calibration_figure({at.finding: table}), "calibration")
            st.caption("Below the dashed line, the scores overstate the chance.")
    with elsewhere:
        st.markdown(f"Here, {md(percent(at.prevalence))} of the cases have {md(at.finding)}.")
        share = kept(
            st.number_input, "Prevalence elsewhere (%)", 0.001, 99.999, 1.0, 1.0, format="%g",
            key=f"prevalence_{at.finding}",
        )  # fmt: skip
        ppv, npv = at.at_prevalence(share / 100)
        _tiles(ppv=ppv, npv=npv)
        st.caption("If sensitivity and specificity stay the same there, which they may not.")


def _show_mistakes(review: FindingReview, at: Performance) -> None:
    section(
        f"The mistakes on {md(at.finding)}",
        "Worst first: the misses with the lowest score, and the false alarms with the highest.",
    )
    titles = {"misses": f"Misses ({at.misses:,})", "alarms": f"False alarms ({at.false_alarms:,})"}
    chosen = url_choice(
        "Mistakes", list(titles), key="mistakes", widget=st.segmented_control,
        format_func=titles.__getitem__, label_visibility="collapsed",
    )  # fmt: skip
    kind: Mistake = "misses" if chosen == "misses" else "false alarms"
    rows = review.assessment.reports.mistakes(at.finding, kind)
    show_cases(review, rows, name=kind.replace(" ", "-"))
