"""The choice of the tree that imported predictions are scored on."""

from contextlib import suppress

import streamlit as st

from hierviz.errors import InputError, listing
from hierviz.hierarchy.builtin import tree_caution
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.wordnet.locating import find_wordnet
from hierviz.hierarchy.wordnet.senses import are_ids
from hierviz.predictions.files.classes import PredictionFile
from hierviz.ui.session import workspace
from hierviz.ui.text import md
from hierviz.ui.widgets import path_or_upload
from hierviz.workspace.scoring import sure_classes, whole_tree, with_group_answers
from hierviz.workspace.tree_references import (
    COMPLETED,
    NamedTree,
    nearly_fitting_trees,
    resolve_tree,
    scoring_trees,
)

_FROM_FILE, _NO_TREE = "From a tree file", "No tree yet"


def tree_form(content: PredictionFile, key: str) -> tuple[PredictionFile, Hierarchy | None] | None:
    """The content with its group answers marked, and its tree. None while that does not fit."""
    classes = content.test.class_names
    trees = {tree.name: tree for tree in _fitting(content)}
    fitting = {name: tree.reference for name, tree in trees.items()}
    nearly = {
        f"{tree.name}, which lacks a few classes": tree.reference
        for tree in nearly_fitting_trees(workspace(), classes)
        if tree.name not in fitting
    }
    choice = st.selectbox(
        "Tree to score on",
        [*fitting, _NO_TREE, _FROM_FILE, *nearly],
        help="A tree says which classes are alike, so that near misses and far ones can be told "
        "apart. You can make or change it later.",
    )
    reference = (fitting | nearly).get(choice)
    if choice == _FROM_FILE and (path := path_or_upload("Tree file", key="import_tree")):
        reference = str(path)
    if reference is None:
        if doubtful := content.possible_groups:
            st.caption(
                f"Some answers are never a true class: {md(listing(doubtful))}. If they are groups "
                "of classes, choose their tree now."
            )
        if are_ids(classes, content.wordnet_ids) and not find_wordnet(workspace().cache):
            st.caption("For the tree of these WordNet ids, fetch WordNet on the Hierarchy page.")
        return content, None
    content = with_group_answers(workspace(), content, reference)
    tree = trees.get(choice) or _covering(reference, content.test.class_names, key)
    if tree is None:
        return None
    for note in tree.notes:
        st.warning(md(note))
    if caution := tree_caution(tree.hierarchy):
        st.caption(caution)
    return content.named_by(tree.hierarchy), tree.hierarchy


def _fitting(content: PredictionFile) -> list[NamedTree]:
    """The trees on which every answer is a class or a group."""
    trees = scoring_trees(workspace(), content.test.class_names, content.wordnet_ids)
    for tree in scoring_trees(workspace(), sure_classes(content)) * bool(content.possible_groups):
        with suppress(InputError):
            marked = with_group_answers(workspace(), content, str(tree.reference))
            trees.append(resolve_tree(workspace(), str(tree.reference), marked.test.class_names))
    return trees


def _covering(reference: str, classes: tuple[str, ...], key: str) -> NamedTree | None:
    """The tree, completed if it lacks a few classes and the user agrees."""
    try:
        return resolve_tree(workspace(), reference, classes)
    except InputError as error:
        whole, problem = whole_tree(workspace(), reference), st.empty()
        if whole and whole.lacks_only_a_few(classes):
            label = f"Put {md(listing(whole.lacks(classes)))} in a separate group"
            if st.checkbox(label, key=f"complete_{key}_{reference}"):
                return resolve_tree(workspace(), COMPLETED + reference, classes)
        problem.error(md(str(error)))
        return None
