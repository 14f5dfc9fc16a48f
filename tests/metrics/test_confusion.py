import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import confusion_matrix as reference_matrix

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.confusion import cell_cases, confusion_matrix, finest_level
from tests.support.pets import CASES, TREE, named
from tests.support.predictions import predictions_of
from tests.support.strategies import labelled_trees


def test_rows_follow_the_tree_and_blocks_nest():
    axis = confusion_matrix(named(CASES), TREE).axis
    assert axis.names == ["cat", "dog", "fox", "car", "bus"]
    assert [(block.path[-1], block.start, block.stop) for block in axis.blocks] == [
        ("animal", 0, 3), ("vehicle", 3, 5), ("pet", 0, 2), ("other", 2, 3), ("other", 3, 5),
    ]  # fmt: skip


def test_repeated_group_names_stay_apart():
    matrix = confusion_matrix(named(CASES), TREE, level=1)
    assert matrix.axis.names == ["pet", "animal > other", "vehicle > other"]
    assert matrix.counts.tolist() == [[3, 1, 0], [0, 0, 1], [1, 0, 2]]


def test_a_folded_group_is_one_row():
    matrix = confusion_matrix(named(CASES), TREE, folded=[("animal",), ("animal", "pet")])
    assert matrix.axis.names == ["animal", "car", "bus"]
    assert matrix.counts.tolist() == [[4, 1, 0], [0, 1, 0], [1, 1, 0]]


def test_zooming_keeps_mistakes_that_leave_or_enter_the_group():
    matrix = confusion_matrix(named(CASES), TREE, zoom=("animal", "pet"))
    assert matrix.axis.names == ["cat", "dog", "(elsewhere)"]
    assert matrix.counts.tolist() == [[1, 2, 0], [0, 0, 1], [1, 0, 3]]
    assert matrix.tones("counts", True).tolist() == [[-0.5, 1, 0], [0, 0, 0.5], [0.5, 0, 0]]


def test_zooming_below_the_level_shows_the_groups_children():
    matrix = confusion_matrix(named(CASES), TREE, level=0, zoom=("animal",))
    assert matrix.axis.names == ["pet", "other", "(elsewhere)"]


@pytest.mark.parametrize("zoom", [("plant",), ("animal", "pet", "cat")])
def test_only_groups_can_be_zoomed_into(zoom):
    with pytest.raises(InputError, match="no group"):
        confusion_matrix(named(CASES), TREE, zoom=zoom)


def test_scales():
    matrix = confusion_matrix(named(["cat cat"] * 7 + ["cat dog"]), TREE)
    assert matrix.tones("shares", True)[0, :2] == pytest.approx([-1, 1 / 7])
    assert matrix.tones("log", True)[0, :2] == pytest.approx([-1, 1 / 3])
    assert matrix.tones("counts", False)[0, :2].tolist() == [0, 1]
    assert matrix.shares[1].tolist() == [0] * 5


def test_a_difference_is_blue_where_better():
    before = confusion_matrix(named(["cat dog", "fox fox"]), TREE)
    after = confusion_matrix(named(["cat cat", "fox cat"]), TREE)
    tones = after.minus(before).tones("counts", True)
    assert tones[:3, :3].tolist() == [[-1, -1, 0], [0, 0, 0], [1, 0, 1]]
    with pytest.raises(InputError, match="different rows"):
        after.minus(confusion_matrix(named(CASES), TREE, level=0))


def test_a_huge_tree_is_refused_whole_but_opens_coarser_or_zoomed():
    tree = Hierarchy.from_paths((f"g{index % 30}", f"c{index}") for index in range(21_000))
    predictions = predictions_of([0, 1], [30, 2], hierarchy=tree)
    with pytest.raises(InputError, match="coarser level"):
        confusion_matrix(predictions, tree)
    assert finest_level(tree) == 0
    assert confusion_matrix(predictions, tree, zoom=("g0",)).counts.shape == (701, 701)


@given(labelled_trees(), st.data())
def test_every_view_counts_each_case_once_in_the_cell_that_lists_it(labelled, data):
    tree, true, predicted = labelled
    predictions = predictions_of(true, predicted, hierarchy=tree)
    groups = st.sampled_from([(), *(g for n in range(tree.depth - 1) for g in tree.groups(n))])
    matrix = confusion_matrix(
        predictions,
        tree,
        level=data.draw(st.integers(0, tree.depth - 1)),
        zoom=data.draw(groups),
        folded=data.draw(st.lists(groups)),
    )
    listed = []
    for (row, column), count in np.ndenumerate(matrix.counts):
        cases = cell_cases(predictions, matrix.axis, row, column)
        assert len(cases) == count
        listed += cases.tolist()
    assert sorted(listed) == list(range(len(true)))


@given(labelled_trees())
def test_the_full_matrix_is_scikit_learns_in_tree_order(labelled):
    tree, true, predicted = labelled
    counts = confusion_matrix(predictions_of(true, predicted, hierarchy=tree), tree).counts
    assert counts.tolist() == reference_matrix(true, predicted, labels=tree.leaf_order).tolist()
