import numpy as np
import pytest
from scipy.cluster.hierarchy import fcluster, linkage

from hierviz.errors import InputError
from hierviz.hierarchy.clustering import LINKAGES, cluster
from hierviz.hierarchy.comparison import adjusted_rand
from hierviz.hierarchy.embeddings.vectors import vectors_from_tree
from hierviz.hierarchy.names import name_from_members
from hierviz.hierarchy.tree import Hierarchy

NAMES = [f"c{number}" for number in range(24)]


@pytest.mark.parametrize("method", LINKAGES)
def test_cuts_equal_scipys_cuts_by_height(method):
    vectors = np.random.default_rng(0).normal(size=(24, 5))
    unit = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    merges = linkage(unit, method, "euclidean" if method == "ward" else "cosine")
    tree = cluster(NAMES, vectors, [7, 1, 3, 24], method)
    assert tree.group_counts == (3, 7, 24)
    assert adjusted_rand(tree.group_index[1], fcluster(merges, 7, "maxclust")) == 1


def test_suggested_cuts_find_planted_levels():
    planted = Hierarchy.from_paths((n % 3, n % 12, name) for n, name in enumerate(NAMES))
    found = cluster(NAMES, vectors_from_tree(planted).vectors)
    assert (found.distance_matrix() == planted.distance_matrix()).all()


def test_identical_vectors_still_give_the_counts_asked_for():
    assert cluster(NAMES, np.ones((24, 3)), [2, 5]).group_counts == (2, 5, 24)


@pytest.mark.parametrize("size", [2, 3, 4, 5, 9])
def test_few_classes_get_a_tree(size):
    tree = cluster(NAMES[:size], np.random.default_rng(size).normal(size=(size, 4)))
    assert tree.depth >= (2 if size > 2 else 1)
    assert len(set(tree.group_counts)) == tree.depth


def test_groups_are_named_from_their_members():
    assert name_from_members(["oak_tree", "Pine Tree", "palm_tree"]) == "tree"
    assert name_from_members(["cat", "dog", "fox", "owl"]) == "cat & dog +2"


def test_refusals():
    with pytest.raises(InputError, match="cannot be cut into 30"):
        cluster(NAMES, np.eye(24), [30])
    with pytest.raises(InputError, match="no linkage 'best'"):
        cluster(NAMES, np.eye(24), linkage="best")
    with pytest.raises(InputError, match="Import a tree instead"):
        cluster(list(map(str, range(10_001))), np.ones((10_001, 2)))
