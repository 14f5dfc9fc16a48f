"""Tables that count cases: a row for each pair of classes, or a confusion matrix."""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError
from hierviz.files.tables.columns import column_key, recognise_column
from hierviz.files.tables.numbers import cell_error, numbers
from hierviz.hierarchy.names import name_key
from hierviz.limits import Limit
from hierviz.predictions.files.columns import ROLES, as_text, assign_roles
from hierviz.wording import counted

COUNTED_CASES = Limit(2_000_000, "cases", "Check that its numbers are counts of cases.")
_COUNT_NAMES = (
    "count", "counts", "freq", "frequency", "n", "cases", "ncases", "numcases", "numberofcases",
    "casecount", "tally",
)  # fmt: skip
_NAMES_OF_CASES = {"id", "path"}
_TOTALS = {"total", "totals", "grandtotal", "all", "sum"}
_SIDES = {
    "true": set(ROLES["true"]) - {"label", "labels", "class", "diagnosis", "y"},
    "predicted": set(ROLES["predicted"]),
}
_BETWEEN_SIDES = re.compile(r"[\\/|]|\svs\.?\s", re.IGNORECASE)
_POINTER = re.compile("[\u2190-\u21ff<>^]")


@dataclass(frozen=True, eq=False)
class Matrix:
    """A table whose first column and whose header both name the classes."""

    frame: pd.DataFrame

    @classmethod
    def found_in(cls, frame: pd.DataFrame) -> "Matrix | None":
        if not 2 <= len(frame) <= 2 * frame.shape[1]:
            return None
        rows = [name_key(name) for name in as_text(frame.iloc[:, 0])]
        shared = set(rows) & set(map(name_key, frame.columns[1:]))
        if len(set(rows)) < len(rows) or len(shared) < max(2, len(rows) / 2):
            return None
        if _rows_by_corner(frame.columns[0], both=True):
            return cls(frame)
        # A few cases, each of another class, can look alike. Their scores are not whole numbers.
        try:
            cells = np.nan_to_num([numbers(frame[column]) for column in frame.columns[1:]])
        except InputError:
            return None
        is_cases = assign_roles(frame).get("true") == frame.columns[0] and (cells % 1).any()
        return None if is_cases else cls(frame)

    @property
    def rows_are(self) -> str | None:
        """Which classes the corner says that the rows are: "true" or "predicted"."""
        return _rows_by_corner(self.frame.columns[0])

    def as_pairs(self, rows_are: str | None = None) -> pd.DataFrame:
        """The same counts with a row for each pair of classes."""
        frame, source = self.frame, self.frame.attrs["source"]
        counts = np.column_stack([_counts(frame[name], gap=0) for name in frame.columns[1:]])
        if (rows_are := rows_are or self.rows_are) is None:
            raise InputError(
                f"{source} is a confusion matrix that does not say which axis is true. If its rows "
                "are the true classes, write 'true \\ predicted' in its top left cell; if its "
                "columns are, 'predicted \\ true'."
            )
        rows, columns = as_text(frame.iloc[:, 0]).to_numpy(object), frame.columns[1:].to_numpy()
        notes = [f"{source} was read as a confusion matrix, with the {rows_are} classes as rows."]
        if gaps := sum(int(np.isnan(numbers(frame[name])).sum()) for name in columns):
            notes.append(f"It has {counted(gaps, 'cell')} with no number, read as 0.")
        if _ends_in_totals(rows, counts):
            notes.append(f"Its row '{rows[-1]}' was read as totals and left out.")
            counts = counts[:-1]
        if _ends_in_totals(columns, counts.T):
            notes.append(f"Its column '{columns[-1]}' was read as totals and left out.")
            counts = counts[:, :-1]
        if (abs(counts.sum(axis=int(rows_are == "true")) - 100) <= 1).all():
            notes.append(
                "Every true class has about 100 cases. If the cells are percentages, the overall "
                "scores and all intervals are wrong: give the numbers of cases."
            )
        row, column = np.nonzero(counts)
        other = "predicted" if rows_are == "true" else "true"
        cells = {rows_are: rows[row], other: columns[column], "count": counts[row, column]}
        pairs = pd.DataFrame(cells, index=frame.index[row]).astype(str)
        pairs.attrs = frame.attrs | {"notes": [*frame.attrs["notes"], *notes], "decimal": "."}
        return pairs


def count_column(frame: pd.DataFrame, roles: Mapping[str, str]) -> str | None:
    """The column that is named like counts, unless the rows are named like single cases."""
    if "predicted" not in roles or _NAMES_OF_CASES & roles.keys():
        return None
    free = [column for column in frame.columns if column not in roles.values()]
    column = recognise_column(free, _COUNT_NAMES)
    # Beside a class called N, that column holds its probability.
    is_class = column is not None and any(
        name_key(column) in map(name_key, frame[roles[side]].unique()) for side in _SIDES
    )
    return None if is_class and len(free) > 1 else column


def require_distinct_rows(frame: pd.DataFrame, column: str) -> None:
    """A table of counts has each kind of case once. Otherwise the column may be a fact of each."""
    repeats = frame.drop(columns=column).duplicated().to_numpy()
    if repeats.any():
        raise InputError(
            f"{frame.attrs['source']}, line {frame.index[repeats.argmax()]} repeats an earlier "
            f"line but for '{column}', so it is unclear whether that column counts cases. If it "
            "does, add such lines up; if not, rename it or add a column 'id'."
        )


def uncounted_notes(frame: pd.DataFrame, roles: Mapping[str, str]) -> list[str]:
    """A warning for what could be a table of counts, and is read as a case a row."""
    free = [column for column in frame.columns if column not in roles.values()]
    if "predicted" not in roles:
        return []
    doubted = [column for column in free if column_key(column) in _COUNT_NAMES] or free
    if len(doubted) != 1 or not as_text(frame[doubted[0]].iloc[:50]).str.isdecimal().all():
        return []
    if _NAMES_OF_CASES & roles.keys() and column_key(doubted[0]) not in _COUNT_NAMES:
        return []
    if frame.duplicated([roles["true"], roles["predicted"]]).any():
        return []
    return [
        f"Each row was read as one case. If '{doubted[0]}' says how many cases a row stands for, "
        "name it 'count' and leave out any ids, or choose it as the count on the Data page."
    ]


def one_row_a_case(
    frame: pd.DataFrame, roles: Mapping[str, str]
) -> tuple[pd.DataFrame, dict[str, str]]:
    """Each row as often as its count says, and the roles of that table."""
    column, source = roles["count"], frame.attrs["source"]
    counts = _counts(frame[column])
    COUNTED_CASES.check(total := int(counts.sum()), source)
    if total == 0:
        raise InputError(f"{source} counts no case: column '{column}' is all 0.")
    cases = frame.iloc[np.repeat(np.arange(len(frame)), counts)]
    # Row numbers would pair these cases with those of any other table, which counts cannot do.
    digest = hashlib.sha256(frame.to_csv(index=False).encode()).hexdigest()[:6]
    cases = cases.assign(**{column: [f"counted-{digest}-{n + 1}" for n in range(total)]})
    note = (
        f"Its counts stand for {counted(total, 'case')}, which cannot be paired with another "
        "model's."
    )
    cases.attrs = frame.attrs | {
        "notes": [*frame.attrs["notes"], f"{source} is a table of counts. {note}"]
    }
    return cases, {role: name for role, name in roles.items() if role != "count"} | {"id": column}


def _counts(column: pd.Series, gap: float = np.nan) -> NDArray[np.int64]:
    """A cell with no number is refused, unless `gap` says what it counts."""
    values = numbers(column)
    values = np.where(np.isnan(values), gap, values)
    if np.isnan(values).any():
        problem = "gives no number of cases. Write the count, or 0."
        raise cell_error(column, int(np.isnan(values).argmax()), problem)
    wrong = (values < 0) | (values != np.floor(values)) | (values > 2**40)
    wrong |= as_text(column).str.contains("%").to_numpy()
    if wrong.any():
        problem = "is not a number of cases. Give counts, not shares or percentages."
        raise cell_error(column, int(wrong.argmax()), problem)
    return values.astype(np.int64)


def _rows_by_corner(corner: str, *, both: bool = False) -> str | None:
    """`true \\ predicted` names the rows first. Arrows can overrule that, so they are not read."""
    parts = [column_key(part) for part in _BETWEEN_SIDES.split(corner)]
    sides = [side for part in parts for side, names in _SIDES.items() if part in names]
    is_clear = len(set(sides)) == len(parts) >= 1 + both and not _POINTER.search(corner)
    return sides[0] if is_clear else None


def _ends_in_totals(names: NDArray[np.object_], counts: NDArray[np.int64]) -> bool:
    return column_key(names[-1]) in _TOTALS and bool((counts[:-1].sum(axis=0) == counts[-1]).all())
