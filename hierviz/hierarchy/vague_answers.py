"""Answers that name only a group, nothing, or a class from elsewhere, and their place in a tree.

Each becomes a leaf of its own inside its group. Its distance from a true class then counts the
levels that it leaves open as wrong, and every table and matrix has a place for it.
"""

from collections.abc import Iterable

import numpy as np

from hierviz.errors import InputError, listing
from hierviz.hierarchy.levelling import NamePath
from hierviz.hierarchy.names import name_key
from hierviz.hierarchy.tree import Hierarchy, Indices

NO_ANSWER = "(not sure)"
OTHER_CLASS = "(another class)"
"""Someone else's model named a class that the data lacks. That is wrong at every level."""
_SOME = "(some "


def group_answer(group: str) -> str:
    return f"{_SOME}{group})"


def is_vague(name: str) -> bool:
    return name in (NO_ANSWER, OTHER_CLASS) or (name.startswith(_SOME) and name.endswith(")"))


def real_classes(names: Iterable[str]) -> list[str]:
    return [name for name in names if not is_vague(name)]


def has_vague(tree: Hierarchy) -> bool:
    return is_vague(tree.classes[-1])


def with_vague(tree: Hierarchy, names: Iterable[str]) -> Hierarchy:
    """The tree with a leaf, after its classes, for each vague answer among `names`."""
    new = [name for name in dict.fromkeys(names) if is_vague(name) and name not in tree.classes]
    if not new:
        return tree
    groups = groups_by_name(tree)
    paths = []
    for name in new:
        group = _only_group(name[len(_SOME) : -1], groups) if name.startswith(_SOME) else ()
        paths.append(group + (name,) * (tree.depth - len(group)))
    return Hierarchy((*tree.paths, *paths))


def without_vague(tree: Hierarchy) -> Hierarchy:
    if not has_vague(tree):
        return tree
    return Hierarchy(tuple(path for path in tree.paths if not is_vague(path[-1])))


def open_levels(tree: Hierarchy) -> Indices:
    """For each leaf, how many levels it leaves unanswered: 0 for a class."""
    if not has_vague(tree):
        return np.zeros(len(tree.classes), np.int64)
    vague = set(filter(is_vague, tree.classes)) - {OTHER_CLASS}
    return np.array([path.count(path[-1]) if path[-1] in vague else 0 for path in tree.paths])


def groups_by_name(tree: Hierarchy) -> dict[str, list[NamePath]]:
    """The groups that each `name_key` can mean. A path, as in `mammal > feline`, is a name too."""
    found: dict[str, list[NamePath]] = {}
    for level in range(tree.depth - 1):
        for path in tree.groups(level):
            for key in {name_key(path[-1]), name_key(">".join(path))}:
                # Levelling repeats a group's name below it; the answer reaches the finest of them.
                found[key] = [*(other for other in found.get(key, ()) if other != path[:-1]), path]
    return found


def _only_group(name: str, groups: dict[str, list[NamePath]]) -> NamePath:
    found = groups.get(name_key(name), [])
    if not found:
        raise InputError(
            f"The model answers with the group '{name}', which this tree lacks. Choose the tree "
            "that the model answers on."
        )
    if len(found) > 1:
        raise InputError(
            f"The answer '{name}' could mean {listing(' > '.join(path) for path in found)}. "
            "Write the whole path as the answer."
        )
    return found[0]
