"""Every metric: per level beside other models, overall, per node, per column and per head."""

import pandas as pd
import streamlit as st

from hierviz.evaluation import breakdown
from hierviz.evaluation.glossary import GLOSSARY, INTERVALS
from hierviz.evaluation.metrics import Scores, score_predictions
from hierviz.evaluation.wording import tree_text
from hierviz.figures.severity import (
    column_figure,
    mistake_distance_figure,
    node_figure,
    severity_per_level_figure,
)
from hierviz.hierarchy.tree import Hierarchy
from hierviz.ui.errors.choices import choose_level, choose_others
from hierviz.ui.errors.display import (
    choose_metric,
    section,
    show_estimates,
    show_explained,
    stacked,
)
from hierviz.ui.errors.subject import Subject, predictions_of, remember
from hierviz.ui.text import md
from hierviz.ui.widgets import show_figure
from hierviz.workspace.results import Result


def show_severity(subject: Subject) -> None:
    st.caption(f"Scored on the {md(tree_text(subject.tree, subject.tree_name))}. {INTERVALS}")
    _per_level(subject)
    _per_node(subject)
    _per_column(subject)
    section("Every overall metric", "For the model chosen at the top of the page.")
    table = subject.remember(
        "metrics", lambda: breakdown.metric_table(subject.predictions, subject.tree, subject.costs)
    )
    show_explained(table, "metrics")
    _per_head(subject)


def _per_level(subject: Subject) -> None:
    section(
        "Severity per level",
        "How often the answer is in the wrong group, from the broadest split down to the classes. "
        "Lower is better, and matters most on the left. Severity is the average of a model's bars.",
    )
    scores, tables = {}, {}
    for result in (subject.result, *choose_others("Beside these models", subject, usually=3)):
        label = result.label if result.label not in scores else f"{result.label} ({result.id})"
        scores[label], tables[label] = _scored(result, subject.tree)
    left, right = st.columns([3, 2])
    with left:
        figure = severity_per_level_figure(scores, subject.tree, level_tables=tables)
        show_figure(figure, "severity-per-level")
    with right:
        show_figure(mistake_distance_figure(scores, subject.tree), "mistakes-by-distance")
    st.caption(f"**Distance:** {GLOSSARY['distance'].explanation}")
    if len({each.samples for each in scores.values()}) > 1:
        st.warning("These models were tested on different cases. 'Two models' pairs them fairly.")
    with st.expander("As a table"):
        show_estimates(stacked(tables, "model"), "severity-per-level")


def _scored(result: Result, tree: Hierarchy) -> tuple[Scores, pd.DataFrame]:
    def compute() -> tuple[Scores, pd.DataFrame]:
        predictions = predictions_of(result)
        return score_predictions(predictions, tree), breakdown.level_table(predictions, tree)

    return remember(("levels", result.id, hash(tree)), compute)


def _per_node(subject: Subject) -> None:
    section("Class by class, group by group", "Which classes the model finds, and which it loses.")
    tree = subject.tree
    level_column, metric_column, _ = st.columns(3)
    with level_column:
        level = choose_level(tree, tree.depth - 1)
    table = subject.remember(
        ("nodes", level), lambda: breakdown.node_table(subject.answers, tree, level, subject.costs)
    )
    with metric_column:
        metric = choose_metric(table, key="node_metric")
    show_figure(node_figure(table, tree, level, metric), "per-class")
    show_estimates(table, "per-class")


def _per_column(subject: Subject) -> None:
    section("Split by a column", "Whether the model does worse for one sex, age band or site.")
    answers = subject.answers
    columns = subject.remember("columns", lambda: breakdown.splittable_columns(answers))
    if not columns:
        st.markdown("These cases have no such column. Any extra column of a file appears here.")
        return
    name_column, metric_column, _ = st.columns(3)
    column = str(name_column.selectbox("Column", columns))
    table = subject.remember(
        ("column", column),
        lambda: breakdown.column_table(
            answers, subject.tree, column, normal=subject.normal, costs=subject.costs
        ),
    )
    with metric_column:
        metric = choose_metric(table, key="column_metric")
    show_figure(column_figure(table, metric), "per-column")
    show_estimates(table, "per-column")


def _per_head(subject: Subject) -> None:
    predictions, trained_on = subject.predictions, subject.result.tree
    if not predictions.heads or trained_on is None:
        return
    section(
        "The heads of each stage",
        "This network has an output, a head, for each stage. These are the heads' own answers, on "
        "the tree that they were trained on. Everything else on the page uses the final answer.",
    )
    table, sentence = subject.remember(
        "heads",
        lambda: (
            breakdown.head_table(predictions, trained_on),
            breakdown.head_sentence(predictions, trained_on),
        ),
    )
    if sentence:
        st.markdown(md(sentence))
    show_estimates(table, "heads")
