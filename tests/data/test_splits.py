import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hierviz.data.spec import DataSpec
from hierviz.data.splits import given_split_warnings, make_split, split_names
from hierviz.errors import InputError

SPEC = DataSpec(source="any")
samples = st.lists(
    st.tuples(st.integers(0, 4), st.integers(0, 30)), min_size=8, unique=True
).filter(lambda rows: len({group for _, group in rows}) >= 8)


def patients(count=600, seed=0):
    """Labels as uneven as a hospital's, with one to eight images for each patient."""
    random = np.random.default_rng(seed)
    groups = np.repeat(np.arange(count), random.integers(1, 9, count)).astype(str)
    return random.choice(4, len(groups), p=[0.7, 0.2, 0.08, 0.02]), groups


@given(samples, st.booleans(), st.sampled_from([None, 2, 3]), st.integers(0, 99))
def test_every_row_and_group_is_in_exactly_one_part(rows, is_grouped, folds, seed):
    labels, groups = np.array(rows).T
    spec = DataSpec(source="any", folds=folds, split_seed=seed)
    split = make_split(labels, groups.astype(str) if is_grouped else None, spec)
    parts = split.parts.values()
    has_one_a_class = len(split.train) == len(set(labels[split.train]))
    assert all(len(part) for part in (split.train, split.test))
    assert len(split.validation) or has_one_a_class
    assert sorted(np.concatenate(list(parts))) == list(range(len(rows)))
    if is_grouped:
        assert sum(len(set(groups[part])) for part in parts) == len(set(groups))


def test_each_class_is_split_72_8_20():
    labels = np.repeat([0, 1, 2], [1000, 200, 50])
    split = make_split(labels, None, SPEC)
    counts = [np.bincount(labels[rows]).tolist() for rows in split.parts.values()]
    assert counts == [[720, 144, 36], [80, 16, 4], [200, 40, 10]]


@pytest.mark.parametrize("is_grouped", [False, True])
def test_folds_test_every_row_once_and_are_stratified(is_grouped):
    labels, groups = patients()
    specs = [DataSpec(source="any", folds=5, fold=fold) for fold in range(5)]
    tests = [make_split(labels, groups if is_grouped else None, spec).test for spec in specs]
    assert sorted(np.concatenate(tests)) == list(range(len(labels)))
    for rows in tests:
        assert np.bincount(labels[rows]) == pytest.approx(np.bincount(labels) / 5, rel=0.1, abs=2)


def test_the_split_is_pinned_so_that_saved_runs_find_it_again():
    labels = np.arange(20) % 2
    assert make_split(labels, None, SPEC).test.tolist() == [0, 3, 12, 15]
    assert make_split(labels, (np.arange(20) // 2).astype(str), SPEC).test.tolist() == [6, 7, 8, 9]
    assert make_split(labels, None, DataSpec(source="any", split_seed=1)).test.tolist() != [
        0,
        3,
        12,
        15,
    ]


def test_a_class_of_one_is_trained_on():
    labels = np.array([0] * 30 + [1])
    assert 30 in make_split(labels, None, SPEC).train


@pytest.mark.parametrize("labels", [[0, 1], [0, 1, 2], range(40), [0, 1, 1, 2], [0, 1, 1, 1, 2]])
def test_a_classs_only_sample_is_never_drawn(labels):
    labels = np.array(labels)
    assert set(labels[make_split(labels, None, SPEC).train]) == set(labels)


def test_validation_is_carved_from_a_given_training_split():
    given_split = np.repeat(["train", "test"], [40, 10])
    split = make_split(np.arange(50) % 2, None, SPEC, given_split)
    assert split.test.tolist() == list(range(40, 50))
    assert len(split.validation) == 4
    assert given_split_warnings(None, SPEC, given_split) == []


def test_a_given_validation_split_serves_as_the_missing_test_split():
    given_split = split_names(["Train"] * 40 + [" val"] * 10)
    split = make_split(np.arange(50) % 2, None, SPEC, given_split)
    assert split.test.tolist() == list(range(40, 50))
    assert "serves as one" in given_split_warnings(None, SPEC, given_split)[0]


def test_a_patient_given_in_two_splits_is_held_out_whole():
    groups = np.array([*map(str, range(49)), "0"])
    given_split = np.repeat(["train", "test"], [40, 10])
    split = make_split(np.arange(50) % 2, groups, SPEC, given_split)
    assert split.test.tolist() == [0, *range(40, 50)]
    assert "('0')" in given_split_warnings(groups, SPEC, given_split)[0]


def test_refusals_name_their_cause():
    labels = np.arange(20) % 2
    with pytest.raises(InputError, match="too few groups"):
        make_split(labels, labels.astype(str), SPEC)
    with pytest.raises(InputError, match="nothing to train on"):
        make_split(labels, labels.astype(str), SPEC, np.repeat(["train", "test"], 10))
    with pytest.raises(InputError, match="'holdout'"):
        split_names(["train", "holdout"])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"image_size": 0}, "image size"),
        ({"fold": 1}, "number of folds"),
        ({"folds": 3, "fold": 3}, "fold from 0"),
        ({"split_seed": -1}, "split seed"),
        ({"colour": "red"}, "'colour'"),
    ],
)
def test_a_wrong_option_is_a_users_mistake(fields, cause):
    with pytest.raises(InputError, match=cause):
        DataSpec.checked(source="any", **fields)
