"""Two models' scores per finding on the same cases."""

import streamlit as st

from hierviz.metrics.findings.comparison import BY_CHANCE, compare_findings
from hierviz.metrics.glossary import INTERVALS
from hierviz.plots.findings.curves import roc_figure
from hierviz.plots.findings.forests import comparison_figure
from hierviz.review.blocks import points
from hierviz.review.findings import FindingReview
from hierviz.ui.address import url_choice
from hierviz.ui.errors.cache import drawn_for
from hierviz.ui.errors.display import show_text
from hierviz.ui.text import md
from hierviz.ui.widgets import show_figure, show_table

_SPECIFICITIES = ("70", "80", "90", "95", "99")


def compare_per_finding(
    baseline: FindingReview, review: FindingReview, labels: tuple[str, str]
) -> None:
    words, pictures = st.container(), st.container()
    specificity = url_choice(
        "Compare sensitivity at a specificity of", _SPECIFICITIES, key="specificity", default="90",
        widget=st.segmented_control, format_func="{}%".format,
    )  # fmt: skip
    compared = drawn_for(
        review,
        (baseline, specificity),
        lambda: compare_findings(baseline.cases, review.cases, labels, int(specificity) / 100),
    )
    with words:
        if baseline.result.warnings:
            st.caption(f"{labels[0]}: {md(' '.join(baseline.result.warnings))}")
        show_text(points(compared.sentences()))
    places = pictures.columns(2, gap="medium")
    for measure, place in zip(("auc", "sensitivity"), places, strict=True):
        with place:
            show_figure(comparison_figure(compared, measure), f"{measure}-differences")
            with st.expander("As a table"):
                show_table(compared.table(measure), f"{measure}-differences")
    st.caption(md(" ".join([*compared.notes, BY_CHANCE, INTERVALS])))
    curves = st.expander("Both ROC curves", key="both_curves", on_change="rerun")
    if curves.open:
        with curves:
            finding = url_choice("Finding", list(compared.rankings), key="finding")
            both = dict(zip(labels, compared.rankings[finding], strict=True))
            show_figure(roc_figure(both), "both-roc-curves")
