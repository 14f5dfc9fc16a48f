"""Indented text: spaces, tabs, bullets, runs of dashes, or the lines that `tree` draws."""

import re
from collections.abc import Iterable
from itertools import pairwise

from hierviz.errors import InputError, listing
from hierviz.hierarchy.formats.graph import Graph, Node
from hierviz.hierarchy.label_columns import spelling_key

_INDENT = re.compile(r"(?:[\s│├└─]|[-*+•|`]++(?=\s))*+")
_INLINE_LIST = re.compile(r":\s+[\[{].*,.*[\]}]$")

Entry = tuple[int, int, str]
"""A line number, how far it is indented, and the name on it."""


def outline_entries(lines: Iterable[tuple[int, str]]) -> list[Entry]:
    entries = []
    for number, line in lines:
        name = _INDENT.sub("", line, count=1)
        if name.strip() and not line.startswith(("#", "```")):
            indent = line[: len(line) - len(name)]
            entries.append((number, len(indent.expandtabs(4)), name.strip()))
    return entries


def read_outline(entries: Iterable[Entry], source: str) -> Graph:
    graph = Graph(source, "indented text")
    above: list[tuple[int, Node]] = []
    groups: dict[tuple[Node | None, str], Node] = {}
    joined: dict[str, None] = {}
    for (line, indent, name), (_, next_indent, _) in pairwise([*entries, (0, -1, "")]):
        if _INLINE_LIST.search(name):
            raise InputError(
                f"{source}, line {line} holds a list. Indent each name on a line of its own."
            )
        closed = None
        while above and above[-1][0] >= indent:
            closed = above.pop()[0]
        if closed not in (None, indent):
            raise InputError(
                f"{source}, line {line}: '{name}' lines up with none of the names above it, so "
                "its group is unclear. Indent it as far as its siblings."
            )
        parent = above[-1][1] if above else None
        if next_indent <= indent:
            above.append((indent, graph.add(name, parent, line)))
            continue
        name = name.removesuffix(":").rstrip()
        if (key := (parent, spelling_key(name))) in groups:
            joined[name] = None
        else:
            groups[key] = graph.add(name, parent, line)
        above.append((indent, groups[key]))
    if joined:
        graph.notes.append(f"Groups listed twice under one parent were joined: {listing(joined)}.")
    return graph
