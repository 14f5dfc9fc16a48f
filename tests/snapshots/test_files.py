"""The commands that train nothing."""

import pytest

from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.costs import screening_costs
from hierviz.metrics.criteria import Criterion
from hierviz.workspace.reviews.documents import add_criterion
from hierviz.workspace.reviews.marks import update_review
from hierviz.workspace.reviews.settings import SavedSettings
from tests.support.snapshots import differences, json_text

COMMANDS = {
    "data-table": "data rows.csv",
    "data-photos": "data photos",
    "data-findings": "data films.csv --multi-label",
    "tree-clustered": "tree --labels words.txt --vectors words.vec --out OUT/tree.csv",
    "tree-converted": "tree --from tree.csv --out OUT/tree.json",
    "overlap": "overlap --maps maps.npz --regions regions.json",
    "score-classes": "score classes.csv --tree tree.csv",
    "score-labels-only": "score labels-only.csv",
    "score-min-risk": "score classes.csv --tree tree.csv --decision min-risk --calibrate",
    "score-promise": "score classes.csv --tree tree.csv --correctness 0.9",
    "score-findings": "score findings.csv --tree tree.csv",
    "score-findings-specificity": "score findings.csv --tree tree.csv --specificity 0.9",
}
REPORTS = {
    "classes": "classes.csv --tree tree.csv",
    "classes-cases": "classes.csv --tree tree.csv --normal 'No Finding' --include-cases",
    "classes-two": "classes.csv classes-b.csv --tree tree.csv --name First --name Second",
    "labels-only": "labels-only.csv",
    "findings": "findings.csv --tree tree.csv",
    "findings-cases": "findings.csv --tree tree.csv --sensitivity 0.8 --include-cases",
    "findings-two": "findings.csv findings-b.csv --tree tree.csv --specificity 0.9",
}


@pytest.mark.parametrize("name", COMMANDS)
def test_json(name, command, snapshot):
    snapshot({f"{name}.json": json_text(command(f"{COMMANDS[name]} --json").json)})


@pytest.mark.parametrize("name", ["score-classes", "score-promise", "score-findings", "overlap"])
def test_terminal(name, command, snapshot):
    snapshot({f"{name}.txt": command(COMMANDS[name]).stdout})


@pytest.mark.parametrize("name", REPORTS)
def test_report(name, report, snapshot):
    snapshot({f"report-{name}.txt": report(REPORTS[name])})


@pytest.mark.parametrize("name", ["classes", "findings"])
def test_report_with_criteria_costs_and_marks(name, report, snapshot, workspace, inputs):
    reviewed, tree = str(inputs / f"{name}.csv"), Hierarchy.read(inputs / "tree.csv")
    if name == "classes":
        criteria = [Criterion("accuracy", 0.6, column="view"), Criterion("ppv", 0.9, "Edema")]
        costs = screening_costs(tree, "No Finding", missed=5)
        SavedSettings(workspace, reviewed, tree, tree.classes).save(
            normal="No Finding", costs=costs
        )
    else:
        criteria = [
            Criterion("auc", 0.7, "Edema", column="view"),
            Criterion("auc", 0.8, "Effusion"),
        ]
    for criterion in criteria:
        add_criterion(workspace, reviewed, criterion)
    update_review(workspace, reviewed, "case3", mark="harmful", note="Seen again.")
    text = report(f"{name}.csv --tree tree.csv --include-cases")
    snapshot({f"report-{name}-judged.txt": text})


def test_only_the_last_decimal_place_may_differ():
    assert not differences("AUC 0.85 of 20", "AUC 0.86 of 20")
    for changed in ("AUC 0.87 of 20", "AUC 0.85 of 21", "AUC 0.850 of 20", "ROC 0.85 of 20", ""):
        assert differences("AUC 0.85 of 20", changed)
    assert differences(json_text([0.5]), json_text([0.5001]))
