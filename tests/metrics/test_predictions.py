import numpy as np
import pandas as pd
import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.predictions.classes import HeadPredictions, Predictions

PREDICTIONS = Predictions(
    ("oak", "Red Fox"),
    true=np.array([0, 1, 1]),
    predicted=np.array([0, 0, 1]),
    ids=np.array(["a", "b", "c"]),
    probabilities=np.array([[0.9, 0.1], [0.6, 0.4], [0.2, 0.8]]),
    columns=pd.DataFrame({"sex": ["F", "M", "X"]}),
    heads=(HeadPredictions(0, 0, np.array([4, 5, 6])),),
)


@pytest.mark.parametrize("rows", [[1, 2], [False, True, True]])
def test_a_subset_keeps_every_field_in_step(rows):
    subset = PREDICTIONS.subset(rows)
    assert subset.ids.tolist() == ["b", "c"]
    assert subset.probabilities[:, 0].tolist() == [0.6, 0.2]
    assert subset.columns["sex"].to_dict() == {0: "M", 1: "X"}
    assert subset.heads[0].predicted.tolist() == [5, 6]


def test_on_a_tree_classes_follow_it_and_absent_ones_get_nothing():
    moved = PREDICTIONS.on(Hierarchy.flat(["red_fox", "cat", "oak"]))
    assert (moved.true.tolist(), moved.predicted.tolist()) == ([2, 0, 0], [2, 2, 0])
    assert moved.probabilities[0].tolist() == [0.1, 0, 0.9]
    with pytest.raises(InputError, match="no class 'oak'"):
        PREDICTIONS.on(Hierarchy.flat(["red_fox", "cat"]))


def test_fields_of_unequal_length_are_a_fault():
    with pytest.raises(ValueError, match="one entry per case"):
        Predictions(("a",), np.zeros(2, int), np.zeros(3, int), ids=np.array(["x", "y"]))
