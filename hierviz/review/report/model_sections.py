"""The sections about one model that hold only totals, and so identify nobody."""

from collections.abc import Iterator, Mapping

import pandas as pd

from hierviz.metrics.breakdown import group_rankings, values_table
from hierviz.metrics.confusion import MATRIX_ROWS, confusion_matrix, finest_level
from hierviz.metrics.gaps import GapScan, gap_sentences, scan_notes
from hierviz.metrics.glossary import GLOSSARY
from hierviz.metrics.wording import level_name
from hierviz.plots.confusion import confusion_figure
from hierviz.plots.findings.curves import roc_figure
from hierviz.plots.findings.forests import gap_figure
from hierviz.plots.severity import MOST_NODES, node_figure, severity_per_level_figure
from hierviz.review.classes import ClassReview
from hierviz.review.report.blocks import (
    Block,
    Section,
    Text,
    chart,
    matrix_chart,
    note,
    numeric_table,
    points,
    text_table,
)
from hierviz.review.review import Review
from hierviz.review.subgroups import HOW_MASKED, Subgroups

_LEGIBLE_ROWS, _LINEAR_ROWS = 200, 20
_MOST_CURVES = 6


def opening(review: Review) -> Section:
    blocks = [Text(review.notes, "caution"), points(review.sentences)]
    return Section("In short", [*blocks, note(*training_effort(review))])


def training_effort(review: Review) -> list[str]:
    """A sentence for a network trained here. Other models have no epochs, or none are known."""
    if (run := review.result.run) is None or not run.method_facts.iterates:
        return []
    return [
        f"Trained for {run.epochs:,.1f} epochs in {run.seconds:,.0f} s "
        f"({run.flops:.1e} floating-point operations)."
    ]


def confusions(review: ClassReview) -> Section:
    blocks = [_matrix(review)]
    worst = review.worst_confusions
    if len(worst):
        blocks += [Text(["The worst confusions:"]), numeric_table(worst)]
    return Section("What is mistaken for what", blocks)


def _matrix(review: ClassReview) -> Block:
    hierarchy = review.tree
    level = finest_level(hierarchy, _LEGIBLE_ROWS)
    rows = hierarchy.group_counts[level]
    if rows > MATRIX_ROWS.most:
        return note(f"Even the top of this tree has {rows:,} groups: too many to draw as a matrix.")
    matrix = confusion_matrix(review.answers, hierarchy, level=level)
    caption = (
        f"Cases by true row and predicted column. {level_name(hierarchy, level)}, in the order of "
        "the tree. Blue cells are right and orange ones wrong; a mistake inside an outlined block "
        "stayed within that group."
    )
    figure = confusion_figure(matrix, hierarchy, scale="log" if rows > _LINEAR_ROWS else "counts")
    return matrix_chart(figure, rows, caption)


def severity(review: ClassReview, label: str) -> Section:
    blocks: list[Block] = [text_table(review.metrics)]
    if review.tree.depth > 1:
        blocks += [per_level_chart({review: label}), numeric_table(review.levels)]
    return Section("How severe the mistakes are", blocks)


def per_level_chart(labels: Mapping[ClassReview, str]) -> Block:
    figure = severity_per_level_figure(
        {label: review.scores for review, label in labels.items()},
        next(iter(labels)).tree,
        level_tables={label: review.levels for review, label in labels.items()},
    )
    return chart(figure, "Mistakes at each level of the tree. Severity is the mean of the bars.")


def nodes(review: ClassReview) -> Section:
    """The classes, and every level of groups that is short enough to read."""
    hierarchy = review.tree
    last = hierarchy.depth - 1
    classes = review.nodes(last)
    blocks: list[Block] = [
        chart(node_figure(classes, hierarchy, last), GLOSSARY["sensitivity"].explanation)
    ]
    if len(classes) > MOST_NODES:
        rank = "severity" if review.costs is None else "mean_cost"
        ranking = GLOSSARY[rank].title.lower()
        blocks.append(Text([f"The worst {MOST_NODES} of {len(classes):,} classes, by {ranking}:"]))
        classes = classes.nlargest(MOST_NODES, rank)
    blocks.append(
        numeric_table(_without_idle_flag(classes.drop(columns="within", errors="ignore")))
    )
    groups = [
        review.nodes(level).assign(level=level + 1)
        for level in range(last)
        if hierarchy.group_counts[level] <= MOST_NODES
    ]
    if groups:
        table = pd.concat(groups).drop(columns="within", errors="ignore")
        table.insert(0, "level", table.pop("level"))
        blocks.append(Text(["A case counts as right for a group if the answer lies within it:"]))
        blocks.append(numeric_table(_without_idle_flag(table)))
    return Section("Class by class, and group by group", blocks)


def aucs(review: ClassReview) -> Iterator[Section]:
    """Every level that is short enough to read."""
    tree = review.tree
    levels = [level for level, count in enumerate(tree.group_counts) if count <= MOST_NODES]
    if levels and review.predictions.probabilities is not None:
        table = pd.concat([review.aucs(level).assign(level=level + 1) for level in levels])
        table.insert(0, "level", table.pop("level"))
        finest = review.aucs(levels[-1])
        lowest = finest.sort_values("auc")["name"].tolist()[:_MOST_CURVES]
        curves = dict(group_rankings(review.predictions, tree, levels[-1], lowest))
        which = f": the {len(lowest)} with the lowest AUC" * (len(finest) > len(lowest))
        figure = chart(roc_figure(curves), f"ROC curves. {level_name(tree, levels[-1])}{which}.")
        yield Section("Each class and group against the rest", [figure, numeric_table(table)])


def heads(review: ClassReview) -> Iterator[Section]:
    if review.heads is None:
        return
    table, sentence = review.heads
    introduction = (
        "This model has several heads, each answering at one level of the tree it was trained on. "
        "Every other figure in this report comes from its final answer alone."
    )
    blocks: list[Block] = [Text([introduction, sentence or ""]), numeric_table(table)]
    yield Section("The model's heads", blocks)


def gaps(scan: GapScan, is_masked: bool) -> Iterator[Section]:
    if not scan.comparisons:
        return
    blocks: list[Block] = [points(gap_sentences(scan))]
    if scan.judged:
        blocks.append(chart(gap_figure(scan), "Each row compares two groups of cases."))
    notes = note(*scan_notes(scan), *[HOW_MASKED] * is_masked)
    yield Section("Gaps between groups", [*blocks, notes])


def split_by(review: ClassReview, groups: Subgroups) -> Section:
    title = f"By {groups.column}"
    if len(groups.values.categories) < 2:
        return Section(title, [note("No two groups are left to compare.", HOW_MASKED)])
    table = values_table(
        review.answers, review.tree, groups.values, normal=review.normal, costs=review.costs
    )
    chance = "Where the intervals of two rows overlap widely, the gap may be chance."
    caution = note(chance, *[HOW_MASKED] * groups.is_pooled)
    return Section(title, [numeric_table(_without_idle_flag(table)), caution])


def _without_idle_flag(table: pd.DataFrame) -> pd.DataFrame:
    return table if table["few_cases"].any() else table.drop(columns="few_cases")
