"""The verdict, table and figures of a study or of single models."""

from collections.abc import Sequence

import pandas as pd
import streamlit as st
from streamlit.delta_generator import DeltaGenerator

from hierviz.files.tables.reading import csv_bytes
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.glossary import GLOSSARY
from hierviz.metrics.wording import variant_names
from hierviz.plots.study import (
    change_figure,
    levels_figure,
    repeats_figure,
    scarcity_figure,
    trade_off_figure,
)
from hierviz.runs.studies.export import markdown_table, summary_latex
from hierviz.runs.studies.grid import MOST_TRIALS
from hierviz.runs.studies.results import Finished, result_rows, unseen_subpopulations
from hierviz.runs.studies.side_by_side import named_warnings
from hierviz.runs.studies.summary import (
    CONDITIONS,
    METRICS,
    compute_warning,
    condition_title,
    flat_tree_warning,
    in_order,
    present,
    readable_summary,
    summarise,
    summary_caption,
    verdict,
    with_possible_changes,
)
from hierviz.ui.address import url_toggle
from hierviz.ui.cache import Shelf
from hierviz.ui.text import md
from hierviz.ui.widgets import download_button, show_figure, show_table, show_text_table
from hierviz.workspace.models.runs import Run
from hierviz.workspace.models.studies import StudyRecord, Trial


def choose_split(default: str = "validation") -> str:
    test = url_toggle(
        "Show test figures", key="test", default=default == "test",
        help="Choose settings on validation figures. Look at the test split once, when they are"
        " settled: a choice made on it flatters the winner.",
    )  # fmt: skip
    return "test" if test else "validation"


def render_study(study: StudyRecord, finished: Finished, top: DeltaGenerator) -> None:
    """The verdict goes on `top`."""
    tree, decisions = Hierarchy.from_paths(study.tree), study.spec.get("decisions", ["top1"])
    split, shifted = choose_split(), finished[0][1].settings.shift is not None
    if shifted and split != "test":
        st.info("Unseen subpopulations are only in the test split, so only test figures have them.")
    parts = [_run_rows(trial, run, tree, split, decisions) for trial, run in finished]
    rows = pd.concat(parts, ignore_index=True)
    summary = summarise(rows)
    if "per_class" in rows and rows["per_class"].nunique() > 1 and not shifted:
        show_figure(scarcity_figure(summary), "severity-by-samples-a-class")
    condition = _choose_condition(rows)
    show_verdict(verdict(_where(summary, condition)), top)
    caption = summary_caption(summary, split, study.tree_name, None)
    notes = named_warnings([run for _, run in finished])
    show_differences(_where(rows, condition), _where(summary, condition))
    show_summary(summary, rows, tree, caption, notes)
    show_trade_offs(_where(rows, condition), _where(summary, condition), tree)
    if shifted and split == "test":
        _unseen(finished, tree, bool(condition["swapped"]))
    show_rows(rows)


def show_verdict(sentence: str, top: DeltaGenerator) -> None:
    top.subheader(md(sentence), anchor=False)


def show_notes(caption: str, notes: Sequence[str]) -> None:
    st.caption("  \n".join(map(md, [caption, *notes])))


def show_rows(rows: pd.DataFrame) -> None:
    with st.expander("Every run"):
        show_table(rows, f"runs-{rows['split'].iloc[0]}")


@Shelf(MOST_TRIALS)
def _run_rows(
    trial: Trial, run: Run, tree: Hierarchy, split: str, decisions: Sequence[str]
) -> pd.DataFrame:
    return result_rows([(trial, run)], tree, split, decisions)


def _choose_condition(rows: pd.DataFrame) -> dict[str, object]:
    condition = {}
    with st.container(horizontal=True, gap="large"):
        for column in present(rows, CONDITIONS):
            values = (
                rows[column]
                .sort_values(key=in_order, ascending=column != "exposure")
                .unique()
                .tolist()
            )
            many = len(values) > 1
            condition[column] = (
                st.radio(condition_title(column), values, horizontal=True) if many else values[0]
            )
    return condition


def _where(table: pd.DataFrame, condition: dict[str, object]) -> pd.DataFrame:
    return table[(table[list(condition)] == pd.Series(condition)).all(axis=1)]


def show_summary(
    summary: pd.DataFrame, rows: pd.DataFrame, tree: Hierarchy, caption: str, notes: Sequence[str]
) -> None:
    table, name = readable_summary(summary), f"summary-{rows['split'].iloc[0]}"
    show_text_table(table)
    show_notes(caption, notes)
    for warning in filter(None, [flat_tree_warning(tree), compute_warning(rows)]):
        st.warning(warning)
    with st.container(horizontal=True):
        download_button("CSV", csv_bytes(summary), f"{name}.csv")
        download_button("Markdown", markdown_table(table).encode(), f"{name}.md")
        download_button("LaTeX", summary_latex(table, caption).encode(), f"{name}.tex")


def show_differences(rows: pd.DataFrame, summary: pd.DataFrame) -> None:
    left, right = st.columns(2)
    metric = st.radio(
        "Measure", METRICS, 1, format_func=lambda name: GLOSSARY[name].title, horizontal=True
    )
    st.caption(GLOSSARY[metric].explanation)
    with left:
        st.markdown("**Every run**, with the mean and spread")
        show_figure(repeats_figure(rows, metric), "every-run")
    with right:
        if (baseline := variant_names(summary)[summary["is_baseline"]]).empty:
            st.info("Add an E2E run to see differences from it.")
        else:
            st.markdown(f"**Difference from {md(baseline.iloc[0])}**")
            show_figure(change_figure(with_possible_changes(summary), metric), "differences")


def show_trade_offs(rows: pd.DataFrame, summary: pd.DataFrame, tree: Hierarchy) -> None:
    left, right = st.columns(2)
    with left:
        st.markdown("**Accuracy against severity**: better is right and down")
        show_figure(trade_off_figure(rows), "accuracy-against-severity")
    with right:
        st.markdown("**Severity per level**")
        show_figure(levels_figure(summary, tree), "severity-per-level")


def _unseen(finished: Finished, tree: Hierarchy, swapped: bool) -> None:
    st.subheader("Which unseen subpopulations fail", anchor=False)
    among = [pair for pair in finished if pair[0].swapped == swapped]
    variant = st.selectbox("Method", dict.fromkeys(trial.variant for trial, _ in among))
    chosen = [pair for pair in among if pair[0].variant == variant]
    show_table(unseen_subpopulations(chosen, tree), "unseen-subpopulations")
