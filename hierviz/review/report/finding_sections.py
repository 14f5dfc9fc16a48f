"""The sections about scores per finding. They hold only totals, and so identify nobody."""

from collections.abc import Iterator, Mapping

import pandas as pd

from hierviz.errors import InputError
from hierviz.metrics.confusion import SHARED_MISSES, matrix_axis
from hierviz.metrics.findings.comparison import BY_CHANCE, compare_findings
from hierviz.metrics.findings.performance import calibration_table
from hierviz.metrics.wording import estimate_columns
from hierviz.plots.confusion import confusion_figure
from hierviz.plots.findings.curves import (
    calibration_figure,
    precision_recall_figure,
    roc_grid_figure,
)
from hierviz.plots.findings.forests import comparison_figure
from hierviz.plots.findings.misses import miss_figure
from hierviz.review.findings import FindingReview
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
from hierviz.review.report.shared_sections import UNPAIRED


def curves(review: FindingReview) -> Iterator[Section]:
    assessment = review.assessment
    figure = roc_grid_figure(review.evidence.rankings, assessment.findings)
    yield Section("ROC curves", [chart(figure, "The nearer the top left corner, the better.")])
    tables = map(numeric_table, assessment.tables)
    yield Section("Finding by finding", [*tables, note(*assessment.limits)])
    yield from _precision(review)
    yield from _calibration(review)


def confusions(review: FindingReview) -> Iterator[Section]:
    sets = review.assessment.sets
    blocks: list[Block] = []
    if sets.true.any():
        blocks.append(chart(miss_figure(sets.miss_table()), "What became of each true finding."))
    matrix = sets.confusion(matrix_axis(review.tree, findings=sets.names))
    figure = confusion_figure(matrix, review.tree, scale="shares")
    blocks.append(numeric_table(sets.level_table()))
    yield Section("What is mistaken for what", blocks)
    drawn = matrix_chart(figure, len(sets.names) + 1, SHARED_MISSES)
    yield Section("What is reported instead", [drawn])


def _precision(review: FindingReview) -> Iterator[Section]:
    if rankings := {n: each for n, each in review.evidence.rankings.items() if each.positives}:
        figure = precision_recall_figure(rankings, review.assessment.findings)
        caption = "The dot is the threshold, and the dashed line what a coin toss would give."
        yield Section("Precision and recall", [chart(figure, caption)])


def _calibration(review: FindingReview) -> Iterator[Section]:
    found = {name: calibration_table(each) for name, each in review.evidence.rankings.items()}
    if tables := {name: table for name, table in found.items() if table is not None}:
        caption = "On the dashed line, a score of 20% means that 20% of such cases have it."
        yield Section(
            "Calibration: are the scores chances?", [chart(calibration_figure(tables), caption)]
        )


def overview(labels: Mapping[FindingReview, str]) -> Section:
    table = pd.DataFrame(
        {"model": label, "cases": len(review.cases)}
        | estimate_columns(**review.assessment.headline)
        for review, label in labels.items()
    )
    own = note("Each model is on its own cases and findings here, and at its own thresholds.")
    return Section("Overview", [numeric_table(table), own])


def comparison(one: FindingReview, other: FindingReview, labels: tuple[str, str]) -> Section:
    title = "{1} against {0}".format(*labels)
    try:
        compared = compare_findings(one.cases, other.cases, labels)
    except InputError:
        return Section(title, [Text([UNPAIRED])])
    blocks: list[Block] = [points(compared.sentences()), note(*compared.notes)]
    for measure in ("auc", "sensitivity"):
        figure = chart(comparison_figure(compared, measure), BY_CHANCE)
        blocks += [figure, text_table(compared.table(measure))]
    return Section(title, blocks)
