import pandas as pd
import pytest

from hierviz.hierarchy.label_columns import group_names, unify_labels


def unified(*columns, known=()):
    labels = unify_labels([pd.Series(column) for column in columns], known)
    return [[labels.names[code] for code in codes] for codes in labels.codes], labels.warnings


@pytest.mark.parametrize("stray", ["RED FOX", "red_fox", "Red fox."])
def test_a_stray_spelling_joins_the_commonest(stray):
    (column,), warnings = unified([stray, "Red fox", "Red fox", "cat"])
    assert column == ["Red fox", "Red fox", "Red fox", "cat"]
    assert stray in warnings[0]


def test_labels_that_look_like_numbers_or_gaps_stay_as_written():
    labels = ["NA", "None", "01", "1.0", "1.1", "1.10"]
    assert unified(labels * 2)[0] == [labels * 2]


def test_columns_may_spell_numbers_differently():
    assert unified(["01", "02"], ["1.0", "2"])[0] == [["01", "02"], ["01", "02"]]


def test_letters_used_freely_in_both_cases_are_classes_but_a_slip_is_not():
    assert unified(list("aAaAb"))[0] == [list("aAaAb")]
    assert unified(list("aaaaAb"))[0] == [list("aaaaab")]


def test_known_names_decide():
    labels = ["Cardigan", "cardigan", "CAT"]
    assert unified(labels, known=["cardigan", "Cardigan", "cat"]) == (
        [["Cardigan", "cardigan", "cat"]],
        [],
    )


def test_classes_are_in_natural_order():
    labels = unify_labels([pd.Series(["type 10", "Type 2", "apple"])])
    assert labels.names == ("apple", "Type 2", "type 10")


def test_a_patient_has_one_name_and_an_unknown_one_stands_alone():
    column = pd.Series(["P1", "p1", "7", "7.0", "", ""], index=range(2, 8))
    assert group_names(column).tolist() == ["P1", "P1", "7", "7", "line 6", "line 7"]
