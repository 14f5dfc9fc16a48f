from dataclasses import replace

import pytest

from hierviz.errors import InputError
from hierviz.predictions.findings import single_finding_predictions, single_finding_sentence
from tests.support.prediction_files import read_text

ROWS = """a,1,0,0.9,0.8
b,1,,0.2,0.4
c,0,1,0.5,0.6
d,1,1,0.7,0.1
e,0,0,0.1,0.1
f,-1,1,0.9,0.9
"""
ONE_TABLE = "id,true:Edema,true:Effusion,score:Edema,score:Effusion\n" + ROWS
TRUTH = [[1, 0], [1, 0], [0, 1], [1, 1], [0, 0], [-1, 1]]
SCORES = [[0.9, 0.8], [0.2, 0.4], [0.5, 0.6], [0.7, 0.1], [0.1, 0.1], [0.9, 0.9]]


@pytest.fixture
def read(tmp_path):
    return lambda text, truth=None, **options: read_text(tmp_path, text, truth, **options)


@pytest.mark.parametrize(
    "header",
    [
        "id,true:Edema,true:Effusion,score:Edema,score:Effusion",
        "id,Edema_true,Effusion_true,Edema_pred,Effusion_pred",
        "id,Edema,Effusion,p:Edema,p:Effusion",
        "id,gt_edema,gt_effusion,Edema,Effusion",
    ],
)
def test_one_table_keeps_its_scores_as_given(read, header):
    scores = read(f"{header}\n{ROWS}").findings
    assert scores.findings == ("Edema", "Effusion")
    assert (scores.truth.tolist(), scores.scores.tolist()) == (TRUTH, SCORES)


def test_one_class_per_case_is_not_taken_for_findings(read):
    assert read("true,p:a,p:b\na,0.6,0.4\n").findings is None


def test_two_tables_are_joined_by_id_and_by_name(read):
    truth = (
        "Path,Sex,Patient,No Finding,effusion,edema,Fracture\n"
        "z,F,1,,1,1,\nb,M,2,,1.0,0.0,\na,F,2,1,,,\nc,M,3,,,,1\n"
    )
    found = read("Path,Edema,Effusion\na,0.1,0.2\nb,0.3,0.9\nc,0.6,0.1\ny,0.5,0.5\n", truth)
    scores = found.findings
    assert (scores.ids.tolist(), scores.truth.tolist()) == (list("abc"), [[0, 0], [0, 1], [0, 0]])
    assert (scores.groups.tolist(), scores.columns["Sex"].tolist()) == (list("223"), list("FMM"))
    assert "1 row of scores with no truth and 1 row of truth with no scores" in found.warnings[0]
    single = single_finding_predictions(scores)  # The fracture is not a normal case.
    assert (single.class_names[-1], single.ids.tolist()) == ("No Finding", ["a", "b"])


def test_the_truth_may_list_its_findings(read):
    text = (
        "Finding Labels,Edema,Effusion\nEdema|Effusion,0.9,0.1\nNo Finding,0.2,0.3\nEdema,0.4,0\n"
    )
    scores = read(text).findings
    assert (scores.truth.tolist(), scores.normal_class) == ([[1, 1], [0, 0], [1, 0]], "No Finding")


def test_the_tree_sees_single_finding_cases_and_says_what_is_left_out(read):
    scores = read(ONE_TABLE).findings
    single = single_finding_predictions(scores)
    assert (single.ids.tolist(), single.probabilities) == (["a", "b", "c"], None)
    assert (single.true.tolist(), single.predicted.tolist()) == ([0, 0, 1], [0, 1, 1])
    assert "3 of 6 cases that have a single true class; 50.0% are left out" in (
        single_finding_sentence(scores)
    )
    with_normal = single_finding_predictions(replace(scores, normal_class="No Finding"))
    assert with_normal.true.tolist() == [0, 0, 1, 2]
    assert with_normal.predicted.tolist() == [0, 2, 1, 2]


def test_a_case_with_a_finding_that_was_not_chosen_is_not_normal(read):
    text = "true:a,true:b,true:c,p:a,p:b,p:c\n0,0,1,.1,.1,.9\n0,0,0,.1,.1,.1\n"
    scores = replace(read(text, pairs={"p:a": "a", "p:b": "b"}).findings, normal_class="No Finding")
    assert single_finding_predictions(scores).ids.tolist() == ["2"]


def test_a_score_whose_name_has_no_partner_is_reported(read):
    found = read("id,a,b,Effusion\nx,0.1,0.2,0.3\n", "id,a,b,Fluid\nx,0,1,0\n")
    assert found.warnings[1:] == ("Left out for having scores but no truth: 'Effusion'.",)


def test_logits_get_a_sigmoid_each(read):
    found = read("true:a,true:b,logit:a,logit:b\n1,0,0,1000\n")
    assert found.findings.scores.tolist() == [[0.5, 1]]
    assert "sigmoid" in found.warnings[0]


@pytest.mark.parametrize(
    ("text", "truth", "message"),
    [
        (ONE_TABLE.replace("c,0,1", "c,0,2"), None, "line 4: '2' in column 'true:Effusion'"),
        ("id,a,b\nx,0.1,0.2\n", None, "--truth FILE"),
        ("id,a,b\nx,0.1,0.2\n", "id,a,b\ny,0,1\n", "No id is in both"),
        ("id,a,b\nx,0.1,0.2\n", "id,a,b\nx,0,1\nx,1,0\n", "line 3: 'x' .* twice"),
        ("a,b\n0.1,0.2\n", "a,b\n0,1\n1,0\n", "share no id"),
    ],
)
def test_tables_that_do_not_fit_are_refused(read, text, truth, message):
    with pytest.raises(InputError, match=message):
        read(text, truth)


def test_thresholded_answers_beside_the_scores_are_not_findings(read):
    header = "Edema_pred,Effusion_pred,id,Edema_true,Effusion_true,Edema_prob,Effusion_prob"
    scores = read("\n".join([header, *(f"1,0,{row}" for row in ROWS.splitlines())])).findings
    assert scores.findings == ("Edema", "Effusion")
    assert (scores.truth.tolist(), scores.scores.tolist()) == (TRUTH, SCORES)


def test_a_blank_that_r_wrote_as_na_is_still_absent(read):
    found = read(ONE_TABLE.replace(",,", ",NA,"))
    assert found.findings.truth.tolist() == TRUTH
    assert "read as absent" in found.warnings[0]


def test_one_finding_a_case_with_independent_scores_is_recognised(read):
    text = "true,p:Edema,p:Effusion\nEdema,0.9,0.8\nEffusion,0.2,0.4\nNo Finding,0.1,0.1\n"
    found = single_finding_predictions(read(text).findings)
    assert [found.class_names[index] for index in found.predicted] == ["Edema", *["No Finding"] * 2]
    assert read("true,p:Edema,p:Effusion\nEdema,0.9,0.1\nEffusion,0.4,0.6\n").findings is None
