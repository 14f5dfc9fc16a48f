"""Indented text: spaces, tabs, bullets, runs of dashes, or the lines that `tree` draws."""

import re
from collections.abc import Iterable

from hierviz.errors import InputError
from hierviz.hierarchy.graph import Graph, Node

_INDENT = re.compile(r"(?:[\s│├└─]|[-*+•|`]++(?=\s))*+")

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
    for line, indent, name in entries:
        closed = None
        while above and above[-1][0] >= indent:
            closed = above.pop()[0]
        if closed not in (None, indent):
            raise InputError(
                f"{source}, line {line}: '{name}' lines up with none of the names above it, so "
                "its group is unclear. Indent it as far as its siblings."
            )
        parent = above[-1][1] if above else None
        if parent is not None:
            graph.names[parent] = graph.names[parent].removesuffix(":").rstrip()
        above.append((indent, graph.add(name, parent, line)))
    return graph
