from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from hierviz.errors import InputError
from hierviz.workspace import reviews
from hierviz.workspace.reviews import Review, load_reviews, update_review

CLASSES = ("No Finding", "Edema", "Effusion")
COSTS = np.array([[0, 1, 2], [30, 0, 4], [50, 6, 0.0]])


def test_a_mark_and_a_note_are_set_apart_and_cleared(workspace):
    update_review(workspace, "run", "01", mark="harmful")
    update_review(workspace, "run", "01", note="=épanchement")
    assert load_reviews(workspace, "run") == {"01": Review("harmful", "=épanchement")}
    assert load_reviews(workspace, "other run") == {}
    update_review(workspace, "run", "01", mark=None, note="")
    assert load_reviews(workspace, "run") == {}


def test_reviewers_at_the_same_time_lose_nothing(workspace):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda case: update_review(workspace, "run", case, note=case), "abcdefgh"))
    assert load_reviews(workspace, "run") == {case: Review(None, case) for case in "abcdefgh"}


def test_deleting_one_results_reviews_keeps_the_others(workspace):
    for result in ("one", "other"):
        update_review(workspace, result, "1", note="private")
    reviews.delete_reviews(workspace, "one")
    assert [len(load_reviews(workspace, result)) for result in ("one", "other")] == [0, 1]


def test_an_unknown_mark_is_refused(workspace):
    with pytest.raises(InputError, match="not a mark"):
        update_review(workspace, "run", "1", mark="fine")


def test_costs_and_the_normal_class_follow_the_classes_in_any_order_or_spelling(workspace):
    reviews.save_costs(workspace, CLASSES, COSTS)
    reviews.save_normal_class(workspace, CLASSES, "No Finding")
    respelt = ("effusion", "no_finding", "EDEMA")
    assert reviews.load_costs(workspace, respelt).tolist() == [[0, 50, 6], [2, 0, 1], [4, 30, 0]]
    assert reviews.load_normal_class(workspace, respelt) == "no_finding"
    assert reviews.load_costs(workspace, CLASSES[:2]) is None

    reviews.save_costs(workspace, CLASSES, None)
    reviews.save_normal_class(workspace, CLASSES, None)
    assert reviews.load_costs(workspace, CLASSES) is None
    assert reviews.load_normal_class(workspace, CLASSES) is None


@pytest.mark.parametrize("value", [-1, np.nan, np.inf])
def test_a_bad_cost_is_named_and_the_saved_ones_stay(workspace, value):
    reviews.save_costs(workspace, CLASSES, COSTS)
    edited = COSTS.copy()
    edited[1, 0] = value
    with pytest.raises(InputError, match=r"Edema.*No Finding"):
        reviews.save_costs(workspace, CLASSES, edited)
    assert reviews.load_costs(workspace, CLASSES).tolist() == COSTS.tolist()


def test_a_newer_format_is_not_overwritten(workspace):
    update_review(workspace, "run", "1", note="kept")
    (path,) = workspace.folder("reviews").iterdir()
    path.write_text('{"format": 99}', encoding="utf-8")
    with pytest.raises(InputError, match="newer hierviz"):
        update_review(workspace, "run", "2", note="new")
