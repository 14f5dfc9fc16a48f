from dataclasses import replace

import numpy as np
import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.comparison import (
    Paired,
    changed_cases,
    comparison_sentences,
    difference_table,
    differences,
    pair,
)
from tests.support.predictions import ATELECTASIS, CHEST, EDEMA, NORMAL, predictions_of, simulated

LABELS = ("old", "new")


def with_ids(ids, true, predicted):
    return predictions_of(true, predicted, ids=np.array(list(ids)))


def test_cases_are_paired_by_id_whatever_the_order_of_rows_and_classes():
    first = with_ids("abcx", [EDEMA] * 4, [NORMAL, EDEMA, EDEMA, EDEMA])
    second = with_ids("yzcba", [EDEMA] * 5, [EDEMA, EDEMA, EDEMA, ATELECTASIS, EDEMA])
    paired = pair(first, second.on(Hierarchy.from_paths(CHEST.paths[::-1])), CHEST)
    assert paired.second.ids.tolist() == ["a", "b", "c"]
    assert changed_cases(paired, CHEST, paired.fixed).to_numpy().tolist() == [
        ["a", "Edema", "No Finding", "Edema", -3]
    ]
    assert paired.first.ids[paired.broken].tolist() == ["b"]
    sentences = comparison_sentences(paired, CHEST, LABELS)
    assert "1 only in old and 2 only in new" in sentences[0]
    assert sentences[-1] == "new fixes 1 case that old gets wrong, and breaks 1 that it gets right."


@pytest.mark.parametrize(
    ("ids", "true", "message"),
    [
        ("ab", [EDEMA, NORMAL], "id 'b' is 'Edema' in the first and 'No Finding' in the second"),
        ("aa", [EDEMA, EDEMA], "second predictions repeat the id 'a'"),
        ("xy", [EDEMA, EDEMA], "no case in common"),
    ],
)
def test_what_cannot_be_paired_is_refused(ids, true, message):
    with pytest.raises(InputError, match=message):
        pair(with_ids("ab", [EDEMA] * 2, [EDEMA] * 2), with_ids(ids, true, true), CHEST)


def test_the_verdict_follows_the_interval_and_the_metrics_direction():
    old = simulated(400)
    new = replace(old, predicted=np.where(np.arange(400) % 2, old.true, old.predicted))

    def verdicts(first, second):
        table = difference_table(Paired(first, second), CHEST, LABELS, normal="No Finding")
        return set(table["Verdict"])

    assert verdicts(old, new) == {"new is better"}
    assert verdicts(new, old) == {"old is better"}
    assert verdicts(old, old) == {"no clear difference"}


def test_a_gain_in_one_patient_is_no_clear_difference():
    true = np.full(400, EDEMA)
    old, new = (
        predictions_of(true, np.where(np.arange(400) < 20, NORMAL, true)),
        predictions_of(true, true),
    )
    by_patient = replace(new, groups=np.repeat(np.arange(20), 20).astype(str))
    assert "new is better" in comparison_sentences(Paired(old, new), CHEST, LABELS)[1]
    assert "no clear difference" in comparison_sentences(Paired(old, by_patient), CHEST, LABELS)[1]


def test_swapping_the_models_mirrors_every_interval():
    one = simulated(300)
    other = replace(one, predicted=np.where(np.arange(300) % 4, one.predicted, EDEMA))
    forth, back = (differences(pair(*both, CHEST), CHEST) for both in ((one, other), (other, one)))
    assert [each.change for each in forth] == [each.change.scaled(-1) for each in back]
