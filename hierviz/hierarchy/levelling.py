"""From chains of nodes, ragged or not, to paths of one length with unambiguous names."""

from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

from hierviz import limits

NamePath = tuple[str, ...]
Node = TypeVar("Node", bound=Hashable)


def levelled_paths(
    classes: Sequence[str], ancestors: Sequence[Sequence[Node]], name: Callable[[Node], str]
) -> tuple[NamePath, ...]:
    """A path per class, given its ancestors from the top down.

    A node stands at the level of its height, and also fills the levels between itself and its
    parent. Ancestors that every class shares are not levels. Two nodes that would have the same
    path are told apart by a number.
    """
    shared = _shared_prefix(ancestors)
    depth = max(map(len, ancestors)) - shared + 1
    limits.TREE_DEPTH.check(depth, "The tree")
    height: dict[Node, int] = {}
    for chain in ancestors:
        for steps, node in enumerate(reversed(chain[shared:]), start=1):
            height[node] = max(height.get(node, 0), steps)

    siblings = _SiblingNames()
    paths = []
    for label, chain in zip(classes, ancestors, strict=True):
        path: NamePath = ()
        for node in chain[shared:]:
            while len(path) < depth - height[node]:
                path = siblings.extend(path, ("group", node), name(node))
        while len(path) < depth - 1:
            path = siblings.extend(path, ("class", label), label)
        paths.append((*path, label))
    return tuple(paths)


def _shared_prefix(chains: Sequence[Sequence[Node]]) -> int:
    for position, nodes in enumerate(zip(*chains, strict=False)):
        if len(set(nodes)) > 1:
            return position
    return min(map(len, chains))


class _SiblingNames:
    def __init__(self) -> None:
        self._given: dict[tuple[NamePath, Hashable], NamePath] = {}
        self._copies: dict[NamePath, int] = {}

    def extend(self, parent: NamePath, node: Hashable, name: str) -> NamePath:
        if (parent, node) not in self._given:
            path = wanted = (*parent, name)
            while path in self._copies:
                self._copies[wanted] += 1
                path = (*parent, f"{name} ({self._copies[wanted]})")
            self._copies[path] = 1
            self._given[parent, node] = path
        return self._given[parent, node]
