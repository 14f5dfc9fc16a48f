"""Several models side by side, and pairs of them case by case."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

import pandas as pd

from hierviz.errors import InputError
from hierviz.metrics.findings.comparison import BY_CHANCE, compare_findings
from hierviz.metrics.wording import estimate_columns
from hierviz.plots.comparison import difference_figure
from hierviz.plots.findings.forests import comparison_figure
from hierviz.review.blocks import Block, Plot, Section, Table, Text, note, points
from hierviz.review.classes import ClassReview
from hierviz.review.comparison import Comparison
from hierviz.review.findings import FindingReview
from hierviz.review.retraining import on_latest_labels
from hierviz.review.review import Review
from hierviz.review.topics.severity import per_level_plot
from hierviz.review.topics.summary import training_effort

# In place of the error itself, which quotes ids that must not reach the report unasked.
UNPAIRED = (
    "These two are not compared case by case: their cases do not pair up, or they disagree on the "
    "truth of a case. Choose both on the Errors page to see where."
)


def side_by_side(
    labels: Mapping[Review, str], pairs: Sequence[tuple[Review, Review]]
) -> Iterator[Section]:
    if of_classes := {r: label for r, label in labels.items() if isinstance(r, ClassReview)}:
        yield _overview(of_classes)
    if of_findings := {r: label for r, label in labels.items() if isinstance(r, FindingReview)}:
        yield _findings_overview(of_findings)
    for one, other in pairs:
        if isinstance(one, FindingReview) and isinstance(other, FindingReview):
            yield _findings_comparison(one, other, (labels[one], labels[other]))
        else:
            yield _comparison(one, other, (labels[one], labels[other]))


def _overview(labels: Mapping[ClassReview, str]) -> Section:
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
    return Section("Overview", [Table(table), note(*changes, *efforts), per_level_plot(labels)])


def _comparison(one: Review, other: Review, labels: tuple[str, str]) -> Section:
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
            Table(compared.table, form="text"),
            Plot(
                partial(difference_figure, paired, compared.reviewed.tree, compared.labels),
                "difference-per-level",
                "Grey intervals span zero: no clear difference. They allow for the choice of test "
                "cases, not for the luck of one training run.",
            ),
        ],
    )


def _findings_overview(labels: Mapping[FindingReview, str]) -> Section:
    table = pd.DataFrame(
        {"model": label, "cases": len(review.cases)}
        | estimate_columns(**review.assessment.headline)
        for review, label in labels.items()
    )
    own = note("Each model is on its own cases and findings here, and at its own thresholds.")
    return Section("Overview", [Table(table), own])


def _findings_comparison(
    one: FindingReview, other: FindingReview, labels: tuple[str, str]
) -> Section:
    title = "{1} against {0}".format(*labels)
    try:
        compared = compare_findings(one.cases, other.cases, labels)
    except InputError:
        return Section(title, [Text([UNPAIRED])])
    blocks: list[Block] = [points(compared.sentences()), note(*compared.notes)]
    for measure in ("auc", "sensitivity"):
        figure = Plot(partial(comparison_figure, compared, measure), measure, BY_CHANCE)
        blocks += [figure, Table(compared.table(measure), form="text")]
    return Section(title, blocks)
