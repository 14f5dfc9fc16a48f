"""Trees in tables: a row for each class and a column for each level, or a row for each link."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from hierviz.errors import InputError, listing
from hierviz.files.tables.reading import read_table
from hierviz.files.tables.roles import Choices
from hierviz.hierarchy.formats.graph import Graph
from hierviz.hierarchy.formats.levels import is_class_heading, is_level_heading, tree_roles
from hierviz.hierarchy.formats.outline import read_outline
from hierviz.hierarchy.formats.paths import add_paths, compact_paths, read_path_lines
from hierviz.hierarchy.label_columns import spelling_key
from hierviz.hierarchy.levelling import NamePath, Paths
from hierviz.hierarchy.names import name_key

_OTHER_HEADINGS = ("parent", "child", "parentid", "id", "path", "category", "group")
_PARENT = (
    "parentid", "parent", "parentname", "parentlabel", "parentnameusageid", "parenttaxonid",
    "parenttaxid", "hypernym", "source", "from",
)  # fmt: skip
_CHILD = (
    "childid", "child", "childname", "hyponym", "target", "to", "id", "taxonid", "taxid", "node",
    "name", "label",
)  # fmt: skip
_NAME = ("name", "childname", "label", "canonicalname", "scientificname")
_SHARE_OF_NAMESAKES = 0.2


def read_tree_table(path: Path, columns: Choices = (), classes: Sequence[str] = ()) -> Graph:
    frame = tree_frame(path)
    graph = (None if columns else _other_layout(frame, path)) or read_path_table(
        frame, columns, classes
    )
    notes = list(frame.attrs["notes"])
    headed = frame.attrs["header"] and graph.format != "indented text"
    if headed and not any(map(is_heading, frame.columns)):
        notes.append(f"The first row ({', '.join(frame.columns)}) was read as a header.")
    graph.notes[:0] = notes
    return graph


def first_column(path: Path) -> list[str]:
    """The names in a table of labels: the column headed like classes, or else the first."""
    frame = tree_frame(path)
    column = next(filter(is_class_heading, frame.columns), frame.columns[0])
    return [name for name in frame[column] if name]


def _other_layout(frame: pd.DataFrame, path: Path) -> Graph | None:
    """The tree, if the table has no column for each level."""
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
    return None


def tree_frame(path: Path) -> pd.DataFrame:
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


def read_path_table(frame: pd.DataFrame, columns: Choices, classes: Sequence[str]) -> Graph:
    source = frame.attrs["source"]
    graph = Graph(source, "a path table")
    if not frame.empty and is_class_heading(last := frame.columns[-1]) and not frame[last].any():
        raise InputError(f"{source} has nothing under '{last}'. Fill in the classes.")
    if remarks := int(_are_remarks(frame).cummin().sum()):
        graph.notes.append(f"The first {remarks} row(s) start with #, and were read as remarks.")
        frame = frame.iloc[remarks:]
    roles = graph.roles = tree_roles(frame, columns, classes)
    graph.notes.append(roles.sentence)
    table = frame[roles.all("level", "truth")].drop_duplicates()
    table = table[(table[roles.all("truth") or table.columns] != "").any(axis=1)]
    _refuse_ditto(table, source)
    if (truth := roles.one("truth")) and (ids := roles.one("id")):
        twice = table[truth].duplicated(keep=False)
        if 0 < twice.mean() <= _SHARE_OF_NAMESAKES:
            namesakes = listing(table[truth][twice].unique())
            graph.notes.append(f"Classes of one name are told apart by their ids: {namesakes}.")
            table = table.assign(
                **{truth: table[truth].mask(twice, table[truth] + " (" + frame[ids] + ")")}
            )
    rows = [(line, tuple(filter(None, cells))) for line, *cells in table.itertuples(name=None)]
    if short := [line for line, path in rows if len(path) < table.shape[1]]:
        graph.notes.append(
            f"Rows with gaps: {len(short):,}, from line {short[0]}. Each ends in its class."
        )
    return add_paths(graph, rows)


def _are_remarks(frame: pd.DataFrame) -> pd.Series:
    """Such as export details above a table that has no header to mark its start."""
    cells = frame.iloc[:, :1].sum(axis=1).astype(str)
    return cells.str.startswith("# ") & ((frame != "").sum(axis=1) < frame.shape[1])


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
