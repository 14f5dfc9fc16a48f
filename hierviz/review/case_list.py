"""Some of a review's cases, with the ways in which they can be filtered and sorted."""

import zlib
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.metrics.splits import column_values
from hierviz.predictions.classes import Indices
from hierviz.predictions.findings import PRESENT
from hierviz.review.case_sheet import fact_columns
from hierviz.review.classes import ClassReview
from hierviz.review.findings import FindingReview
from hierviz.review.review import Review

_MOST_COLUMNS = 12
_FEW_NUMBERS = 8

Mask = NDArray[np.bool_]


class CaseList:
    """With `hide_answer`, no filter or order depends on the model, the order of `rows` included."""

    def __init__(self, review: Review, rows: Indices, hide_answer: bool) -> None:
        self.review, self.hide_answer = review, hide_answer
        rows = pd.unique(np.asarray(rows, dtype=np.intp))
        if hide_answer:
            ids = review.cases.ids[rows].tolist()
            rows = rows[
                np.lexsort((rows, np.array([zlib.crc32(str(case).encode()) for case in ids])))
            ]
        self.rows: Indices = rows

    @cached_property
    def filters(self) -> dict[str, Callable[[], Mask]]:
        """By name, such as `Sex: F`: those that would change the list."""
        review, filters = self.review, dict[str, Callable[[], Mask]]()
        if review.cases.paths is not None:
            has_image = review.cases.paths[self.rows] != ""
            if has_image.any() and not has_image.all():
                filters["With an image"] = has_image.copy
        if isinstance(review, FindingReview):
            present = review.cases.truth[self.rows] == PRESENT
            for name, has in zip(review.classes, present.T, strict=True):
                if has.any() and not has.all():
                    filters[f"True: {name}"] = has.copy
        for column, values in self._columns.items():
            for code in np.unique(values.codes):
                name = f"{column}: {values.categories[code]}"
                filters[name] = partial(np.equal, values.codes, code)
        return filters

    @cached_property
    def orders(self) -> dict[str, Callable[[], Any]]:
        """By name: the keys to sort by, one for each position."""
        review, rows = self.review, self.rows
        orders: dict[str, Callable[[], Any]] = {"Id": partial(review.cases.ids.take, rows)}
        orders |= {name: values.codes.copy for name, values in self._columns.items()}
        facts = self._facts
        for name in facts.columns.intersection(list(orders)):
            numbers = pd.to_numeric(facts[name], errors="coerce")
            if numbers.notna().any():  # Its filter has only bands.
                orders[name] = numbers.to_numpy
        return orders if self.hide_answer else orders | review.answer_orders(rows)

    @cached_property
    def _facts(self) -> pd.DataFrame:
        return fact_columns(self.review, self.hide_answer).iloc[self.rows, :_MOST_COLUMNS]

    @cached_property
    def _columns(self) -> dict[str, pd.Categorical]:
        columns = {}
        if isinstance(self.review, ClassReview):
            cases = self.review.predictions
            names = np.array(cases.class_names, dtype=object)
            columns["True"] = pd.Categorical(names[cases.true[self.rows]])
            if not self.hide_answer:
                columns["Answer"] = pd.Categorical(names[cases.predicted[self.rows]])
        for name, column in self._facts.items():
            columns.setdefault(str(name), column_values(column, _FEW_NUMBERS))
        return {n: v for n, v in columns.items() if v is not None and len(v.categories) > 1}
