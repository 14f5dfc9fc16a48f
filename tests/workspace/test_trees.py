from concurrent.futures import ThreadPoolExecutor

import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.embeddings.vectors import vectors_from_tree
from hierviz.workspace.trees import TreeConflict, delete_tree, load_tree, save_tree, tree_names

TREE = builtin_tree("fashion")


def test_a_tree_comes_back_with_its_vectors_in_class_order(workspace):
    vectors = vectors_from_tree(TREE)
    backwards = vectors.aligned_to(TREE.classes[::-1])
    save_tree(workspace, "../a: b", TREE, revision=None, origin="made", vectors=backwards)
    saved = load_tree(workspace, "../a: b")
    assert (saved.hierarchy, saved.revision, saved.origin) == (TREE, 1, "made")
    assert (saved.vectors.vectors == vectors.vectors).all()


def test_of_simultaneous_saves_exactly_one_wins(workspace):
    def attempt(seed):
        try:
            return save_tree(workspace, "shared", TREE.shuffled(seed), revision=1)
        except TreeConflict:
            return None

    save_tree(workspace, "shared", TREE, revision=None)
    with ThreadPoolExecutor(4) as pool:
        (winner,) = filter(None, pool.map(attempt, range(4)))
    assert load_tree(workspace, "shared") == winner


def test_stale_or_clashing_changes_are_refused(workspace):
    save_tree(workspace, "mine", TREE, revision=None)
    with pytest.raises(TreeConflict, match="already a tree"):
        save_tree(workspace, "mine", TREE, revision=None)
    save_tree(workspace, "mine", TREE.shuffled(0), revision=1)
    with pytest.raises(TreeConflict, match="changed elsewhere"):
        delete_tree(workspace, "mine", revision=1)
    delete_tree(workspace, "mine", revision=2)
    with pytest.raises(TreeConflict, match="deleted elsewhere"):
        save_tree(workspace, "mine", TREE, revision=2)


@pytest.mark.parametrize("damage", ["", "[]", '{"format": 1, "paths": 3}', '{"format": 99}'])
def test_a_damaged_tree_hides_no_other(workspace, damage):
    for name in ("good", "bad"):
        save_tree(workspace, name, TREE, revision=None)
    next(workspace.folder("trees").glob("bad*")).write_text(damage)
    assert tree_names(workspace) == ["good"]
    with pytest.raises(InputError, match="bad-"):
        load_tree(workspace, "bad")
