"""Sentences and tables of metrics, each metric with its explanation."""

from collections.abc import Iterable, Mapping
from typing import Literal

import pandas as pd
import streamlit as st

from hierviz.files.tables.reading import csv_bytes
from hierviz.metrics.glossary import GLOSSARY, explanations
from hierviz.metrics.intervals import Estimate
from hierviz.metrics.wording import estimate_text, readable, title_of
from hierviz.ui.address import url_choice
from hierviz.ui.text import md
from hierviz.ui.widgets import download_button, show_text_table


def section(title: str, explanation: str) -> None:
    st.subheader(title, anchor=False)
    st.caption(explanation)


def show_sentences(sentences: Iterable[str]) -> None:
    st.markdown("\n".join(f"- {md(sentence)}" for sentence in sentences))


def show_estimates(table: pd.DataFrame, name: str, *, brief: bool = False) -> None:
    """A numeric table in words; its download keeps the numbers.

    Columns are explained below it or, if `brief`, when one points at their headings.
    """
    lines = explanations(table.columns)
    helps = {title: st.column_config.Column(help=line) for title, line in lines.items()}
    height: Literal["auto", "content"] = "content" if brief and len(table) <= 30 else "auto"
    st.dataframe(readable(table), hide_index=True, column_config=helps, height=height)
    if lines and not brief:
        st.caption("  \n".join(f"**{title}:** {md(line)}" for title, line in lines.items()))
    download_button("Download CSV", lambda: csv_bytes(table), f"{name}.csv")


def show_explained(table: pd.DataFrame, name: str) -> None:
    """A short table of text that has its own explanations, which need room to wrap."""
    show_text_table(table)
    download_button("Download CSV", lambda: csv_bytes(table), f"{name}.csv")


def choose_metric(table: pd.DataFrame, *, key: str) -> str:
    """One of the table's columns that have intervals."""
    metrics = [column for column in table if f"{column}_low" in table]
    return url_choice("Plot", metrics, key=key, format_func=title_of)


def stacked(tables: Mapping[str, pd.DataFrame], column: str) -> pd.DataFrame:
    """Several tables as one, with their names in a first column."""
    return pd.concat(tables, names=[column]).reset_index(level=column).reset_index(drop=True)


def show_estimate(key: str, estimate: Estimate) -> None:
    """One figure as a tile, by its glossary key."""
    value, _, interval = estimate_text(key, estimate).partition(" ")
    st.metric(
        GLOSSARY[key].title, value, delta_description=md(interval) or None,
        help=f"{GLOSSARY[key].explanation} The range is its 95% interval.",
    )  # fmt: skip
