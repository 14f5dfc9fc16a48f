"""From the names that a user gives to results, and the one tree that they are scored on."""

import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from hierviz.errors import InputError
from hierviz.evaluation.scoring_tree import scoring_tree
from hierviz.hierarchy.builtin import builtin_tree, builtin_tree_for
from hierviz.hierarchy.formats.reading import read_graph
from hierviz.hierarchy.names import match_names
from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.home import Workspace
from hierviz.workspace.results import Result, open_result

SAVED, BUILT_IN = "saved:", "builtin:"


class ResultsOnTree(NamedTuple):
    results: list[Result]
    hierarchy: Hierarchy
    tree_name: str


def open_on_tree(
    workspace: Workspace,
    references: Sequence[str],
    tree: str | None,
    class_list: Sequence[str] | None,
    tell: Callable[[str], None],
) -> ResultsOnTree:
    """`tree` is a file, `saved:NAME` or `builtin:NAME`; without it, the first result's own.

    `tell` hears of whatever was assumed or left out.
    """

    def opened(known: Hierarchy | None) -> list[Result]:
        return [
            open_result(workspace, reference, tree=known, class_list=class_list)
            for reference in references
        ]

    if tree is None:
        found = _on_own_tree(opened(None))
    elif tree.startswith(BUILT_IN):
        name = tree.removeprefix(BUILT_IN)
        hierarchy = builtin_tree(name)
        found = ResultsOnTree(opened(hierarchy), hierarchy, f"{name} (built in)")
    elif tree.startswith(SAVED):
        from hierviz.workspace.trees import load_tree

        saved = load_tree(workspace, tree.removeprefix(SAVED))
        found = ResultsOnTree(opened(saved.hierarchy), saved.hierarchy, saved.name)
    else:
        found = _on_tree_file(tree, opened, tell)
    for result in found.results:
        for warning in result.warnings:
            tell(f"{result.label}: {warning}")
    return found


def tree_file(reference: str) -> Path:
    path = Path(os.path.expanduser(reference))  # noqa: PTH111 (never raises on an unknown user)
    if not path.is_file():
        raise InputError(
            f"There is no tree file '{reference}'. Check the path, or write {SAVED}NAME for a tree "
            f"saved in the app or {BUILT_IN}NAME for a built-in one."
        )
    return path


def _on_own_tree(results: list[Result]) -> ResultsOnTree:
    for result in results:
        if result.tree is not None:
            name = result.run.tree_name if result.run else result.label
            return ResultsOnTree(results, result.tree, name)
    fitting = builtin_tree_for(_class_names(results))
    remedy = (
        f", or --tree {BUILT_IN}{fitting[0]}, which covers its classes"
        if fitting
        else "; 'hierviz tree' makes one from the class names"
    )
    raise InputError(
        f"{results[0].label} has no tree of its own. Give one with --tree FILE{remedy}."
    )


def _on_tree_file(
    reference: str, opened: Callable[[Hierarchy | None], list[Result]], tell: Callable[[str], None]
) -> ResultsOnTree:
    path = tree_file(reference)
    graph, whole = read_graph(path), None
    with suppress(InputError):  # An ontology may be a usable tree only once it is pruned.
        whole = graph.hierarchy()
    if whole is not None:
        results = opened(whole)
        if not match_names(_class_names(results), whole.classes).missing:
            return ResultsOnTree(results, whole, path.name)
    # The tree's leaves are not these files' classes, so they must not guide the reading.
    results = opened(None)
    hierarchy, notes = scoring_tree(graph, _class_names(results))
    for message in notes:
        tell(message)
    return ResultsOnTree(results, hierarchy, path.name)


def _class_names(results: Sequence[Result]) -> list[str]:
    names = (name for result in results for name in result.predictions().class_names)
    return list(dict.fromkeys(names))
