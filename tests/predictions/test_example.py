import numpy as np
from sklearn.metrics import roc_auc_score

from hierviz import score_findings
from hierviz.predictions.example import example_scores
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.examples import example_import, offer_examples
from hierviz.workspace.models.results import list_results
from tests.support.comparing import paired, verdicts


def test_the_example_is_a_fair_model_with_one_planted_fault():
    example = example_scores()
    aucs = roc_auc_score(example.truth, example.scores, average=None)
    assert 0.72 < aucs.min() < aucs.max() < 0.94
    assert (example.truth.sum(axis=1) > 1).mean() > 0.1
    is_woman = (example.columns["sex"] == "female").to_numpy()
    gaps = {}
    for name, truth, scores in zip(
        example.findings, example.truth.T, example.scores.T, strict=True
    ):
        found = scores >= np.quantile(scores[truth == 0], 0.9)
        gaps[name] = found[(truth == 1) & ~is_woman].mean() - found[(truth == 1) & is_woman].mean()
    assert gaps.pop("Pneumothorax") > 0.35
    assert max(map(abs, gaps.values())) < 0.15


def test_the_rival_is_what_its_notice_says():
    example, rival = example_scores(), example_scores(rival=True)
    pair = paired(example, rival)
    found = verdicts(pair, pair.parts["AUC"])
    assert (found["Pneumothorax"], found["Nodule"]) == ("Second is better", "First is better")
    gaps = [
        score_findings(
            each.truth, each.scores, each.findings, groups=each.groups, columns=each.columns,
            specificity=0.9,
        ).gaps
        for each in (example, rival)
    ]  # fmt: skip
    assert [{(gap["finding"], gap["value"]) for gap in found} for found in gaps] == [
        {("Pneumothorax", "female")},
        set(),
    ]


def test_the_example_is_there_on_first_start_behind_the_runs_and_only_once():
    workspace = Workspace.open()
    offer_examples(workspace)
    *runs, chest, rival = list_results(workspace)
    assert [run.run is not None for run in runs] == [True] * 5
    assert chest.label.startswith("Invented")
    assert all("invented" in each.warnings[0] for each in (chest, rival))
    assert example_import(workspace).id == chest.id
