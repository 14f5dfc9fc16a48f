"""Every metric: per level beside other models, overall, per node, per column and per head."""

import streamlit as st

from hierviz.metrics.breakdown import group_rankings
from hierviz.metrics.findings.assessment import Evidence
from hierviz.metrics.glossary import GLOSSARY, INTERVALS
from hierviz.metrics.wording import tree_text
from hierviz.plots.findings.curves import roc_figure
from hierviz.plots.severity import (
    column_figure,
    mistake_distance_figure,
    node_figure,
    severity_per_level_figure,
)
from hierviz.review.classes import ClassReview
from hierviz.review.retraining import on_latest_labels
from hierviz.review.review import Review
from hierviz.review.sampling import mistakes_by
from hierviz.ui.address import url_choice, url_choices
from hierviz.ui.cache import large
from hierviz.ui.errors.cache import answers_of
from hierviz.ui.errors.cases import show_cases
from hierviz.ui.errors.choices import choose_level, choose_others, comparable_results
from hierviz.ui.errors.display import (
    choose_metric,
    section,
    show_estimates,
    show_explained,
    stacked,
)
from hierviz.ui.text import md
from hierviz.ui.widgets import show_figure


def show_severity(review: ClassReview) -> None:
    st.caption(f"Scored on the {md(tree_text(review.tree, review.tree_name))}. {INTERVALS}")
    _per_level(review)
    _per_node(review)
    _per_column(review)
    section("Every overall metric", "For the model chosen at the top of the page.")
    show_explained(review.metrics, "metrics")
    _per_head(review)


def _per_level(review: ClassReview) -> None:
    section(
        "Severity per level",
        "How often the answer is in the wrong group, from the broadest split down to the classes. "
        "Lower is better, and matters most on the left. Severity is the average of a model's bars.",
    )
    scores, tables = {}, {}
    newest = comparable_results(review)[:3]
    alike = [result.id for result in newest if not isinstance(answers_of(result), Evidence)]
    others = choose_others("Beside these models", review, key="beside", default=alike)
    for each in _side_by_side(review, *others):
        result = each.result
        if each.basis:
            st.caption(f"{md(result.label)}: {md(each.basis[0])}")
        label = result.label if result.label not in scores else f"{result.label} ({result.id})"
        scores[label], tables[label] = each.scores, each.levels
    left, right = st.columns([3, 2])
    with left:
        figure = severity_per_level_figure(scores, review.tree, level_tables=tables)
        show_figure(figure, "severity-per-level")
    with right:
        show_figure(mistake_distance_figure(scores, review.tree), "mistakes-by-distance")
    st.caption(f"**Distance:** {GLOSSARY['distance'].explanation}")
    if len({each.samples for each in scores.values()}) > 1:
        st.warning("These models were tested on different cases. 'Two models' pairs them fairly.")
    with st.expander("As a table"):
        show_estimates(stacked(tables, "model"), "severity-per-level")


@large
def _side_by_side(*reviews: Review) -> list[ClassReview]:
    return on_latest_labels([each.as_classes() for each in reviews])


def _per_node(review: ClassReview) -> None:
    section("Class by class, group by group", "Which classes the model finds, and which it loses.")
    tree = review.tree
    level_column, metric_column, _ = st.columns(3)
    with level_column:
        level = choose_level(tree, tree.depth - 1)
    table = review.nodes(level)
    with metric_column:
        metric = choose_metric(table, key="node_metric")
    show_figure(node_figure(table, tree, level, metric), "per-class")
    show_estimates(table, "per-class")
    if review.predictions.probabilities is not None:
        folded = st.expander("ROC curves and AUC", key="class_curves", on_change="rerun")
        if folded.open:
            with folded:
                _curves(review, level)


def _curves(review: ClassReview, level: int) -> None:
    table = review.aucs(level)
    worst_first = table.sort_values("auc")["name"].tolist()
    chosen = url_choices("Each against the rest", worst_first, key="roc", default=worst_first[:5])
    curves = dict(group_rankings(review.predictions, review.tree, level, chosen))
    show_figure(roc_figure(curves), "roc-per-class")
    show_estimates(table, "auc-per-class")


def _per_column(review: ClassReview) -> None:
    section("Split by a column", "Whether the model does worse for one sex, age band or site.")
    if not review.columns:
        st.markdown("These cases have no such column. Any extra column of a file appears here.")
        return
    name_column, metric_column, _ = st.columns(3)
    with name_column:
        column = url_choice("Column", review.columns, key="column", clears=("group",))
    table = review.split_by(column)
    with metric_column:
        metric = choose_metric(table, key="column_metric")
    show_figure(column_figure(table, metric), "per-column")
    show_estimates(table, "per-column")
    mistakes = mistakes_by(review, column)
    group = url_choice(
        "See the mistakes of", ["", *mistakes], key="group", width=300,
        format_func=lambda value: f"{value} ({len(mistakes[value]):,})" if value else "No group",
    )  # fmt: skip
    if group:
        show_cases(review, mistakes[group], name="group-cases")


def _per_head(review: ClassReview) -> None:
    if review.heads is None:
        return
    table, sentence = review.heads
    section(
        "The heads of each stage",
        "This network has an output, a head, for each stage. These are the heads' own answers, on "
        "the tree that they were trained on. Everything else on the page uses the final answer.",
    )
    if sentence:
        st.markdown(md(sentence))
    show_estimates(table, "heads")
