from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.records import delete_reviews
from hierviz.workspace.reviews.marks import CaseReview, load_reviews, update_review
from hierviz.workspace.reviews.settings import SavedSettings
from tests.support.settings import settings_of

CLASSES = ("No Finding", "Edema", "Effusion")
COSTS = np.array([[0, 1, 2], [30, 0, 4], [50, 6, 0.0]])


def test_a_mark_and_a_note_are_set_apart_and_cleared(workspace):
    update_review(workspace, "run", "01", mark="harmful")
    update_review(workspace, "run", "01", note="=épanchement")
    assert load_reviews(workspace, "run") == {"01": CaseReview("harmful", "=épanchement")}
    assert load_reviews(workspace, "other run") == {}
    update_review(workspace, "run", "01", mark=None, note="")
    assert load_reviews(workspace, "run") == {}


def test_reviewers_at_the_same_time_lose_nothing(workspace):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda case: update_review(workspace, "run", case, note=case), "abcdefgh"))
    assert load_reviews(workspace, "run") == {case: CaseReview(None, case) for case in "abcdefgh"}


def test_deleting_one_results_reviews_keeps_the_others(workspace):
    for result in ("one", "other"):
        update_review(workspace, result, "1", note="private")
    delete_reviews(workspace, "one")
    assert [len(load_reviews(workspace, result)) for result in ("one", "other")] == [0, 1]


def test_an_unknown_mark_is_refused(workspace):
    with pytest.raises(InputError, match="not a mark"):
        update_review(workspace, "run", "1", mark="fine")


def test_costs_and_the_normal_class_follow_the_classes_in_any_order_or_spelling(workspace):
    settings_of(workspace, CLASSES).save(costs=COSTS, normal="No Finding")
    respelt = settings_of(workspace, ("effusion", "no_finding", "EDEMA"), "another model").load()
    assert respelt.costs.tolist() == [[0, 50, 6], [2, 0, 1], [4, 30, 0]]
    assert respelt.normal == "no_finding"
    assert settings_of(workspace, CLASSES[:2]).load().costs is None

    settings_of(workspace, CLASSES).save(costs=None, normal=None)
    cleared = settings_of(workspace, CLASSES).load()
    assert (cleared.costs, cleared.normal) == (None, None)


def test_costs_hold_on_a_tree_with_more_classes_and_back(workspace):
    settings_of(workspace, CLASSES).save(costs=COSTS, normal="No Finding")
    wider = SavedSettings(workspace, "run", Hierarchy.flat(["Mass", *CLASSES]), CLASSES)
    loaded = wider.load()
    assert (loaded.costs[1:, 1:].tolist(), loaded.normal) == (COSTS.tolist(), "No Finding")
    wider.save(costs=2 * loaded.costs)
    assert settings_of(workspace, CLASSES).load().costs.tolist() == (2 * COSTS).tolist()


def test_a_decision_belongs_to_one_model_and_goes_with_it(workspace):
    one, other = (settings_of(workspace, CLASSES, result) for result in ("one", "other"))
    one.save(decision="min-risk")
    one.save(calibrated=True)
    assert (one.load().decision, other.load().decision) == ("min-risk", "top1")
    delete_reviews(workspace, "one")
    assert not one.load().calibrated


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_a_bad_cost_is_named_and_the_saved_ones_stay(workspace, value):
    saved, edited = settings_of(workspace, CLASSES), COSTS.copy()
    saved.save(costs=COSTS)
    edited[1, 0] = value
    with pytest.raises(InputError, match=r"Edema.*No Finding"):
        saved.save(costs=edited)
    assert saved.load().costs.tolist() == COSTS.tolist()


def test_a_newer_format_is_not_overwritten(workspace):
    update_review(workspace, "run", "1", note="kept")
    (path,) = workspace.folder("reviews").iterdir()
    path.write_text('{"format": 99}', encoding="utf-8")
    with pytest.raises(InputError, match="newer hierviz"):
        update_review(workspace, "run", "2", note="new")
