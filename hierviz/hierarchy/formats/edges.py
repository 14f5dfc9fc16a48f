"""Tables with a row for each link from a parent to a child."""

from collections.abc import Sequence

import pandas as pd

from hierviz.errors import InputError
from hierviz.hierarchy.formats.paths import compact_paths
from hierviz.hierarchy.graph import Graph
from hierviz.hierarchy.label_columns import spelling_key
from hierviz.hierarchy.levelling import NamePath
from hierviz.hierarchy.names import name_key
from hierviz.hierarchy.tree import Hierarchy

_PARENT = ("parentid", "parent", "parentname", "parentlabel", "hypernym", "source", "from")
_CHILD = ("childid", "child", "childname", "hyponym", "target", "to", "id", "node", "name", "label")
_NAME = ("name", "childname", "label")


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


def edge_table(hierarchy: Hierarchy) -> pd.DataFrame:
    """`parent, child`, or `parent_id, id, name` where names repeat. The top has no parent."""
    ids: dict[NamePath, str] = {(): ""}
    rows: list[tuple[str, str, str]] = []
    for path in compact_paths(hierarchy):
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
