"""Tables with a row for each class and a column for each level, in either order."""

import re
from collections.abc import Sequence
from itertools import pairwise

import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.hierarchy.formats.paths import add_paths
from hierviz.hierarchy.graph import Graph
from hierviz.hierarchy.names import name_key
from hierviz.hierarchy.tree import Hierarchy

_LEVEL = re.compile(r"(level|lvl|l|tier|rank)(\d+)")
_CLASS = re.compile(r"(fine)?(class|label|leaf|species|name|fine|target)(es|s|name|label)?")
_EXTRA = re.compile(
    r"(class|label|row)?(id|idx|index|no\.?|#)|(description|definition|note|comment|synonym|count)s?"
)


def is_class_heading(heading: str) -> bool:
    return bool(_CLASS.fullmatch(name_key(heading)))


def is_level_heading(heading: str) -> bool:
    return bool(_LEVEL.fullmatch(name_key(heading)))


def read_path_table(frame: pd.DataFrame, source: str) -> Graph:
    graph = Graph(source, "a path table")
    if not frame.empty and is_class_heading(last := frame.columns[-1]) and not frame[last].any():
        raise InputError(f"{source} has nothing under '{last}'. Fill in the classes.")
    table = _level_columns(frame).drop_duplicates()
    table = table[(table != "").any(axis=1)]
    table = table[_coarse_to_fine(table, source)]
    _refuse_ditto(table, source)
    if left_out := [name for name in frame.columns if name not in table and frame[name].any()]:
        graph.notes.append(f"The columns {listing(left_out)} were left out.")
    if list(table.columns) != [name for name in frame.columns if name in table]:
        graph.notes.append(f"From coarse to fine, the columns are {listing(table.columns, 10)}.")
    rows = [(line, tuple(filter(None, cells))) for line, *cells in table.itertuples(name=None)]
    if short := [line for line, path in rows if len(path) < table.shape[1]]:
        graph.notes.append(
            f"Rows with gaps: {len(short):,}, from line {short[0]}. Each ends in its class."
        )
    return add_paths(graph, [(line, path) for line, path in rows if path])


def _level_columns(frame: pd.DataFrame) -> pd.DataFrame:
    """Without empty columns, remarks, row numbers, and a translation that stands to the right."""
    table = frame.loc[:, (frame != "").any()]
    for name in list(table.columns):
        rest = table.drop(columns=name)
        heading = is_level_heading(name) or is_class_heading(name)
        numbers = not heading and table[name].is_unique and table[name].str.isdigit().all()
        extra = numbers or _EXTRA.fullmatch(name_key(name))
        if extra and rest.shape[1] and _tells_rows_apart(rest, table):
            table = rest
    table = _up_to_the_classes(table)
    half = table.shape[1] // 2
    # The same numbering of distinct values means the same groups under other names.
    codes = [pd.factorize(table[name])[0].tolist() for name in table]
    if half > 1 and codes[:half] == codes[half:] and codes[0] != codes[half - 1]:
        return table if is_level_heading(table.columns[half]) else table.iloc[:, :half]
    return table


def _up_to_the_classes(table: pd.DataFrame) -> pd.DataFrame:
    """Where the classes stand between other columns, only those on one side can be their groups."""
    rows = table.drop_duplicates()
    headed = [name for name in table if is_class_heading(name) and rows[name].is_unique]
    if not headed or {table.columns[0], table.columns[-1]} & set(headed):
        return table
    before = table.loc[:, : headed[0]]
    grouped_before = not all(rows[name].is_unique for name in before)
    return before if grouped_before else table.loc[:, headed[0] :]


def _tells_rows_apart(part: pd.DataFrame, whole: pd.DataFrame) -> bool:
    """Whether the classes are in `part`. If not, the other column holds them, as ids."""
    most = max(_count_classes(part), _count_classes(part.iloc[:, ::-1]))
    return most == len(whole.drop_duplicates()) or (
        part.shape[1] > 1 and most == len(part.drop_duplicates())
    )


def _count_classes(table: pd.DataFrame) -> int:
    """How many different names end the rows."""
    rows = table.itertuples(index=False, name=None)
    return len({next(filter(None, reversed(cells)), "") for cells in rows})


def _coarse_to_fine(table: pd.DataFrame, source: str) -> list[str]:
    columns = list(table.columns)
    if len(columns) < 2:
        return columns
    first, last = columns[0], columns[-1]
    if all(map(is_level_heading, columns[:-1])) and is_class_heading(last):
        return columns
    from_last, from_first = _count_classes(table), table[first].nunique()
    class_first = from_first > from_last
    if from_first == from_last:
        class_first = is_class_heading(first) and not is_class_heading(last)
        if any(table[name].nunique() < from_last for name in columns):
            if is_class_heading(first) == is_class_heading(last):
                raise InputError(
                    f"In {source}, both '{first}' and '{last}' could hold the classes. Remove "
                    "the one that is not a level, or head only the classes' column 'class'."
                )
            # The far end names the classes a second time.
            columns = columns[:-1] if class_first else columns[1:]
    if not class_first:
        return columns
    groups = columns[1:]
    # The groups usually go on from fine to coarse, but may start again from the top.
    from_top = _is_nested(table, groups) and not _is_nested(table, groups[::-1])
    return [*(groups if from_top else groups[::-1]), first]


def _is_nested(table: pd.DataFrame, columns: Sequence[str]) -> bool:
    """Whether each name stands under only one name of the column before."""
    return all(
        len(table[[coarse, fine]].drop_duplicates()) == table[fine].nunique()
        for coarse, fine in pairwise(columns)
    )


def _refuse_ditto(table: pd.DataFrame, source: str) -> None:
    """A gap means "no group here", except where each group is written once, above its gaps."""
    if table.shape[1] < 2:
        return
    top = table.iloc[:, 0]
    written = top[top != ""]
    if len(written) < len(top) and written.is_unique:
        raise InputError(
            f"{source}, line {top.index[top == ''][0]} has nothing under '{top.name}', which "
            "could mean 'as above' or 'no group'. Repeat the group, or the class's own name."
        )


def path_table(hierarchy: Hierarchy) -> pd.DataFrame:
    return pd.DataFrame(hierarchy.paths, columns=_headings(hierarchy.depth))


def blank_path_table(class_names: Sequence[str], levels: int = 3) -> pd.DataFrame:
    """The classes, with empty columns for their groups, to complete in a spreadsheet."""
    rows = [[""] * (levels - 1) + [name] for name in class_names]
    return pd.DataFrame(rows, columns=_headings(levels))


def _headings(depth: int) -> list[str]:
    return [*(f"level{level}" for level in range(1, depth)), "class"]
