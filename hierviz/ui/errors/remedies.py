"""Fewer bad mistakes without retraining: weighing costs, backing off, and calibration."""

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hierviz.errors import InputError
from hierviz.files.tables.reading import csv_bytes
from hierviz.metrics.decisions.back_off import PROMISE_LIMITS, BackOff
from hierviz.metrics.glossary import GLOSSARY, INTERVALS
from hierviz.metrics.probabilities import NEEDS_PROBABILITIES
from hierviz.plots.calibration import back_off_figure, reliability_figure
from hierviz.review.classes import ClassReview
from hierviz.ui.address import url_choice
from hierviz.ui.errors.cache import setting_widget
from hierviz.ui.errors.cost_editor import edit_costs
from hierviz.ui.errors.display import section, show_estimates, show_explained, stacked
from hierviz.ui.predict.keeping import offer_to_keep
from hierviz.ui.text import md
from hierviz.ui.widgets import download_button, show_figure
from hierviz.wording import percent


def show_remedies(review: ClassReview) -> None:
    remedies = {
        "costs": ("Weigh the costs", _show_min_risk),
        "back-off": ("Answer with a group when unsure", _show_back_off),
        "confidence": ("Check the model's confidence", _show_calibration),
    }
    chosen = url_choice(
        "Three ways to use the same model better, with no retraining",
        list(remedies),
        key="remedy",
        format_func=lambda remedy: remedies[remedy][0],
        widget=st.segmented_control,
    )
    remedies[chosen][1](review)
    offer_to_keep(review, chosen)


def _has_probabilities(review: ClassReview) -> bool:
    """If so, offers to calibrate them; if not, says that they are needed."""
    if review.stored.probabilities is None:
        st.info(md(NEEDS_PROBABILITIES))
        return False
    st.toggle(
        "Correct the model's confidence first",
        help="Temperature scaling, for every view and the report. It helps where the model is "
        "surer than it should be.",
        **setting_widget(review, "calibrated", review.settings.calibrated),
    )
    return True


def _show_min_risk(review: ClassReview) -> None:
    section(
        "1. Say what each mistake costs",
        "Distance in the tree is not danger. The costs start as distances: type over any. A "
        "row is the true class and a column the answer, so a miss can cost more than a false "
        "alarm. Only the ratios matter.",
    )
    edit_costs(review)
    section(
        "2. Let the model give the least risky answer",
        "As it stands, the model names the most probable class. The min-risk rule names the one "
        "with the lowest expected cost: it accepts more cheap mistakes to avoid costly ones. It "
        "helps only as far as the model's probabilities can be trusted.",
    )
    if not _has_probabilities(review):
        return
    is_used = review.settings.decision == "min-risk"
    st.toggle(
        "Use these answers in every view and the report",
        **setting_widget(review, "decision", is_used, lambda on: "min-risk" if on else "top1"),
    )
    sentence, table, answers = review.remedies.min_risk
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(sentence)
        download_button("Download the new answers", lambda: csv_bytes(answers), "min-risk.csv")
    show_explained(table, "before-and-after")
    st.caption(
        f"{INTERVALS} Choose costs for what mistakes do to people: costs tuned until this table "
        "looks good will flatter the model."
    )


def _show_back_off(review: ClassReview) -> None:
    if given := review.given_back_off:
        section("The model's own answers with a group", md(given.sentence))
        _show_back_off_tables(given, "own-answers", st.container())
    section(
        "Answers with a promise",
        "Say how often the answers must be right. Each is then the finest class or group that "
        "allows it, or 'not sure'.",
    )
    if not _has_probabilities(review):
        return
    target = round(100 * review.settings.correctness)
    st.slider(
        "How often must the answers be right?", 50, 99, format="%d%%", width=480,
        **setting_widget(review, "correctness", target, lambda points: points / 100),
    )  # fmt: skip
    remedies = review.remedies
    try:
        predictions, chosen = remedies.given, remedies.back_off
    except InputError as error:
        st.warning(md(str(error)))
        return
    if chosen.promised is None:
        st.warning(md(chosen.rule))
    accuracy = percent(float((predictions.true == predictions.predicted).mean()))
    st.markdown(f"**Before:** it names the right class for {md(accuracy)} of cases.")
    st.markdown(f"**After:** {md(' '.join([chosen.sentence, *remedies.abstaining]))}")
    left, right = st.columns(2, gap="medium")
    with left:
        show_figure(back_off_figure(remedies.back_off_curves, chosen), "back-off")
    st.caption(md(f"{chosen.rule} {PROMISE_LIMITS}" if chosen.promised else PROMISE_LIMITS))
    _show_back_off_tables(chosen, "back-off", right)
    download_button(
        "Download the new answers",
        lambda: csv_bytes(pd.DataFrame({"id": predictions.ids, "answer": chosen.answers()})),
        "back-off-answers.csv",
    )


def _show_back_off_tables(answers: BackOff, name: str, levels_place: DeltaGenerator) -> None:
    with levels_place:
        show_estimates(answers.table(), name, brief=True)
    st.markdown("**For each true class**, the least correct first")
    show_estimates(answers.class_table(), f"{name}-classes")


def _show_calibration(review: ClassReview) -> None:
    section(
        "Can its confidence be trusted?",
        "When a model says 80%, it should be right about 80% of the time: its line should follow "
        "the diagonal. Below the diagonal it is too sure. Temperature scaling corrects that.",
    )
    if not _has_probabilities(review):
        return
    tables, errors = review.remedies.reliability
    left, right = st.columns([3, 2], gap="medium")
    with left:
        show_figure(reliability_figure(tables), "reliability")
    with right:
        for column, (stage, error) in zip(st.columns(2), errors.items(), strict=True):
            column.metric(f"Calibration error {stage.lower()}", percent(error), border=True)
        st.caption(GLOSSARY["calibration_error"].explanation)
        st.markdown(md(review.remedies.calibration.sentence))
        st.caption(f"**Temperature:** {GLOSSARY['temperature'].explanation}")
    with st.expander("As a table"):
        show_estimates(stacked(tables, "scaling"), "reliability")
