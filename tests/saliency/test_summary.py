import numpy as np
import pandas as pd
import pytest

from hierviz.saliency.overlap.summary import (
    beats_baselines,
    overlap_mean,
    summarise,
    summarise_findings,
    summary_table,
    typical_cases,
    verdict_sentences,
)

STEPS = np.linspace(0, 0.1, 20)


def cases(model, average, random=np.nan, **columns):
    values = {"iou": model, "average_iou": average, "random_iou": random}
    values |= {"average_coverage_precision": average, "random_coverage_precision": random}
    return pd.DataFrame({"group": range(len(model)), "finding": "Edema", **values, **columns})


@pytest.mark.parametrize(
    ("table", "verdict", "words"),
    [
        (cases(0.5 + STEPS, 0.3), "yes", "It beats the average region (0.300)"),
        (cases(0.25 + STEPS, 0.3), "cannot tell", "cannot tell whether it beats the average"),
        (cases(STEPS, 0.3), "no", "It does not beat the average region (0.300):"),
        (cases(STEPS, STEPS), "no", "the difference per case is 0.000"),
        (cases(0.999 - STEPS[:6] / 9, 0.03 + STEPS[:6]), "yes", "It beats"),
        (cases(0.5 + STEPS[:5], 0.3), "cannot tell", "6 or more independent cases"),
        (cases(0.5 + STEPS, 0.3, group=np.arange(20) % 2), "cannot tell", "6 or more"),
        (cases(0.5 + STEPS, np.nan), "not available", "no independent case"),
    ],
)
def test_the_verdict_is_plain(table, verdict, words):
    summary = summarise(table, "iou")
    assert summary.gains["average"].verdict == verdict
    assert words in verdict_sentences(summary)[1]


def test_a_tiny_mean_has_a_tiny_interval():
    mean = summarise(cases([0, 0, 0, 0.001, 0.002, 0.003], 0.3), "iou").means["model"]
    assert 0 <= mean.low < mean.value < mean.high < 0.005


@pytest.mark.parametrize("patients", [6, 25])
def test_the_interval_of_a_difference_covers_its_mean(patients):
    random, covered = np.random.default_rng(0), 0
    for _ in range(200):
        # Skewed overlaps with a mean of 0.2, shared by a patient's two images, against even ones.
        model = np.repeat(random.beta(0.5, 2, patients), 2)
        difference = model - random.uniform(0.1, 0.3, 2 * patients)
        estimate = overlap_mean(difference, np.repeat(range(patients), 2), limits=(-1, 1))
        covered += estimate.spans_zero
    assert covered >= 180


def test_skipping_its_empty_masks_does_not_let_a_model_win():
    summary = summarise(cases(np.where(np.arange(20) < 6, 0.6 + STEPS, np.nan), 0.4), "iou")
    assert (summary.scored, summary.skipped) == (6, 14)
    assert summary.means["model"].value > 0.6
    assert summary.gains["average"].verdict == "no"


def test_a_baselines_empty_masks_do_not_let_a_model_win():
    table = cases(STEPS, np.nan, hit=1.0, average_hit=0.0, random_hit=0.0)
    assert summarise(table, "hit").gains["random"].verdict == "not available"


def test_findings_are_summarised_together_and_apart():
    table = cases([0.2, 0.4, 0.9, np.nan], 0.1, finding=["b", "b", "a", "a"])
    summaries = summarise_findings(table, "iou")
    assert [one.means["model"].value for one in summaries] == pytest.approx([0.5, 0.9, 0.3])
    shown = summary_table(summaries)
    assert shown[["Finding", "Scored", "Skipped"]].to_numpy().tolist() == [
        ["All findings", 3, 1],
        ["a", 1, 1],
        ["b", 2, 0],
    ]


def test_no_cases_at_all_is_said():
    assert "undefined" in verdict_sentences(summarise(cases([], []), "iou"))[0]


@pytest.mark.parametrize(
    ("count", "iou", "ending"),
    [
        (6, 0.01, "On 'Mass' it does no better than either baseline."),
        (6, 0.2, "On 'Mass' it does no better than the average region."),
        (3, 0.01, "than either baseline, though more cases could change that."),
        (6, 0.8, None),
    ],
)
def test_a_pooled_win_does_not_hide_a_finding_that_loses(count, iou, ending):
    model = [*(0.8 + STEPS), *(iou + STEPS[:count] / 9)]
    table = cases(model, 0.3, 0.1, finding=["Edema"] * 20 + ["Mass"] * count)
    pooled, *findings = summarise_findings(table, "iou")
    assert {gain.verdict for gain in pooled.gains.values()} == {"yes"}
    assert beats_baselines(pooled, *findings) == (ending is None)
    exceptions = verdict_sentences(pooled, *findings)[3:]
    assert [each.endswith(ending) for each in exceptions] == ([True] if ending else [])


def test_the_typical_case_is_the_median_of_those_that_all_models_have():
    cases = pd.DataFrame({"id": list("abcde"), "finding": list("xxxxy")})
    first = cases.assign(iou=[0.9, np.nan, 0.5, 0.8, 0.2])
    second = cases.assign(iou=[0.1, 0.2, 0.9, 0.8, 0.2]).drop(index=3)
    assert typical_cases([first]) == {"x": "d", "y": "e"}
    assert typical_cases([first, second]) == {"x": "a", "y": "e"}
