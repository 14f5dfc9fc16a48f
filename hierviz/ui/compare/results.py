"""The verdict, table and plots that a study and single models have in common."""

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
    trade_off_figure,
)
from hierviz.runs.studies.export import markdown_table, summary_latex
from hierviz.runs.studies.summary import (
    METRICS,
    compute_warning,
    flat_tree_warning,
    readable_summary,
    with_possible_changes,
)
from hierviz.ui.address import url_toggle
from hierviz.ui.text import md
from hierviz.ui.widgets import download_button, show_figure, show_table, show_text_table


def choose_split(default: str = "validation") -> str:
    test = url_toggle(
        "Show test figures", key="test", default=default == "test",
        help="Choose settings on validation figures. Look at the test split once, when they are"
        " settled: a choice made on it flatters the winner.",
    )  # fmt: skip
    return "test" if test else "validation"


def show_verdict(sentence: str, top: DeltaGenerator) -> None:
    top.subheader(md(sentence), anchor=False)


def show_notes(caption: str, notes: Sequence[str]) -> None:
    st.caption("  \n".join(map(md, [caption, *notes])))


def show_rows(rows: pd.DataFrame) -> None:
    with st.expander("Every run"):
        show_table(rows, f"runs-{rows['split'].iloc[0]}")


def show_summary(
    summary: pd.DataFrame, rows: pd.DataFrame, tree: Hierarchy, caption: str, notes: Sequence[str]
) -> None:
    table, name = readable_summary(summary), f"summary-{rows['split'].iloc[0]}"
    show_text_table(table)
    show_notes(caption, notes)
    for warning in filter(None, [flat_tree_warning(tree), compute_warning(rows)]):
        st.warning(warning)
    offer_table(name, summary, table, summary_latex(table, caption))


def offer_table(name: str, numbers: pd.DataFrame, text: pd.DataFrame, latex: str) -> None:
    with st.container(horizontal=True):
        download_button("CSV", csv_bytes(numbers), f"{name}.csv")
        download_button("Markdown", markdown_table(text).encode(), f"{name}.md")
        download_button("LaTeX", latex.encode(), f"{name}.tex")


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
