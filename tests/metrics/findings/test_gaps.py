from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from hierviz.metrics.findings.thresholds import PROPOSED
from hierviz.metrics.gaps import gap_sentences, gap_table, scan_gaps, scan_notes
from hierviz.metrics.splits import find_splits
from tests.support.finding_scores import chexnet_scores, reports_at, simulated_study
from tests.support.finding_simulations import false_gap_rate


def scan(scores):
    reports, rankings = reports_at(scores, PROPOSED)
    return scan_gaps(reports.reported, rankings, find_splits(scores)[0])


def test_the_real_model_finds_edema_far_less_often_in_pa_films(shared_data):
    scores = chexnet_scores(shared_data)
    found = scan(scores)
    assert {each.column for each in found.comparisons} == {
        "Patient Age",
        "Patient Gender",
        "View Position",
    }
    gap = next(gap for gap in found.leads() if gap.finding == "Edema")
    assert (gap.value, gap.other, gap.measure) == ("PA", "AP", "sensitivity")
    assert (gap.inside, gap.outside) == pytest.approx((0.28, 0.73), abs=0.03)
    assert len(gap_sentences(found)) == 5
    assert found.leads() == sorted(found.gaps, key=lambda gap: -abs(gap.inside - gap.outside))[:5]


def test_a_planted_gap_is_told_once():
    scores = simulated_study(0)
    women = (scores.columns["sex"] == "F").to_numpy()
    scores.scores[women & (scores.truth[:, 1] == 1), 1] -= 1.4
    found = scan(scores)
    assert {(gap.finding, gap.column, gap.value) for gap in found.gaps} == {
        ("Finding 2", "sex", "F")
    }
    gap, reports = found.gaps[0], reports_at(scores, PROPOSED)[0]
    assert gap.inside == reports.reported[women & reports.true[:, 1], 1].mean()
    (sentence,) = gap_sentences(found)
    assert sentence.startswith("Finding 2 is found in")
    assert gap_table(found)["verdict"][0] == "gap"


def test_chance_seldom_makes_a_gap():
    assert false_gap_rate(40, patients=300, findings=2) <= 0.075


def test_small_groups_are_named_and_not_judged():
    scores = simulated_study(1, findings=1)
    is_rare = scores.groups < 10
    scores.scores[is_rare] = -9
    found = scan(replace(scores, columns=pd.DataFrame({"ward": np.where(is_rare, "ICU", "other")})))
    assert not found.gaps
    assert "too small to judge" in gap_sentences(found)[0]
    assert "3 comparisons (Finding 1 by ward)" in scan_notes(found)[0]


def test_only_columns_that_describe_patients_are_scanned():
    scores = simulated_study(2, 100, 1)
    rows = np.arange(len(scores))
    columns = {
        "Sex": np.array(["F", "M", "", "f"])[rows % 4],
        "is male": np.array(["0", "1", "", "0"])[rows % 4],
        "PatientAge": [f"{20 + row % 12:03}Y" for row in rows],
        "site_id": rows % 10,
        "Follow-up #": rows % 3,
        "Visit no": rows % 3,
        "StudyID": rows,
        "Width": rows % 2,
        "Height": rows % 2,
        "Finding 1 flag": rows % 2,
    }
    splits, skipped = find_splits(replace(scores, columns=pd.DataFrame(columns).astype(str)))
    per_column = pd.Series([split.column for split in splits]).value_counts().to_dict()
    assert per_column == {"Sex": 1, "PatientAge": 4, "site_id": 10}
    assert skipped == list(columns)[4:]
    assert not (splits[0].inside | splits[0].outside)[2]
