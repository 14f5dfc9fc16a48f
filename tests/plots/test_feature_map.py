from dataclasses import replace

import numpy as np
import pytest

from hierviz.errors import InputError
from hierviz.plots.feature_map import MOST_POINTS, feature_map, place_cases
from tests.support.pets import CASES, TREE, named


def with_features(cases):
    predictions = named(cases)
    return replace(predictions, features=np.eye(5)[predictions.true])


@pytest.mark.parametrize(("level", "wrong"), [(0, [4, 5]), (2, [1, 2, 3, 4, 5, 6])])
def test_crosses_mark_the_cases_that_are_wrong_at_the_level(level, wrong):
    predictions = with_features(CASES)
    figure = feature_map(predictions, *place_cases(predictions), TREE, level)
    crossed = [
        row
        for trace in figure.data[:-1]
        for row, symbol in zip(trace.customdata, trace.marker.symbol, strict=True)
        if symbol == "x"
    ]
    assert sorted(crossed) == wrong


def test_a_large_set_is_sampled_throughout_and_keeps_each_case_with_its_point():
    predictions = with_features(["cat cat"] * MOST_POINTS + ["bus bus"] * MOST_POINTS)
    rows, points = place_cases(predictions)
    is_cat = rows < MOST_POINTS
    assert len(rows) == MOST_POINTS
    assert 0.4 < is_cat.mean() < 0.6
    assert np.array_equal(np.isclose(points[:, 0], points[0, 0]), is_cat)


def test_without_features_it_says_where_to_get_them():
    with pytest.raises(InputError, match="collect"):
        place_cases(named(CASES))
