"""From a file of any layout to its cases: which sheet, which shape of table, which answers."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path

import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.files.checksums import checksums
from hierviz.files.tables.columns import column_key
from hierviz.files.tables.reading import read_table, table_suffix
from hierviz.files.tables.roles import ROLES, Choices, ColumnRoles, share_choices
from hierviz.hierarchy.formats.class_lists import ClassList
from hierviz.predictions.files.arrays import is_array_file, table_of_arrays, with_class_columns
from hierviz.predictions.files.classes import PredictionFile, read_classes
from hierviz.predictions.files.columns import ANY_TRUTH_NAMES, as_text, may_hold_scores
from hierviz.predictions.files.counts import Matrix
from hierviz.predictions.files.findings import read_findings
from hierviz.predictions.files.layout import Layout

_SURELY_ANSWERS = 3
_UNNAMED, _NUMBERED = re.compile(r"column \d+"), re.compile(r"([1-9]\d*):(.+)")


@dataclass(frozen=True)
class FileOptions:
    """What a predictions file may need besides itself."""

    class_list: ClassList | None = None
    truth: Path | None = None
    sheet: str | None = None
    columns: Choices = ()
    answers: Mapping[str, str] = field(default_factory=dict)
    """The class that the user reads in each of some answers."""
    per_finding: bool | None = None
    """Settles a file that can be read both as one class a case and as a score for each finding."""
    recall: Callable[[Sequence[pd.DataFrame]], list[list[str]] | None] | None = None
    """Gives the choices made earlier for such tables, which stand in for no `columns`."""
    folder: Path | None = None
    """Where the paths of images start, if not beside the file."""


def read_predictions(
    path: Path, options: FileOptions, known_classes: Sequence[str] = ()
) -> PredictionFile:
    """`known_classes`, a tree's, settle which spellings are one class."""
    tables = [answer_table(path, options.sheet)]
    tables += [truth_table(options.truth)] if options.truth else []
    recalled = options.recall(tables) if options.recall and not options.columns else None
    choices = recalled or share_choices(options.columns, tables)
    layout = find_layout(tables, choices, options, known_classes)
    content = read_cases(layout, options.folder or path.parent, options, known_classes)
    return replace(content, sources=checksums(path, options.truth))


def find_layout(
    tables: Sequence[pd.DataFrame],
    choices: Sequence[Choices],
    options: FileOptions,
    known: Sequence[str] = (),
    pairs: Mapping[str, str] | None = None,
) -> Layout:
    """`tables` are an `answer_table` and perhaps a `truth_table`, and `choices` those for each."""
    class_list = _class_list(tables[0], options)
    if any("classes" in table.attrs for table in tables):
        tables = with_class_columns(tables, class_list)
    elif len(tables) == 1 and (matrix := Matrix.found_in(tables[0])):
        chosen = ColumnRoles.chosen(tables[0], choices[0], ROLES)
        side = {"truth": "true", "answer": "predicted"}.get(chosen.role_of(tables[0].columns[0]))
        if not chosen.one("score"):
            tables, choices = [matrix.as_pairs(side)], [()]
    listed = [*class_list.names, *map(str, range(len(class_list.names) + 1))] if class_list else []
    return Layout(tables, choices, [*known, *listed], options.per_finding, pairs)


def read_cases(
    layout: Layout, folder: Path, options: FileOptions, known: Sequence[str] = ()
) -> PredictionFile:
    """Image paths start at `folder`."""
    if layout.per_finding:
        content = read_findings(layout, folder)
    else:
        class_list = _class_list(layout.frame, options)
        content = read_classes(layout, folder, class_list, known, options.answers)
    return replace(content, roles=tuple(layout.roles))


def answer_table(path: Path, sheet: str | None = None) -> pd.DataFrame:
    """The table of a file; of a workbook, the named sheet or else the first with answers."""
    if is_array_file(path):
        return table_of_arrays(path, "score")
    chosen = _read(path, sheet)
    titles, first = chosen.attrs["sheets"], chosen.attrs["sheet"]
    if sheet is not None or len(titles) < 2:
        return chosen
    for title in titles:
        if title != first and _likelihood(chosen) < _SURELY_ANSWERS:
            with suppress(InputError):  # An empty sheet, or a chart's.
                chosen = max(chosen, _read(path, title), key=_likelihood)
    unread = [title for title in titles if title != chosen.attrs["sheet"]]
    chosen.attrs["notes"].append(f"To read {listing(unread)} instead, choose it (--sheet NAME).")
    return chosen


def truth_table(path: Path) -> pd.DataFrame:
    """A table, arrays, or a label on each line."""
    if is_array_file(path):
        return table_of_arrays(path, "true")
    table = read_table(path, header=True, numeric=may_hold_scores)
    if table.shape[1] == 1 and table_suffix(path) not in (".parquet", ".jsonl", ".json", ".arff"):
        lines = read_table(path, header=False).set_axis(["true"], axis=1)
        first, *rest = lines["true"]
        is_heading = column_key(first) in ANY_TRUTH_NAMES and first not in rest
        table = lines.iloc[int(is_heading) :]
    return _with_rows(table)


def _read(path: Path, sheet: str | None) -> pd.DataFrame:
    table = _with_rows(read_table(path, header=True, numeric=may_hold_scores, sheet=sheet))
    return _with_named_distribution(table) if "distribution" in table else table


def _with_named_distribution(table: pd.DataFrame) -> pd.DataFrame:
    """Weka's probabilities run on under one heading, in the order of labels such as `2:eel`."""
    start = table.columns.get_loc("distribution")
    columns = ["distribution", *takewhile(_UNNAMED.fullmatch, table.columns[start + 1 :])]
    cells = (cell for name in table.columns[:start] for cell in as_text(table[name]).unique())
    names = {int(m[1]): m[2] for m in map(_NUMBERED.fullmatch, cells) if m}
    if not names or max(names) > len(columns):
        return table
    if len(names) < len(columns):
        note = "'distribution' was not used, since the file never names some of its classes."
        table.attrs["notes"].append(note)
        return table.drop(columns=columns)
    new = {column: f"p:{names[n]}" for n, column in enumerate(columns, 1)}
    starless = {column: as_text(table[column]).str.lstrip("*") for column in columns}
    return table.assign(**starless).rename(columns=new)


def _with_rows(table: pd.DataFrame) -> pd.DataFrame:
    if table.empty:
        raise InputError(f"{table.attrs['source']} has no rows below its header. Export it again.")
    return table


def _class_list(frame: pd.DataFrame, options: FileOptions) -> ClassList | None:
    own = frame.attrs.get("classes")
    return options.class_list or (ClassList.of(own) if own else None)


def _likelihood(frame: pd.DataFrame) -> int:
    """A matrix or a few scores may only sum up the cases of another sheet."""
    if Matrix.found_in(frame):
        return 2
    try:
        layout = Layout([frame], [()])
    except InputError:
        return 0
    return _SURELY_ANSWERS if layout.answer or layout.scores or layout.found.pairs else 1
