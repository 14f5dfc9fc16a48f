"""The sections that span models: the comparisons, and what every figure was measured against."""

from collections.abc import Mapping, Sequence

import pandas as pd

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.wording import estimate_columns
from hierviz.plots.comparison import difference_figure
from hierviz.plots.overlap import findings_figure
from hierviz.review.classes import ClassReview
from hierviz.review.comparison import Comparison
from hierviz.review.report.blocks import (
    Block,
    Section,
    Table,
    Text,
    chart,
    note,
    numeric_table,
    points,
    text_table,
)
from hierviz.review.report.model_sections import per_level_chart, training_effort
from hierviz.review.retraining import on_latest_labels
from hierviz.review.review import Review
from hierviz.saliency.overlap.counts import METRICS
from hierviz.saliency.overlap.scores import OverlapScores, Scoring
from hierviz.saliency.overlap.summary import (
    scope,
    summarise,
    summarise_findings,
    summary_table,
    verdict_sentences,
)

_LISTED_GROUPS, _LISTED_MEMBERS = 40, 12
# In place of the error itself, which quotes ids that must not reach the report unasked.
UNPAIRED = (
    "These two are not compared case by case: their cases do not pair up, or they disagree on the "
    "truth of a case. Choose both on the Errors page to see where."
)


def overview(labels: Mapping[ClassReview, str]) -> Section:
    given, labels = labels, dict(zip(on_latest_labels([*labels]), labels.values(), strict=True))
    changes = [
        f"{label}: {each.basis[0]}"
        for (each, label), before in zip(labels.items(), given, strict=True)
        if each.basis != before.basis
    ]
    table = pd.DataFrame(
        {"model": label, "cases": len(review.answers)} | estimate_columns(**review.headline)
        for review, label in labels.items()
    )
    efforts = [f"{labels[each]}: {effort}" for each in labels for effort in training_effort(each)]
    return Section(
        "Overview", [numeric_table(table), note(*changes, *efforts), per_level_chart(labels)]
    )


def comparison(one: Review, other: Review, labels: tuple[str, str]) -> Section:
    title = "{1} against {0}".format(*labels)
    try:
        compared = Comparison.of(one.as_classes(), other.as_classes(), labels)
        paired = compared.paired
    except InputError:
        return Section(title, [Text([UNPAIRED])])
    return Section(
        title,
        [
            note(*compared.baseline.basis, *compared.reviewed.basis),
            points(compared.sentences),
            text_table(compared.table),
            chart(
                difference_figure(paired, compared.reviewed.tree, compared.labels),
                "Grey intervals span zero: no clear difference. They allow for the choice of test "
                "cases, not for the luck of one training run.",
            ),
        ],
    )


def tree(review: Review) -> Section:
    return Section("The tree", _tree_blocks(review.tree))


def _tree_blocks(hierarchy: Hierarchy) -> list[Block]:
    if hierarchy.depth == 1:
        return [Text(["This tree has one level, so every mistake counts the same."])]
    fitting = [level for level, n in enumerate(hierarchy.group_counts[:-1]) if n <= _LISTED_GROUPS]
    members: dict[tuple[str, ...], list[str]] = {}
    for index in hierarchy.leaf_order:
        path = hierarchy.paths[index]
        members.setdefault(path[: max(fitting, default=0) + 1], []).append(path[-1])
    rows = [
        [
            " > ".join(group),
            ", ".join(names[:_LISTED_MEMBERS]) + _rest(len(names) - _LISTED_MEMBERS),
        ]
        for group, names in list(members.items())[:_LISTED_GROUPS]
    ]
    reading = (
        "A mistake's distance is the number of levels at which the answer is in another group than "
        "the truth. Distance is not danger: a near miss can still do harm."
    )
    unlisted = len(members) - _LISTED_GROUPS
    more = [f"{unlisted:,} more groups are not listed."] if unlisted > 0 else []
    return [Text([reading]), Table(["Group", "Classes"], rows), note(*more)]


def _rest(count: int) -> str:
    return f" and {count:,} more" if count > 0 else ""


def overlap(scores: Sequence[OverlapScores]) -> Section:
    """With Otsu's masks, over all scored cases. It names no case and shows no image."""
    sentences, tables, by_label = [], [], {}
    for one in scores:
        cases = one.table(Scoring())
        by_label[one.label] = summarise_findings(cases, "iou")
        pooled, *findings = by_label[one.label]
        others = [summarise(cases, metric) for metric in METRICS if metric != "iou"]
        tables.append(summary_table([pooled, *others, *findings]))
        tables[-1].insert(0, "Maps of", one.label)
        sentences.append(
            " ".join([f"{one.label}: {scope(one)}", *verdict_sentences(pooled, *findings)])
        )
    caption = "Overlap with the marked regions, beside its two baselines."
    figure = chart(findings_figure(by_label), caption)
    return Section("Saliency overlap", [points(sentences), text_table(pd.concat(tables)), figure])
