import json

import numpy as np
import pytest

from hierviz.hierarchy.vague_answers import OTHER_CLASS, with_vague
from hierviz.metrics.costs import distance_costs, pack_costs, screening_costs
from hierviz.workspace.reviews.settings import SavedSettings
from tests.support.predictions import CHEST, EDEMA, EFFUSION, HEART


@pytest.fixture
def saved(workspace):
    return SavedSettings(workspace, "model", CHEST, CHEST.classes)


def as_released(workspace, saved, costs):
    """Store the bare matrix that format 2 kept."""
    saved.save(normal="No Finding", costs=None)
    [path] = workspace.root.glob("reviews/costs-*")
    record = {"classes": CHEST.classes, "costs": pack_costs(costs)}
    record |= {"format": 2, "groups": CHEST.group_index.tolist()}
    path.write_text(json.dumps(record), encoding="utf-8")


def test_released_costs_open_as_they_were_and_then_follow_the_normal_class(workspace, saved):
    def expected(normal):
        costs = screening_costs(CHEST, normal, missed=5)
        costs[EDEMA, 0], costs[EDEMA, EFFUSION] = 40, 9
        return costs

    as_released(workspace, saved, expected("No Finding"))
    np.testing.assert_array_equal(saved.load().costs, expected("No Finding"))
    np.testing.assert_array_equal(saved.load("Cardiomegaly").costs, expected("Cardiomegaly"))
    saved.save(normal="Cardiomegaly")
    np.testing.assert_array_equal(saved.load().costs, expected("Cardiomegaly"))
    saved.save(normal=None)
    assert saved.load().costs[[HEART, EDEMA], 0].tolist() == [3, 40]


def test_a_released_matrix_that_was_typed_throughout_stays(workspace, saved):
    as_released(workspace, saved, 2 * distance_costs(CHEST))
    saved.save(normal="Cardiomegaly")
    np.testing.assert_array_equal(saved.load().costs, 2 * distance_costs(CHEST))


def test_a_collected_model_shares_the_costs_of_its_task(workspace, saved):
    costs = screening_costs(CHEST, "No Finding", missed=5)
    saved.save(normal="No Finding", costs=costs)
    classes = (*CHEST.classes, OTHER_CLASS)
    theirs = SavedSettings(workspace, "collected", with_vague(CHEST, classes), classes).load()
    assert theirs.normal == "No Finding"
    np.testing.assert_array_equal(theirs.costs[:-1, :-1], costs)
