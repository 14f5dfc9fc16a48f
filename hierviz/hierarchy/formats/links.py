"""Trees in tables with a row for each link: a node, and its parent."""

from itertools import product

import pandas as pd

from hierviz.errors import InputError
from hierviz.files.tables.columns import column_key
from hierviz.files.tables.roles import ColumnRoles
from hierviz.hierarchy.formats.graph import Graph
from hierviz.hierarchy.formats.levels import is_class_heading, is_level_heading
from hierviz.hierarchy.formats.paths import compact_paths
from hierviz.hierarchy.label_columns import spelling_key
from hierviz.hierarchy.levelling import NamePath, Paths


def link_roles(frame: pd.DataFrame, roles: ColumnRoles) -> ColumnRoles | None:
    """The `parent`, the `id` that parents refer to, and any name as `truth`. None without links."""
    if not roles.one("parent") and (roles.is_chosen("level") or roles.is_chosen("parent")):
        return None
    roles = roles.proposed(frame, "parent")
    named = [column_key(name) for name in roles.free if column_key(name).startswith("parent")]
    roles = roles.proposed(frame, "parent", names=named)
    if (parent := roles.one("parent")) is None:
        return None if roles.choices else _unnamed_links(frame, roles)
    above = set(_parents(frame[parent]))
    shared = {
        name: len(above.intersection(frame[name][frame[name] != frame[parent]]) - {""})
        for name in (*roles.all("id"), *roles.all("truth"), *roles.free)
    }
    # The headings choose among columns that parents refer to equally, or not at all.
    node = roles.one("id") or max(
        shared,
        key=lambda name: (shared[name], _says_child(name), _says_name(name), frame[name].nunique()),
        default=None,
    )
    if node is None:
        return None
    others = [name for name in roles.free if name != node]
    has_levels = any(1 < frame[name].nunique() < frame[node].nunique() for name in others)
    is_named = _says_child(node) or _says_name(node)
    if not (shared[node] or roles.is_chosen("parent")) and (has_levels or not is_named):
        return None
    # Only groups share names, so what repeats among the leaves, such as the kind of link, is none.
    counts = frame[~frame[node].isin(above)].nunique()
    names = [name for name in others if _says_name(name) and 2 * counts[name] > counts[node]]
    names = [name for name in names if not (_says_name(node) or "parent" in column_key(name))]
    truth = roles.all("truth") or sorted(names, key=_says_name, reverse=True)
    return roles.given("id", node).given("truth", *truth[:1])


def _says_child(heading: str) -> bool:
    key = column_key(heading)
    return key.startswith("child") or key in ("hyponym", "to", "target", "node")


def _says_name(heading: str) -> int:
    """How surely the column names the nodes."""
    key = column_key(heading)
    if key in ("name", "childname", "label", "canonicalname"):
        return 2
    return int(key.endswith(("name", "title")) or is_class_heading(heading))


def _parents(column: pd.Series) -> pd.Series:
    """Of a list of ancestors' numbers, such as `1/3/7`, the last."""
    return column.str.replace(r"^(\d+/)+(?=\d+$)", "", regex=True)


def _unnamed_links(frame: pd.DataFrame, roles: ColumnRoles) -> ColumnRoles | None:
    """Two columns that the same names fill. Among more columns, that may be chance."""
    if frame.empty or is_level_heading(frame.columns[0]):
        return None
    if frame.shape[1] == 2:
        links = frame[(frame != "").all(axis=1)]
        parent, node = sorted(frame, key=lambda name: links[name].nunique())
        if set(links[parent]).isdisjoint(links[node]) or (links[parent] == links[node]).any():
            return None
        return roles.given("parent", parent).given("id", node)
    parents = [name for name in frame if 0 < (frame[name] == "").mean() < 0.5]
    nodes = [name for name in frame if frame[name].is_unique and frame[name].all()]
    for parent, node in product(parents, nodes):
        if frame[parent].isin(["", *frame[node]]).all() and (frame[parent] != frame[node]).all():
            cause = f"In {roles.source}, '{parent}' could be a level, or each row's parent."
            raise roles.ask_whether(cause, parent, "parent", "level")
    return None


def read_links(frame: pd.DataFrame, roles: ColumnRoles) -> Graph:
    graph = Graph(roles.source, "an edge list", notes=[roles.sentence], roles=roles)
    nodes, given = frame[roles.one("id")], frame[roles.one("parent")]
    children = set(nodes)
    given = given.where(given.isin(children), _parents(given))
    # A parent takes the spelling that it has as a child, or else its first.
    spelling = {spelling_key(node): node for node in [*given[::-1], *nodes]}
    parents = [node if node in children else spelling[spelling_key(node)] for node in given]
    labels = frame[roles.one("truth") or roles.one("id")]
    for line, above, node, label in zip(frame.index, parents, nodes, labels, strict=True):
        if not node:
            raise InputError(f"{roles.source}, line {line} has a parent but no child. Fill it in.")
        graph.link(node, above or None, label)
    return graph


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
