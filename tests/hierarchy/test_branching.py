import numpy as np
import pytest

from hierviz.hierarchy.branching import Branching
from hierviz.hierarchy.clustering import LINKAGES, Dendrogram
from hierviz.hierarchy.naming import Naming
from hierviz.hierarchy.tree import Hierarchy

NAMES = [f"c{n}" for n in range(30)]
VECTORS = np.random.default_rng(0).normal(size=(30, 8))


@pytest.mark.parametrize("linkage", LINKAGES)
def test_a_clustered_tree_keeps_the_branches_of_its_clustering(linkage):
    clustering = Dendrogram.of(NAMES, VECTORS, linkage)
    branching = Branching.of(clustering.cut([3, 9]), clustering)
    for count in range(2, 30):
        moved, _ = branching.cut([count], Naming())
        assert np.array_equal(moved.group_index, clustering.cut([count]).group_index)


@pytest.mark.parametrize("seed", range(5))
def test_any_trees_levels_are_cuts_and_keep_their_names(seed):
    clustering = Dendrogram.of(NAMES, VECTORS)
    tree = clustering.cut([2, 5, 12]).shuffled(seed)
    branching = Branching.of(tree, clustering)
    assert branching.cut(tree.group_counts, Naming())[0] == tree

    finer, naming = branching.cut([2, 6, 12], Naming())
    assert finer.keep_levels([0]) == tree.keep_levels([0])
    assert len(set(finer.group_names(1)) & set(tree.group_names(1))) == 4
    assert not any(path[-1].startswith("random") for path in naming.automatic_in(finer))


def test_forks_go_from_the_root_down_and_the_likest_part_last():
    tree = Hierarchy.from_paths(zip("xxxy", "abcd", strict=True))
    angles = np.array([0, 1, 0.1, 0.01])  # `d` is most like `a`, but in another group.
    clustering = Dendrogram.of(tree.classes, np.stack([np.cos(angles), np.sin(angles)], axis=1))
    root, middle, last = ({a, b} for a, b, _ in Branching.of(tree, clustering).forks())
    assert ("d" in root, "b" in middle, last) == (True, True, {"a", "c"})
