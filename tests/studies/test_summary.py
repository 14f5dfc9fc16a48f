import math

import pandas as pd
import pytest
from scipy import stats

from hierviz.studies.export import latex_table, markdown_table
from hierviz.studies.summary import paired_difference, readable_summary, summarise, verdict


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
    assert verdict(summary, "accuracy").startswith("No clear difference")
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
