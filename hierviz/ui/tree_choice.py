"""The tree that the address names, among those that fit some classes."""

from collections.abc import Sequence

from hierviz.data.dataset import Dataset
from hierviz.errors import InputError
from hierviz.ui.address import select, selection, url_choice
from hierviz.ui.session import workspace
from hierviz.workspace.tree_references import (
    BUILT_IN,
    PRUNED,
    NamedTree,
    fitting_trees,
    stored_tree,
)

OWN = "own"


def data_trees(dataset: Dataset) -> list[NamedTree]:
    """The trees for training on this data, its own first."""
    own = [] if dataset.tree is None else [NamedTree(dataset.tree, "the data's own")]
    fitting = fitting_trees(workspace(), dataset.class_names)
    # Training prunes, which makes a built-in tree the data's own or its pruned twin.
    if dataset.tree is not None:
        is_own = [tree.hierarchy == dataset.tree and _is_built_in(tree) for tree in fitting]
        fitting = [tree for tree in fitting if not (any(is_own) and _is_built_in(tree))]
    return own + fitting


def choose_tree(
    trees: Sequence[NamedTree], classes: Sequence[str], help: str | None = None
) -> NamedTree:
    """A box of `trees`, and of any other that the address names and that covers the classes."""
    offered = {tree.reference or OWN: tree for tree in trees}
    problem = ""
    try:
        if asked := _asked_for(offered, classes):
            offered.setdefault(asked.reference or OWN, asked)
            select("tree", asked.reference or OWN)
    except InputError as error:
        problem = str(error)
    reference = url_choice(
        "Tree",
        list(offered),
        key="tree",
        format_func=lambda reference: offered[reference].name,
        why_not=lambda reference: f"The chosen tree cannot be used here. {problem}",
        help=help,
    )
    return offered[reference]


def current_tree(dataset: Dataset) -> NamedTree | None:
    """The address's tree for this data, else the first that fits. Raises if it does not fit."""
    offered = {tree.reference or OWN: tree for tree in data_trees(dataset)}
    return _asked_for(offered, dataset.class_names) or next(iter(offered.values()), None)


def _asked_for(offered: dict[str, NamedTree], classes: Sequence[str]) -> NamedTree | None:
    asked = selection("tree")
    if asked is None:
        return None
    if asked in offered:
        return offered[asked]
    if asked == OWN:
        return next(iter(offered.values()), None)
    return stored_tree(workspace(), asked, classes)


def _is_built_in(tree: NamedTree) -> bool:
    return (tree.reference or "").removeprefix(PRUNED).startswith(BUILT_IN)
