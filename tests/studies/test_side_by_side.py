from dataclasses import replace

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from hierviz.hierarchy.tree import Hierarchy
from hierviz.predictions.classes import Predictions
from hierviz.predictions.files.classes import PredictionFile
from hierviz.predictions.findings import FindingScores
from hierviz.runs.studies.side_by_side import findings_side_by_side, on_same_cases, side_by_side
from hierviz.runs.studies.summary import verdict
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.models.runs import rename_run
from tests.support.chexpert_folder import write_chexpert_folder
from tests.support.finding_scores import scores_of
from tests.support.planted import train

TREE = Hierarchy.from_paths([("pet", "cat"), ("pet", "dog"), ("boat", "ship")])
TRUE = np.arange(90) % 3
IDS = np.array([f"{number}.png" for number in range(90)])


def imported(workspace, name, wrong, rows=slice(None), true=TRUE, ids=IDS, **repeat):
    """It gets the first `wrong` cases wrong."""
    predicted = np.where(np.arange(90) < wrong, (true + 1) % 3, true)
    answers = Predictions(TREE.classes, true[rows], predicted[rows], ids=ids[rows])
    return save_import(workspace, name, PredictionFile(answers), **repeat)


def test_models_are_scored_on_the_cases_that_all_share_and_the_rest_is_named(workspace):
    relabelled = np.where(np.arange(90) == 59, 0, TRUE)
    models = [
        imported(workspace, "weak", 45),
        imported(workspace, "strong", 15, slice(59, 8, -1), relabelled, np.char.add("x/", IDS)),
        imported(workspace, "apart", 0, slice(70, None)),
        imported(workspace, "renumbered", 0, true=(TRUE + 1) % 3),
    ]
    compared = side_by_side(models, TREE, "test")
    assert compared.cases == 50
    assert compared.summary[["method", "accuracy"]].to_numpy().tolist() == [
        ["weak", 14 / 50], ["strong", 44 / 50],
    ]  # fmt: skip
    assert compared.summary["accuracy_change"][1] == pytest.approx(0.6)
    assert verdict(compared.summary).endswith("clearly lower than weak on these cases.")
    for words in (
        f"{models[2].label}: beside the others, it shares no case",
        f"{models[3].label}: beside the others, it gives their cases another truth",
        f"40 cases of '{models[0].label}'",
        "1 case on whose truth they disagree",
    ):
        assert words in " ".join(compared.notes)


def test_imports_of_one_set_up_are_repeats(workspace):
    models = [
        imported(workspace, "any", wrong, setup=setup, seed=seed)
        for setup, wrongs in (("flat", (30, 33, 36)), ("tree", (9, 15, 12)))
        for seed, wrong in enumerate(wrongs)
    ]
    summary = side_by_side(models, TREE, "test").summary
    assert summary[["method", "runs", "interval_over"]].to_numpy().tolist() == [
        ["flat", 3, ""], ["tree", 3, "seeds"],
    ]  # fmt: skip


def test_runs_of_any_image_size_stand_beside_imports_under_their_own_names(workspace, tmp_path):
    write_chexpert_folder(tmp_path)
    small, large = (train(workspace, tmp_path, "e2e", budget=1, image_size=n) for n in (16, 24))
    large = rename_run(large, "Large")
    other_split = train(workspace, tmp_path, "e2e", budget=1, image_size=16, folds=2)
    answers = small.predictions()
    by_path = replace(answers, ids=answers.paths, predicted=answers.true, probabilities=None)
    theirs = save_import(workspace, "Theirs", PredictionFile(by_path))
    unrelated = imported(workspace, "pets", 0)
    peers = on_same_cases(small, [large, other_split, theirs, unrelated])
    compared = side_by_side(peers, small.tree, "test")
    assert compared.summary["method"].tolist() == ["e2e", "Large", "Theirs"]
    assert (compared.cases, compared.notes) == (len(answers), [])
    assert "has no validation cases" in side_by_side(peers, small.tree, "validation").notes[0]


def test_scores_per_finding_are_compared_on_shared_cases_and_findings(workspace):
    random = np.random.default_rng(0)
    truth = random.integers(2, size=(90, 3)).astype(np.int8)
    weak, strong = (1 / (1 + np.exp(random.normal(size=(90, 3)) - gap * truth)) for gap in (0.3, 3))
    models = [
        save_import(workspace, name, PredictionFile.of_findings(FindingScores(*parts, ids=ids)))
        for name, ids, *parts in (
            ("weak", IDS, ("Mass", "Edema", "Hernia"), truth, weak),
            ("strong", IDS[:80], ("edema", "Mass"), truth[:80, 1::-1], strong[:80, 1::-1]),
        )
    ]
    compared = findings_side_by_side(models, "test")
    assert compared.table["Edema"].tolist() == [
        f"{roc_auc_score(truth[:80, 1], scores[:80, 1]):.3f}" for scores in (weak, strong)
    ]
    assert compared.verdict.startswith(f"{models[1].label} has the highest mean AUC")
    assert "clearly above" in compared.verdict
    assert ["10 cases" in compared.notes[0], "Hernia" in compared.notes[1]] == [True, True]


def test_a_rare_finding_withholds_the_verdict_and_kinds_are_not_mixed_unasked(workspace):
    truth = np.array([[row % 2, row < 4] for row in range(200)], int)
    noise = np.random.default_rng(0).random(truth.shape)
    good, poor = (
        save_import(workspace, name, PredictionFile.of_findings(scores, ()))
        for name, values in (("good", 0.8 * truth + 0.1 * noise), ("poor", noise))
        for scores in [scores_of(["Edema", "Mass"], truth, values)]
    )
    assert "too few cases for a verdict" in findings_side_by_side([good, poor], "test").verdict
    classes = save_import(workspace, "classes", PredictionFile(good.predictions()))
    assert on_same_cases(good, [poor, classes]) == [good, poor]
    tree = Hierarchy.flat(good.predictions().class_names)
    left_out = 200 - len(good.predictions())
    assert (
        f"one true class: {left_out} cases" in side_by_side([good, classes], tree, "test").notes[0]
    )
