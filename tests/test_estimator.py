import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.runs.estimator import CascadeClassifier, severity_scorer
from tests.support.toys import IMAGES, TABLE, TREE, toy_data


def named(shape):
    data = toy_data(shape)
    return data.inputs, np.array(TREE.classes)[data.labels]


def test_it_passes_every_check_of_scikit_learn():
    results = check_estimator(CascadeClassifier(budget=8), on_skip=None, on_fail=None)
    failed = {one["check_name"]: one["exception"] for one in results if one["status"] == "failed"}
    assert failed == {}
    assert sum(one["status"] == "passed" for one in results) > 45


def test_it_works_in_a_pipeline_on_a_data_frame():
    rows, names = named((9,))
    frame = pd.DataFrame(rows).add_prefix("x").assign(site=["north", "south", "east", "west"] * 50)
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    model = make_pipeline(encode, CascadeClassifier(TREE, budget=10))
    assert cross_val_score(model, frame, pd.Series(names), cv=2).min() > 0.85


def test_a_grid_search_by_severity_prefers_the_trained_model():
    search = GridSearchCV(
        CascadeClassifier(TREE, recipe=TABLE),
        {"budget": [0.01, 20], "method": ["e2e"]},
        scoring=severity_scorer(TREE),
        cv=2,
    ).fit(*named((9,)))
    assert search.best_params_["budget"] == 20
    assert -0.1 < search.best_score_ <= 0


def test_the_scorer_is_minus_the_mean_share_of_levels_crossed():
    truth = ["c0", "c1", "c2", "c4"]
    always_c0 = DummyClassifier(strategy="constant", constant="c0").fit(truth, truth)
    assert severity_scorer(TREE)(always_c0, truth, truth) == pytest.approx(-(0 + 1 + 2 + 3) / 12)


def test_it_fits_images_on_part_of_a_tree():
    images, names = named((12, 10, 1))
    keep = np.isin(names, ["c0", "c1", "c6"])
    model = CascadeClassifier(TREE, recipe=IMAGES, epochs=[3, 3, 12], label_vectors=np.eye(8))
    model.fit(images[keep, ..., 0], names[keep])
    assert model.hierarchy_.classes == ("c0", "c1", "c6")
    assert [record.epoch for record in model.history_ if record.stage == 1] == [1, 2, 3]
    assert model.score(images[keep], names[keep]) > 0.9


def test_label_vectors_follow_the_trees_order_of_classes():
    rows, names = named((9,))
    vectors, order = np.random.default_rng(0).normal(size=(8, 5)), np.argsort(TREE.classes)
    in_order = Hierarchy.from_paths(TREE.paths[index] for index in order)
    first, second = (
        CascadeClassifier(tree, label_vectors=given, budget=1).fit(rows, names).predict_proba(rows)
        for tree, given in ((TREE, vectors), (in_order, vectors[order]))
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize(
    ("settings", "inputs", "message"),
    [
        ({"method": "best"}, np.zeros((4, 3)), "no method 'best'"),
        ({"label_vectors": np.eye(3)}, np.zeros((4, 3)), "each of 2 classes"),
        ({"hierarchy": Hierarchy.flat(["a", "z"])}, np.zeros((4, 3)), "'b'"),
        ({}, np.zeros((4, 8, 8)), "uint8"),
        ({}, np.zeros((4, 3, 8, 8), np.uint8), "channels first"),
    ],
)
def test_mistakes_are_named(settings, inputs, message):
    with pytest.raises(InputError, match=message):
        CascadeClassifier(**settings).fit(inputs, list("abab"))
