import math

import pandas as pd
import pytest
from scipy import stats

from hierviz.studies.export import latex_table, markdown_table
from hierviz.studies.summary import (
    compute_warning,
    paired_difference,
    readable_summary,
    summarise,
    verdict,
)


def rows_of(method, severities, seeds=(0, 1, 2)):
    shared = {"decision": "top1", "accuracy": 0.5, "catastrophic_coefficient": 1.0}
    effort = {"flops": 1e12, "epochs": 1, "seconds": 1, "plan": method}
    return pd.DataFrame({"method": method, "seed": seeds, "severity": severities} | shared | effort)


def test_differences_are_paired_by_seed_and_match_scipy():
    flat, nested = [0.30, 0.40, 0.50], [0.29, 0.388, 0.491]
    rows = [rows_of("nscl", nested[::-1], (2, 1, 0)), rows_of("e2e", flat)]
    summary = summarise(pd.concat(rows, ignore_index=True))
    nscl, e2e = summary.to_dict("records")
    interval = stats.ttest_rel(nested, flat).confidence_interval()
    assert (nscl["severity_change_low"], nscl["severity_change_high"]) == pytest.approx(interval)
    assert math.isnan(e2e["severity_change"])
    assert verdict(summary, "severity") == "Clearly lower: nscl (top1)."
    assert verdict(summary.assign(severity_change_high=1), "severity").startswith("No clear")
    assert readable_summary(summary)["Severity"][1] == "0.4000 ± 0.1000"


def test_folds_widen_the_interval_and_one_run_has_none():
    differences = pd.Series([0.01, 0.02, 0.03, 0.02, 0.04])
    seeds, folds = paired_difference(differences), paired_difference(differences, folds=5)
    assert (folds.high - folds.value) / (seeds.high - seeds.value) == pytest.approx(1.5)
    assert math.isnan(paired_difference(differences[:1]).low)


def test_names_stay_text_in_markdown_and_latex():
    table = pd.DataFrame({"Method": ["a|b ![x](y)\n<b>", r"[\input{x} 5% & $_$"]})
    assert markdown_table(table).splitlines()[2] == r"| a\|b \!\[x\](y) \<b\> |"
    assert latex_table(table).splitlines()[5] == r"{[}\textbackslash{}input\{x\} 5\% \& \$\_\$ \\"


@pytest.mark.parametrize(("repeat", "widening"), [("draw", 1), ("fold", 2.5**0.5)])
def test_the_seeds_of_one_fold_or_unseen_set_count_once(repeat, widening):
    gains = [0.03, -0.01, 0.04]
    rows = [
        rows_of(method, [0.5 + change - 0.001, 0.5 + change, 0.5 + change + 0.001]).assign(
            **{repeat: number}
        )
        for number, gain in enumerate(gains)
        for method, change in (("e2e", 0), ("nscl", gain))
    ]
    nscl = summarise(pd.concat(rows, ignore_index=True)).iloc[1]
    half = stats.ttest_1samp(gains, 0).confidence_interval().high - 0.02
    assert nscl["severity_change_high"] == pytest.approx(0.02 + half * widening)


def test_seeds_on_a_single_fold_are_not_widened():
    rows = [rows_of("e2e", [0.3, 0.4, 0.5]), rows_of("nscl", [0.29, 0.37, 0.48])]
    plain = pd.concat(rows, ignore_index=True)
    pd.testing.assert_frame_equal(summarise(plain.assign(fold=3)), summarise(plain))


def test_equal_differences_by_chance_prove_nothing():
    rows = [rows_of("e2e", [0.5, 0.75], (0, 1)), rows_of("nscl", [0.25, 0.5], (0, 1))]
    summary = summarise(pd.concat(rows, ignore_index=True))
    assert "cannot tell a method from luck" in verdict(summary, "severity")
    assert readable_summary(summary)["Severity vs E2E"][1] == "-0.2500 (no interval)"
    assert "nothing to compare" in verdict(summarise(rows[0]), "severity")


def test_a_study_without_top1_is_still_compared_with_e2e():
    rows = [rows_of("e2e", [0.3, 0.4, 0.5]), rows_of("nscl", [0.29, 0.37, 0.48])]
    summary = summarise(pd.concat(rows, ignore_index=True).assign(decision="min-risk"))
    assert summary["severity_change"][1] == pytest.approx(-0.02)


def test_compute_is_compared_only_between_runs_on_the_same_data():
    rows = pd.DataFrame({"swapped": [False, False, True, True], "flops": [3, 3.1, 2, 2.1]})
    assert compute_warning(rows) is None
    assert "up to 2.0 times" in compute_warning(rows.assign(flops=[3, 3, 2, 4]))
