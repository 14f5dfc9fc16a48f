"""What each mistake was taken to cost: as a rule, and in full."""

from collections.abc import Iterator, Mapping
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from hierviz.errors import listing
from hierviz.metrics.decisions.costs import Costs, distance_costs, screening_costs
from hierviz.review.classes import ClassReview
from hierviz.review.report.blocks import Block, Section, Table, Text, note
from hierviz.review.review import Review
from hierviz.wording import amount, counted

_CLASSES_IN_MATRIX, _MOST_ROWS, _MOST_NAMES = 10, 100, 40


def in_brief(review: Review) -> str:
    if not isinstance(review, ClassReview):
        return "None apply: each finding's threshold sets the balance of misses and false alarms."
    if review.costs is None:
        return "None are set, so a mistake counts by its distance in the tree."
    rule = "A mistake costs its distance in the tree"
    if (missed := _missed(review)) is not None:
        rule += f", and {amount(missed)} times that if a finding is called '{review.normal}'"
    if count := int(_exceptions(review, review.costs).sum()):
        rule += f". Other costs were set for {counted(count, 'pair')} of classes"
    return f"{rule}."


def costs(labels: Mapping[Review, str]) -> Iterator[Section]:
    """Once for all the models that have the same."""
    models: dict[str, list[Review]] = {}
    blocks = {review: _blocks(review) for review in labels}
    for review in labels:
        models.setdefault(repr(blocks[review]), []).append(review)
    for alike in models.values():
        whose = "" if len(models) == 1 else f" for {', '.join(labels[each] for each in alike)}"
        yield Section(f"The costs{whose}", blocks[alike[0]])


def _blocks(review: Review) -> list[Block]:
    rule = Text([in_brief(review)])
    if not isinstance(review, ClassReview) or review.costs is None:
        return [rule]
    known, names = np.unique(review.tree.class_indices(review.classes)), review.tree.classes
    if len(known) <= _CLASSES_IN_MATRIX:
        rows = [[names[true], *map(amount, review.costs[true, known])] for true in known]
        reading = Text(["The cost of each answer (columns) for each true class (rows)."])
        return [rule, reading, Table(["True", *(names[each] for each in known)], rows)]
    return [rule, *_exception_blocks(review, review.costs)]


def _exception_blocks(review: ClassReview, costs: Costs) -> Iterator[Block]:
    """True classes that have the same answers at the same cost share a row; the dearest first."""
    names, blocks = review.tree.classes, dict[tuple[float, bytes], list[int]]()
    for true, differs in enumerate(_exceptions(review, costs)):
        for cost in np.unique(costs[true, differs]):
            called = differs & (costs[true] == cost)
            blocks.setdefault((cost, called.tobytes()), []).append(true)
    rows = [
        [
            listing((names[each] for each in blocks[cost, mask]), _MOST_NAMES),
            listing(compress(names, mask), _MOST_NAMES),
            amount(cost),
        ]
        for cost, mask in sorted(blocks, key=lambda block: -block[0])[:_MOST_ROWS]
    ]
    if rows:
        yield Table(["True", "Called", "Cost"], rows)
    if unlisted := len(blocks) - len(rows):
        yield note(f"Not listed: {counted(unlisted, 'cheaper row')}. The Errors page has them all.")


def _missed(review: ClassReview) -> float | None:
    chosen = review.settings.chosen_costs
    return None if chosen is None or review.normal is None else chosen.missed


def _exceptions(review: ClassReview, costs: Costs) -> NDArray[np.bool_]:
    """The pairs of the model's classes that do not cost what the rule says."""
    tree, missed = review.tree, _missed(review)
    by_rule = (
        distance_costs(tree)
        if missed is None
        else screening_costs(tree, str(review.normal), missed=missed)
    )
    known = np.isin(np.arange(len(costs)), tree.class_indices(review.classes))
    return np.asarray((costs != by_rule) & known & known[:, None])
