"""Trees in tables: a row for each class and a column for each level, or a row for each link."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.files.tables.reading import read_table
from hierviz.hierarchy.formats.graph import Graph
from hierviz.hierarchy.formats.outline import read_outline
from hierviz.hierarchy.formats.paths import add_paths, compact_paths, read_path_lines
from hierviz.hierarchy.label_columns import spelling_key
from hierviz.hierarchy.levelling import NamePath, Paths
from hierviz.hierarchy.names import name_key

_OTHER_HEADINGS = ("parent", "child", "parentid", "id", "path", "category", "group")
_LEVEL = re.compile(r"(level|lvl|l|tier|rank)(\d+)")
_CLASS = re.compile(r"(fine)?(class|label|leaf|species|name|fine|target)(es|s|name|label)?")
_EXTRA = re.compile(
    r"(class|label|row)?(id|idx|index|no\.?|#)|(description|definition|note|comment|synonym|count)s?"
)
_PARENT = ("parentid", "parent", "parentname", "parentlabel", "hypernym", "source", "from")
_CHILD = ("childid", "child", "childname", "hyponym", "target", "to", "id", "node", "name", "label")
_NAME = ("name", "childname", "label")


def read_tree_table(path: Path) -> Graph:
    frame = _with_right_header(path)
    graph = _graph_of(frame, path)
    notes = list(frame.attrs["notes"])
    headed = frame.attrs["header"] and graph.format != "indented text"
    if headed and not any(map(is_heading, frame.columns)):
        notes.append(f"The first row ({', '.join(frame.columns)}) was read as a header.")
    graph.notes[:0] = notes
    return graph


def first_column(path: Path) -> list[str]:
    """The names in a table of labels: the column headed like classes, or else the first."""
    frame = _with_right_header(path)
    column = next(filter(is_class_heading, frame.columns), frame.columns[0])
    return [name for name in frame[column] if name]


def _graph_of(frame: pd.DataFrame, path: Path) -> Graph:
    filled = frame != ""
    if frame.shape[1] == 1 and not is_class_heading(frame.columns[0]):
        cells = frame.iloc[:, 0]
        if cells.str.contains(">").sum() * 2 >= len(cells):
            return read_path_lines(cells.items(), path.name)
    if columns := edge_columns(frame):
        return read_edges(frame, *columns, path.name)
    if filled.any().sum() > 1 and (filled.sum(axis=1) == 1).all():
        # One name a row, indented by columns. Its first row is a name unless it is a heading.
        if not any(map(is_heading, frame.columns)):
            frame = read_table(path, header=False)
        rows = frame.itertuples(name=None)
        entries = [(row[0], n, cell) for row in rows for n, cell in enumerate(row[1:]) if cell]
        return read_outline(entries, path.name)
    return read_path_table(frame, path.name)


def _with_right_header(path: Path) -> pd.DataFrame:
    """Correct the reader's guess where it cannot know: every cell of a tree is a name."""
    frame = read_table(path)
    if frame.attrs["header"]:
        headings = list(frame.columns)
        lone_name = len(headings) == 1 and not is_heading(headings[0])
        linked = len(headings) == 2 and frame.isin(headings).any(axis=None)
        if (lone_name or linked) and not all(map(is_heading, headings)):
            return read_table(path, header=False)
    elif len(frame) and all(map(is_heading, frame.iloc[0])):
        return read_table(path, header=True)
    return frame


def is_heading(cell: str) -> bool:
    return is_class_heading(cell) or is_level_heading(cell) or name_key(cell) in _OTHER_HEADINGS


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


def path_table(paths: Paths) -> pd.DataFrame:
    return pd.DataFrame(paths, columns=_headings(len(paths[0])))


def blank_path_table(class_names: Sequence[str], levels: int = 3) -> pd.DataFrame:
    """The classes, with empty columns for their groups, to complete in a spreadsheet."""
    rows = [[""] * (levels - 1) + [name] for name in class_names]
    return pd.DataFrame(rows, columns=_headings(levels))


def _headings(depth: int) -> list[str]:
    return [*(f"level{level}" for level in range(1, depth)), "class"]


def edge_columns(frame: pd.DataFrame) -> tuple[str, str] | None:
    """The parent and child columns, if the header names them or the same names fill both."""
    parent, child = _column(frame, _PARENT), _column(frame, (*_CHILD, "class"))
    if parent and child:
        return parent, child
    if frame.shape[1] != 2 or name_key(frame.columns[0]).startswith("level"):
        return None
    first, second = frame.columns
    links = frame[(frame[first] != frame[second]) & (frame[first] != "") & (frame[second] != "")]
    if set(links[first]).isdisjoint(links[second]) or (frame[first] == frame[second]).any():
        return None
    return (second, first) if links[first].nunique() > links[second].nunique() else (first, second)


def read_edges(frame: pd.DataFrame, parent: str, child: str, source: str) -> Graph:
    graph = Graph(source, "an edge list")
    name = _column(frame.drop(columns=[parent, child]), _NAME)
    if name and not set(frame[parent]) & set(frame[child]):
        child = name  # The ids number the rows, and parents are given by name.
    others = [column for column in frame.columns if column not in (parent, child, name)]
    if others:
        graph.notes.append(f"Only the columns '{parent}' and '{child}' were read as links.")
    # A parent takes the spelling that it has as a child, or else its first.
    children = set(frame[child])
    spelling = {spelling_key(node): node for node in [*frame[parent][::-1], *frame[child]]}
    parents = [node if node in children else spelling[spelling_key(node)] for node in frame[parent]]
    for line, above, node, label in zip(
        frame.index, parents, frame[child], frame[name or child], strict=True
    ):
        if not node:
            raise InputError(f"{source}, line {line} has a parent but no child. Fill it in.")
        graph.link(node, above or None, label)
    return graph


def _column(frame: pd.DataFrame, wanted: Sequence[str]) -> str | None:
    by_key = {name_key(column): str(column) for column in frame.columns}
    return next((by_key[key] for key in wanted if key in by_key), None)


def edge_table(paths: Paths) -> pd.DataFrame:
    """`parent, child`, or `parent_id, id, name` where names repeat. The top has no parent."""
    ids: dict[NamePath, str] = {(): ""}
    rows: list[tuple[str, str, str]] = []
    for path in compact_paths(paths):
        for length in range(1, len(path)):
            if path[:length] not in ids:
                ids[path[:length]] = f"n{len(rows) + 1}"
                rows.append((ids[path[: length - 1]], ids[path[:length]], path[length - 1]))
        rows.append((ids[path[:-1]], f"n{len(rows) + 1}", path[-1]))
    names = {node: name for _, node, name in rows}
    if len(set(names.values())) < len(names):
        return pd.DataFrame(rows, columns=["parent_id", "id", "name"])
    links = [(names.get(parent, ""), name) for parent, _, name in rows]
    return pd.DataFrame(links, columns=["parent", "child"])
