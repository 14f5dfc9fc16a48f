"""A frozen backbone with a score per finding, on NIH radiographs: AUC over five folds by patient.

Each fold is an ordinary run in the workspace, whose cache keeps the features for the next.
"""

from pathlib import Path

import numpy as np
from harness import argument_parser, report
from sklearn.metrics import roc_auc_score

from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.metrics.findings.ranking import mean_auc, rank_findings
from hierviz.runs.execute import execute_run
from hierviz.runs.request import RunRequest, create_requested, tree_for
from hierviz.training.options import TrainingOptions
from hierviz.workspace.home import Workspace

FOLDS = 5


def trained_fold(workspace, source, backbone, fold):
    # The backbone reads the original files, so the data's own copies may be small.
    spec = DataSpec(source=str(source), multi_label=True, image_size=16, folds=FOLDS, fold=fold)
    dataset = load_dataset(spec, cache=workspace.cache)
    request = RunRequest(spec, TrainingOptions("linear", backbone=backbone), name=f"fold {fold}")
    run = create_requested(workspace, request, dataset, tree_for(workspace, request, dataset))
    run = execute_run(workspace, run, dataset=dataset)
    if run.status != "done":
        raise SystemExit(run.error)
    return run


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("source", type=Path, help="a folder with NIH's table and images")
    parser.add_argument("--backbone", default="facebook/dinov2-small")
    arguments = parser.parse_args()
    workspace = Workspace.open()
    runs = [trained_fold(workspace, arguments.source, arguments.backbone, n) for n in range(FOLDS)]
    folds = [run.findings() for run in runs]
    rankings = list(map(rank_findings, folds))
    means = [mean_auc(ranking).value for ranking in rankings]
    results = {
        "images": sum(map(len, folds)),
        "mean AUC": float(np.mean(means)),
        "mean AUC by scikit-learn": float(
            np.mean([roc_auc_score(f.truth, f.scores) for f in folds])
        ),
        "mean AUC of each fold": [round(float(mean), 4) for mean in means],
        "penalty of each fold": [run.state.chosen["penalty"] for run in runs],
    }
    for name in folds[0].findings:
        results[name] = float(np.mean([ranking[name].auc.value for ranking in rankings]))
    report(results, arguments.json)


if __name__ == "__main__":
    main()
