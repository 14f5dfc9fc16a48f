"""Lines such as `Accuracy  0.75`, which people write under a table of cases."""

import re
from statistics import mode

import pandas as pd

from hierviz.errors import listing
from hierviz.files.tables.columns import column_key
from hierviz.files.tables.numbers import is_number
from hierviz.files.tables.roles import ROLES, ColumnRoles
from hierviz.hierarchy.label_columns import whole_numbers
from hierviz.predictions.files.columns import ANY_TRUTH_NAMES, as_text

_MOST_LINES = 20
_SAMPLE_ROWS = 200
_SUMMARY_WORD = re.compile(
    r"\b(accuracy|acc|correct|errors?|totals?|sum|count|mean|average|overall|summary|precision"
    r"|recall|sensitivity|specificity|f1|auc|kappa)\b",
    re.IGNORECASE,
)


def without_summary(frame: pd.DataFrame, roles: ColumnRoles) -> pd.DataFrame:
    """Leave out last lines that are no cases, and that an empty line or a word sets apart."""
    usual_names = {"truth": ANY_TRUTH_NAMES, "answer": ROLES["answer"].names}
    by_key = {column_key(name): name for name in roles.free}
    sides = [
        roles.one(role) or next(filter(None, map(by_key.get, names)), None)
        for role, names in usual_names.items()
    ]
    if sides[0] is None:
        return frame
    labels = [frame[name] for name in sides if name]
    usual = [mode(map(_kind, as_text(column.iloc[:_SAMPLE_ROWS]))) for column in labels]
    end = len(frame)
    for row in range(len(frame) - 1, max(0, len(frame) - 1 - _MOST_LINES), -1):
        cells = [as_text(column.iloc[row : row + 1]).iloc[0] for column in labels]
        if [_kind(cell) for cell in cells] == usual:
            break
        if cells[0] and (labels[0] == labels[0].iloc[row]).sum() > 1:
            break  # Other cases have this class.
        is_set_off = frame.index[row] > frame.index[row - 1] + 1 and cells[0] != ""
        if is_set_off or _SUMMARY_WORD.search(_written(frame, row)):
            end = row
    if end == len(frame):
        return frame
    lines = [_written(frame, row)[:60] for row in range(end, len(frame))]
    note = f"From line {frame.index[end]} on is a summary, which was left out: {listing(lines, 3)}."
    cases = frame.iloc[:end]
    cases.attrs = frame.attrs | {"notes": [*frame.attrs["notes"], note]}
    return cases


def _kind(cell: str) -> str:
    if not cell:
        return "empty"
    return "whole" if whole_numbers([cell]) else "fraction" if is_number(cell) else "word"


def _written(frame: pd.DataFrame, row: int) -> str:
    return " ".join(str(cell) for cell in frame.iloc[row].dropna() if cell != "")
