"""The cases in which two models differ on one finding."""

import streamlit as st

from hierviz.metrics.findings.case_rows import changed_rows, shared_findings
from hierviz.review.findings import FindingReview
from hierviz.ui.address import url_choice
from hierviz.ui.errors.cache import drawn_for
from hierviz.ui.errors.cases import choose_change, show_cases
from hierviz.ui.errors.display import section
from hierviz.ui.text import md


def show_changed_findings(baseline: FindingReview, review: FindingReview) -> None:
    section(
        "The cases that changed",
        "Each model is at its own thresholds here, so a lower threshold alone turns misses into "
        "false alarms. The cases that have the finding come first.",
    )
    first, second = baseline.assessment.reports, review.assessment.reports
    with st.container(horizontal=True, vertical_alignment="bottom"):
        names = list(shared_findings(first, second))
        finding = url_choice("On the finding", names, key="changed_finding", width=300)
        kinds = drawn_for(review, (baseline, finding), lambda: changed_rows(first, second, finding))
        theirs, rows = kinds[choose_change({kind: len(each[1]) for kind, each in kinds.items()})]
    for label, each in (("Model A", baseline), ("Model B", review)):
        st.caption(f"{label}. {md(' '.join(each.threshold_notes))}")
    reported = first.reported[theirs, shared_findings(first, second)[finding]]
    remarks = {
        row: f"Model A {'reported' if said else 'did not report'} {finding}."
        for row, said in zip(rows.tolist(), reported, strict=True)
    }
    show_cases(review, rows, name="changed-cases", remarks=remarks)
