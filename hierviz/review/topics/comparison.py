"""Several models side by side, and pairs of them case by case."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from hierviz import plots
from hierviz.errors import InputError
from hierviz.metrics.glossary import INTERVALS
from hierviz.metrics.wording import estimate_columns
from hierviz.review.blocks import (
    Beside,
    Block,
    Choice,
    Plot,
    Section,
    Table,
    Text,
    Viewer,
    note,
    points,
)
from hierviz.review.classes import ClassReview
from hierviz.review.comparison import Comparison, FindingComparison, Panel, compare
from hierviz.review.retraining import on_latest_labels
from hierviz.review.review import Review
from hierviz.review.topic import View, named
from hierviz.review.topics.severity import per_level_plot
from hierviz.review.topics.summary import training_effort

# In place of the error itself, which quotes ids that must not reach the report unasked.
UNPAIRED = (
    "These two are not compared case by case: their cases do not pair up, or they disagree on the "
    "truth of a case. Choose both on the Errors page to see where."
)
_MIN_RISK = "Scored on min-risk answers, not on the most probable class."
SPECIFICITY = Choice(
    "specificity",
    "Compare sensitivity at a specificity of",
    {str(share): f"{share}%" for share in (70, 80, 90, 95, 99)},
    ["90"],
    "buttons",
)


def side_by_side(
    labels: Mapping[Review, str], pairs: Sequence[tuple[Review, Review]]
) -> Iterator[Section]:
    """The report's chapter: an overview of each kind of model, then the pairs, baseline first."""
    if of_classes := {r: label for r, label in labels.items() if isinstance(r, ClassReview)}:
        yield _class_overview(of_classes)
    if others := {r: label for r, label in labels.items() if r not in of_classes}:
        own = note("Each model is on its own cases and findings here, and at its own thresholds.")
        yield Section("Overview", [_headlines(others), own])
    for one, other in pairs:
        title = f"{labels[other]} against {labels[one]}"
        try:
            compared = compare(one, other, (labels[one], labels[other]))
        except InputError:
            yield Section(title, [Text([UNPAIRED])])
        else:
            yield Section(title, [_bases(compared), *_differences(compared)])


def _bases(compared: Comparison) -> Text:
    """What each model's scores rest on. What holds for both is said once."""
    first, second = (
        [*each.basis, *([_MIN_RISK] if each.settings.decision == "min-risk" else [])]
        for each in (compared.baseline, compared.reviewed)
    )
    shared = [text for text in first if text in second]
    sides = zip(compared.labels, (first, second), strict=True)
    own = [f"{label}: {text}" for label, texts in sides for text in texts if text not in shared]
    return note(*shared, *own)


def on_the_page(compared: Comparison, view: View) -> Iterator[Block]:
    """The differences as the report has them, with the choices that only a page can offer."""
    rest_on = compared.baseline.source_notes, compared.reviewed.basis
    for label, notes in zip(compared.labels, rest_on, strict=True):
        if notes:
            yield note(f"{label}:", *notes)
    yield from _differences(compared)
    yield note(INTERVALS)
    if isinstance(compared, FindingComparison):
        yield SPECIFICITY
        yield Section("Both ROC curves", _both_curves(compared, view), fold="both_curves")


def changed_cases(compared: Comparison, view: View) -> Section:
    blocks: list[Block] = []
    hint, finding = f"{compared.labels[1]}'s answers, the largest change first.", ""
    if isinstance(compared, FindingComparison):
        hint = (
            "Each model is at its own thresholds here, so a lower threshold alone turns misses "
            "into false alarms. The cases that have the finding come first."
        )
        findings = Choice("changed_finding", "On the finding", named(compared.findings))
        finding = view.value(findings)
        sides = zip(compared.labels, (compared.baseline, compared.reviewed), strict=True)
        blocks += [note(f"{label}.", *each.threshold_notes) for label, each in sides]
        blocks.append(Beside([[findings], [], []]))
    changes = compared.changes(finding)
    titles = {
        kind: f"{kind.title()} by {compared.labels[1]} ({len(rows):,})"
        for kind, rows in changes.items()
    }
    kinds = Choice("changed", "Cases", titles, form="buttons")
    remarks = changes[view.value(kinds)]
    viewer = Viewer(np.array(list(remarks), np.intp), "changed-cases", remarks)
    return Section("The cases that changed", [*blocks, kinds, viewer], hint)


def _class_overview(given: Mapping[ClassReview, str]) -> Section:
    labels = dict(zip(on_latest_labels([*given]), given.values(), strict=True))
    changes = [
        f"{label}: {each.basis[0]}"
        for (each, label), before in zip(labels.items(), given, strict=True)
        if each.basis != before.basis
    ]
    efforts = [f"{labels[each]}: {effort}" for each in labels for effort in training_effort(each)]
    table = _headlines(dict(labels.items()))
    return Section("Overview", [table, note(*changes, *efforts), per_level_plot(labels)])


def _headlines(labels: Mapping[Review, str]) -> Table:
    rows = (
        {"model": label, "cases": len(review.cases)} | estimate_columns(**review.headline)
        for review, label in labels.items()
    )
    return Table(pd.DataFrame(rows))


def _differences(compared: Comparison) -> Iterator[Block]:
    """A single panel leads with its table. Several stand side by side, plots first."""
    yield points(compared.sentences)
    yield note(*compared.notes)
    drawn = [
        (_plot(each, compared), Table(each.table, each.name, "text")) for each in compared.panels
    ]
    if len(drawn) == 1:
        yield from reversed(drawn[0])
    else:
        yield Beside(
            [[plot, Section("As a table", [table], fold=table.name)] for plot, table in drawn]
        )


def _plot(panel: Panel, compared: Comparison) -> Plot:
    drawn = panel.plotted, compared.labels, panel.axis_title
    return Plot(lambda: plots.findings.forests.difference_figure(*drawn), panel.name, panel.caption)


def _both_curves(compared: FindingComparison, view: View) -> Iterator[Block]:
    findings = Choice("finding", "Finding", named(compared.rankings[0]))
    both = zip(compared.labels, compared.rankings, strict=True)
    curves = {label: rankings[view.value(findings)] for label, rankings in both}
    yield findings
    yield Plot(lambda: plots.findings.curves.roc_figure(curves), "both-roc-curves")
