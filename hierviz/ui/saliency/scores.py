"""The overlap of a whole set of maps: per finding, per image, and across models."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import with_vague
from hierviz.metrics.scores import score_predictions
from hierviz.metrics.wording import tree_text
from hierviz.plots.overlap import ModelPoint, findings_figure, models_figure
from hierviz.runs.explaining.sets import SetScoring
from hierviz.runs.explaining.sources import MapSource
from hierviz.saliency.overlap.counts import METRICS
from hierviz.saliency.overlap.scores import OverlapScores, Scoring
from hierviz.saliency.overlap.summary import (
    beats_baselines,
    scope,
    summarise,
    summarise_findings,
    summary_table,
    verdict_sentences,
)
from hierviz.ui.address import url_choice, url_toggle
from hierviz.ui.cache import Shelf
from hierviz.ui.layout import user_errors
from hierviz.ui.saliency.controls import View, choose_share
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.ui.widgets import show_figure, show_table
from hierviz.wording import counted
from hierviz.workspace.queue import job_queue

_MEANINGS = (
    "**IoU**: overlap over union. **Coverage accuracy**: the share of the region that the mask "
    "covers. **Coverage precision**: the share of the mask inside the region. **Hit rate**: how "
    "often the map's peak is inside the region."
)
_summarise = Shelf(64)(summarise)
_summarise_findings = Shelf(32)(summarise_findings)


def render_scores(sources: list[MapSource], view: View, metric: str, scoring: Scoring) -> None:
    scored = [scores for _, scores in _scored(sources, view, scoring.full_iou)]
    if not scored:
        return
    tables = {scores.label: scores.table(scoring) for scores in scored}
    summaries = {label: _summarise_findings(cases, metric) for label, cases in tables.items()}
    for scores in scored:
        beaten = beats_baselines(*summaries[scores.label])
        sentences = " ".join(verdict_sentences(*summaries[scores.label]))
        (st.success if beaten else st.warning)(f"**{md(scores.label)}.** {md(sentences)}")
        st.caption(md(" ".join([scope(scores), *_scoring_notes(scores, scoring)])))
    show_figure(findings_figure(summaries), "overlap")
    per_finding = {label: summary_table(each) for label, each in summaries.items()}
    show_table(_stacked(per_finding).drop(columns="Metric"), "overlap-per-finding")
    st.caption(
        "Means with 95% intervals, counting cases from one source as one. A model beats a "
        "baseline when the interval of the case-by-case difference lies above 0; there its own "
        "empty masks count as 0."
    )
    with st.expander("Per image"):
        show_table(_stacked(tables), "overlap-per-image")


def render_comparison(sources: list[MapSource], view: View, metric: str, scoring: Scoring) -> None:
    st.caption("Every model on this data: one point each, so seeds and folds show their spread.")
    scored = _scored(sources, view, scoring.full_iou)
    tree = next((source.tree for source in sources if source.tree), sources[0].dataset.tree)
    if not scored:
        return
    tree = tree or Hierarchy.flat(sources[0].dataset.class_names)
    points = []
    for task, scores in scored:
        with user_errors():
            predictions = task.source.split_predictions(view.split)
            if predictions is None:
                st.caption(f"{md(scores.label)} has no predictions, so no place on the plot.")
                continue
            result = score_predictions(predictions, with_vague(tree, predictions.class_names))
            overlap = _summarise(scores.table(scoring), metric)
            points.append(
                ModelPoint(
                    scores.label, task.source.method, result.accuracy, result.severity, overlap
                )
            )
    if not points:
        return
    show_figure(models_figure(points, tree_text(tree)), "overlap-across-models")
    table = summary_table([point.overlap for point in points]).drop(columns=["Finding", "Metric"])
    table.insert(0, "Severity", [round(point.severity, 4) for point in points])
    table.insert(0, "Accuracy", [round(point.accuracy, 4) for point in points])
    table.insert(0, "Maps of", [point.label for point in points])
    show_table(table, "overlap-across-models")


def choose_scoring(view: View) -> tuple[str, Scoring]:
    with st.container(horizontal=True, vertical_alignment="bottom", gap="medium"):
        metric = url_choice(
            "Score", list(METRICS), key="score", format_func=METRICS.__getitem__, help=_MEANINGS
        )
        cutoff = choose_share(
            "Probability cut-off", key="cutoff", steps=range(21), default="0",
            help="Empty the mask where the model gives the finding less than this.",
        )  # fmt: skip
        full_iou = url_toggle(
            "Every finding on every image", key="full",
            help="CheXlocalize's full variant: a mask where there is no region scores IoU 0, and "
            "so does a region with no mask. Set a cut-off, or almost every image has a mask.",
        )  # fmt: skip
        correct_only = not full_iou and url_toggle("Only cases classified correctly", key="correct")
    return metric, replace(
        view.scoring, correct_only=correct_only, cutoff=cutoff, full_iou=full_iou
    )


def _scoring_notes(scores: OverlapScores, scoring: Scoring) -> list[str]:
    notes = ["Only cases classified correctly count."] if scoring.correct_only else []
    if scoring.cutoff and "probability" in scores.cases:
        notes.append(f"Masks are emptied below a probability of {scoring.cutoff:g}.")
    if scoring.correct_only and "correct" not in scores.cases:
        notes[0] = "It has no predictions, so all its cases count."
    if scoring.cutoff and "probability" not in scores.cases:
        notes.append("It has no probabilities, so the cut-off does not apply.")
    return notes


def _stacked(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    stacked = pd.concat(tables, names=["Maps of"])
    return stacked.reset_index(level=0, drop=len(tables) == 1).reset_index(drop=True)


def _scored(
    sources: list[MapSource], view: View, full: bool
) -> list[tuple[SetScoring, OverlapScores]]:
    """The scores that are kept already. Offers to make the others."""
    tasks = [task for source in sources if (task := view.set_scoring(source, full))]
    if not tasks:
        st.info("Scores need regions. Add some with **Choose regions** below.")
    # Asked first, so that a job which ends in between is still seen as running.
    active = [task for task in tasks if (job := task.job()) and job.is_active]
    stored = [(task, task.stored()) for task in tasks]
    missing = [task for task, scores in stored if scores is None and task not in active]
    for task in missing:
        if (job := task.job()) and job.error:
            st.error(md(job.error))
    if missing:
        maps = counted(sum(len(task.cases()[0]) for task in missing), "map")
        of = f" of {len(missing)} models" if len(missing) > 1 else ""
        if st.button(f"Score {maps}{of}", type="primary"):
            with user_errors():
                with job_queue().all_or_none():
                    for task in missing:
                        task.submit(workspace())
                st.rerun()
        st.caption("Each is set against both baselines. This runs in the background and is kept.")
    return [(task, scores) for task, scores in stored if scores is not None]
