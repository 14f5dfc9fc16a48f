"""Edits. Each returns a new, valid tree with the same classes in the same order.

A node is given by its path, and `()` is the top. A group is its classes, so one left empty is
gone, as is a top level left with a single group.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from hierviz.errors import InputError
from hierviz.hierarchy.levelling import NamePath, levelled_paths
from hierviz.hierarchy.names import name_from_members, name_key
from hierviz.hierarchy.tree import Hierarchy


class _Group(NamedTuple):
    """A group's identity while the tree is rebuilt, so that namesakes do not merge by accident."""

    name: str
    origin: NamePath
    filler: int = 0


def move(tree: Hierarchy, nodes: Iterable[NamePath], parent: NamePath) -> Hierarchy:
    """Put classes or groups under `parent`.

    A node keeps its level, and fills any gap below its new parent with groups of its own name.
    A group moved under one of its own level or finer makes the tree deeper.
    """
    moved = _outermost(tree, nodes)
    if parent:
        _check_group(tree, parent)
    for node in moved:
        if parent[: len(node)] == node:
            raise InputError(f"'{node[-1]}' cannot be moved into itself. Choose another group.")
    changed = [node for node in moved if node[:-1] != parent]
    return _rebuilt(tree, {node: _hung(node, _chain(parent)) for node in changed})


def rename(tree: Hierarchy, group: NamePath, name: str) -> Hierarchy:
    """The groups that only repeat this one's name, to fill levels, are renamed with it."""
    _check_group(tree, group)
    name = _checked_name(name)
    members = {path for path in tree.paths if path[: len(group)] == group}
    levels = [level for level in range(tree.depth - 1) if _is_repeat(tree, group, members, level)]
    _check_free(tree, group[: levels[0]], name, leaving={group})
    return Hierarchy.from_paths(
        [name if level in levels else old for level, old in enumerate(path)]
        if path in members
        else path
        for path in tree.paths
    )


def merge(tree: Hierarchy, groups: Sequence[NamePath], name: str = "") -> Hierarchy:
    """One group, in the place of the first, with the members of all."""
    for group in groups:
        _check_group(tree, group)
    if len(set(groups)) < 2 or len(set(map(len, groups))) > 1:
        raise InputError("Choose two or more groups of the same level to merge.")
    chain = _chain(groups[0])
    if name.strip():
        _check_free(tree, groups[0][:-1], name.strip(), leaving=set(groups))
        chain[-1] = _Group(name.strip(), groups[0])
    return _rebuilt(tree, dict.fromkeys(groups, chain))


def add_group(tree: Hierarchy, members: Iterable[NamePath], name: str = "") -> Hierarchy:
    """A new group of these classes or groups, beside the first one's present group.

    This is also how a group is split. Members from the top level get a new level above them.
    """
    moved = _outermost(tree, members)
    shallowest = min(moved, key=len)
    if len(shallowest) == 1:
        return add_group(add_level(tree, 0), [(node[0], *node) for node in moved], name)
    parent = shallowest[:-2]
    if name.strip():
        _check_free(tree, parent, name.strip(), leaving=set(moved))
    name = name.strip() or name_from_members([node[-1] for node in moved])
    chain = [*_chain(parent), _Group(name, origin=())]
    return _rebuilt(tree, {node: _hung(node, chain) for node in moved})


def remove_group(tree: Hierarchy, group: NamePath) -> Hierarchy:
    """Its members stay under its parent, each on its own."""
    _check_group(tree, group)
    children = {path[: len(group) + 1] for path in tree.paths if path[: len(group)] == group}
    return move(tree, sorted(children), group[:-1])


def add_level(tree: Hierarchy, above: int) -> Hierarchy:
    """A new level above level `above`, at first a copy of it, whose groups can then be merged."""
    _check_level(tree, above, tree.depth)
    return Hierarchy.from_paths((*path[: above + 1], *path[above:]) for path in tree.paths)


def drop_level(tree: Hierarchy, level: int) -> Hierarchy:
    _check_level(tree, level, tree.depth - 1)
    return tree.keep_levels(set(range(tree.depth)) - {level})


def collapse_level(tree: Hierarchy, level: int) -> Hierarchy:
    """Join a level with the next: the finer groups stay, and carry both names."""
    _check_level(tree, level, tree.depth - 2)

    def joined(group: NamePath) -> _Group:
        return _Group(" / ".join(dict.fromkeys(group[-2:])), group)

    groups = tree.groups(level + 1)
    return _rebuilt(tree, {group: [*_chain(group[:-2]), joined(group)] for group in groups})


def _chain(path: NamePath) -> list[_Group]:
    return [_Group(name, path[: level + 1]) for level, name in enumerate(path)]


def _hung(node: NamePath, parent: Sequence[_Group]) -> list[_Group]:
    gap = range(1, len(node) - len(parent))
    return [*parent, *(_Group(node[-1], node, step) for step in gap), _Group(node[-1], node)]


def _rebuilt(tree: Hierarchy, placed: Mapping[NamePath, Sequence[_Group]]) -> Hierarchy:
    """The tree in which each of these nodes has the given chain, from the top down to itself."""
    lengths = set(map(len, placed))
    chains, touched, chain_of = [], [], cache(_chain)
    for path in tree.paths:
        node = next((path[:length] for length in lengths if path[:length] in placed), ())
        moved = [*placed[node], *_chain(path)[len(node) :]] if node else None
        chains.append(moved[:-1] if moved else chain_of(path[:-1]))
        touched.append(bool(node))
    # Untouched groups are named first, so that a newcomer is the one that gets a number.
    order = sorted(range(len(chains)), key=touched.__getitem__)
    paths = levelled_paths(
        [tree.classes[n] for n in order], [chains[n] for n in order], lambda group: group.name
    )
    return Hierarchy(tuple(path for _, path in sorted(zip(order, paths, strict=True))))


def _is_repeat(tree: Hierarchy, group: NamePath, members: set[NamePath], level: int) -> bool:
    """Whether the same classes form a group of the same name at this level, and all between."""
    sample = next(iter(members))
    low, high = sorted((level, len(group) - 1))
    same = {path for path in tree.paths if path[: level + 1] == sample[: level + 1]} == members
    return same and set(sample[low : high + 1]) == {group[-1]}


def _outermost(tree: Hierarchy, nodes: Iterable[NamePath]) -> list[NamePath]:
    """The nodes, less those that lie inside another of them."""
    chosen = dict.fromkeys(nodes)
    if not chosen:
        raise InputError("Choose at least one class or group.")
    existing = {path[:length] for length in set(map(len, chosen)) for path in tree.paths}
    for node in chosen:
        if not node or node not in existing:
            raise InputError(f"The tree has no '{' > '.join(node)}'. Choose again.")
    return [node for node in chosen if not any(node[:end] in chosen for end in range(len(node)))]


def _check_group(tree: Hierarchy, group: NamePath) -> None:
    _outermost(tree, [group])
    if len(group) == tree.depth:
        raise InputError(f"'{group[-1]}' is a class, which the data defines. Choose a group.")


def _checked_name(name: str) -> str:
    if not name.strip():
        raise InputError("A group needs a name. Type one.")
    return name.strip()


def _check_free(tree: Hierarchy, parent: NamePath, name: str, leaving: set[NamePath]) -> None:
    for path in tree.paths:
        stays = not any(path[:end] in leaving for end in range(len(path) + 1))
        if (
            stays
            and path[: len(parent)] == parent
            and name_key(path[len(parent)]) == name_key(name)
        ):
            raise InputError(f"There is already a '{name}' there. Choose another name, or merge.")


def _check_level(tree: Hierarchy, level: int, count: int) -> None:
    if not 0 <= level < count:
        raise InputError(
            f"That cannot be done to level {level + 1} of {tree.depth}: the classes always stay "
            "as the last level."
        )
