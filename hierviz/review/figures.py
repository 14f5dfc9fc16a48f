"""A review's results for Python: by key, as a table with intervals, and drawn in a notebook."""

from collections.abc import Iterable, Iterator, Mapping
from pprint import pformat
from typing import Any

import pandas as pd

from hierviz.metrics.registry import of_findings, overall_estimates
from hierviz.review.blocks import Block, Table, Text, Tiles, note, still
from hierviz.review.findings import FindingReview
from hierviz.review.review import Review
from hierviz.review.topic import View
from hierviz.review.topics.summary import scored_on

_MATRIX_PIXELS, _ROW_PIXELS = (340, 620), 40


class Figures(Mapping[str, Any]):
    """What a command prints as JSON. Each key is also an attribute."""

    def __init__(self, values: Mapping[str, Any], blocks: Iterable[Block] = ()) -> None:
        self._values, self._blocks = dict(values), list(blocks)

    def __getitem__(self, key: str) -> Any:
        return self._values[key]

    def __getattr__(self, key: str) -> Any:
        if key.startswith("_") or key not in self._values:
            raise AttributeError(f"There is no figure '{key}' here.")
        return self._values[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __dir__(self) -> list[str]:
        return [*self._values, "as_dict"]

    def __repr__(self) -> str:
        return pformat(self._values, sort_dicts=False)

    def _repr_html_(self) -> str | None:
        return _html(self._blocks) if self._blocks else None

    def as_dict(self) -> dict[str, Any]:
        return dict(self._values)


def interval_table(review: Review) -> pd.DataFrame:
    """`value`, `low` and `high`, by measure; or by finding and measure, with "all" for the sets."""
    if not isinstance(review, FindingReview):
        estimates = overall_estimates(review.as_classes().graded)
        index = pd.Index(estimates, name="measure")
        return pd.DataFrame(map(vars, estimates.values()), index)
    rows = {("all", key): each for key, each in review.headline.items()} | {
        (name, metric.name): each.estimates[key]
        for name, each in review.assessment.findings.items()
        for key, metric in of_findings().items()
    }
    index = pd.MultiIndex.from_tuples(rows, names=["finding", "measure"])
    return pd.DataFrame(map(vars, rows.values()), index)


def notebook_html(view: View, notes: Iterable[str]) -> str:
    """The summary and the matrix. Like a default report's matrix, it holds no case."""
    from hierviz.review.report.explorer import explorer

    review = view.review
    blocks: list[Block] = [Text([review.lead]), Tiles(review.headline)]
    if isinstance(review, FindingReview):
        blocks.append(Table(review.assessment.tables[0]))
    elif len(worst := review.as_classes().worst_confusions):
        blocks += [Text(["The worst confusions:"]), Table(worst.head(5))]
    blocks.append(note(*notes, *scored_on(review).sentences))
    least, most = _MATRIX_PIXELS
    height = min(most, least + _ROW_PIXELS * len(review.classes))
    return _html(blocks, explorer([view]), height)


def _html(blocks: Iterable[Block], explorer: object = None, height: int = 0) -> str:
    from hierviz.review.report.build import template

    shown = [each for each in still(blocks) if isinstance(each, Text | Table)]
    return template("notebook.html").render(blocks=shown, explorer=explorer, height=height)
