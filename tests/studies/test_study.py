import threading
import tomllib

import pandas as pd
import pytest

from hierviz.hierarchy.tree import Hierarchy
from hierviz.studies.local import run_here
from hierviz.studies.planning import plan_study
from hierviz.studies.ready_made import ready_made_studies
from hierviz.studies.results import finished_trials, started_trials, unseen_subpopulations
from hierviz.studies.spec import read_study, study_from
from hierviz.workspace.runs import delete_run, list_runs
from hierviz.workspace.studies import list_studies


def test_a_study_gives_validation_figures_until_asked_and_trains_nothing_twice(
    write_study, hierviz_command, workspace, tmp_path
):
    path = write_study(
        'methods = ["e2e", "nscl"]\nseeds = [0, 1]\ndecisions = ["top1", "min-risk"]'
    )
    first = hierviz_command("study", path, "--json").json
    assert first["split"] == "validation"
    assert (len(first["runs"]), len(first["summary"]), len(list_runs(workspace))) == (8, 4, 4)
    flops = [row["flops"] for row in first["runs"]]
    assert max(flops) < 1.1 * min(flops)

    assert hierviz_command("study", path, "--test", "--out", tmp_path / "rows.csv").status == 0
    rows = pd.read_csv(tmp_path / "rows.csv")
    assert set(rows["run"]) == {row["run"] for row in first["runs"]}
    for row in rows[rows["seed"] == 0].itertuples():
        alone = hierviz_command("score", row.run, "--decision", row.decision, "--json").json
        assert (row.accuracy, row.severity) == pytest.approx((alone["accuracy"], alone["severity"]))


def test_more_seeds_and_a_deleted_run_cost_only_the_missing_runs(
    write_study, hierviz_command, workspace
):
    first = hierviz_command("study", write_study('methods = "e2e"\nseeds = [0, 1]'), "--json").json
    kept, deleted = first["runs"]
    delete_run(workspace, deleted["run"])
    wider = write_study('methods = "e2e"\nseeds = [0, 1, 2]', name="wider")
    second = hierviz_command("study", wider, "--json").json["runs"]
    assert second[0]["run"] == kept["run"]
    assert (second[1]["severity"], len(list_runs(workspace))) == (deleted["severity"], 3)


def test_a_stopped_study_resumes_its_unfinished_run(write_study, workspace):
    study = plan_study(workspace, read_study(write_study('methods = "e2e"\nseeds = [0, 1, 2]')))
    shares = [0.0]
    run_here(
        workspace,
        study,
        should_stop=lambda: shares[-1] > 0.45,
        progress=lambda done, total: shares.append(done / total),
    )
    before = started_trials(workspace, study.record)
    assert [run.status for _, run in before] == ["done", "stopped"]
    run_here(workspace, study)
    after = finished_trials(workspace, study.record)
    assert [run.id for _, run in after[:2]] == [run.id for _, run in before]
    assert len(after) == 3


def test_two_workers_on_one_study_share_its_runs(write_study, workspace):
    study = plan_study(workspace, read_study(write_study('methods = "e2e"\nseeds = [0, 1, 2]')))
    other = threading.Thread(target=run_here, args=(workspace, study))
    other.start()
    run_here(workspace, study)
    assert len(finished_trials(workspace, study.record)) == 3
    other.join()
    assert len(list_runs(workspace)) == 3


def test_a_failed_run_is_reported_and_the_others_finish(write_study, hierviz_command):
    wild = '[[variants]]\nname = "wild"\nmethod = "e2e"\noptions = {learning_rate = 1e30}'
    result = hierviz_command("study", write_study('methods = "e2e"\nseeds = [0, 1]', wild))
    assert result.status == 1
    assert result.stderr.count("failed") == 2
    assert "| e2e | top1 | 2 |" in result.stdout


def test_axes_multiply_only_the_methods_that_they_affect(write_study, workspace):
    axes = (
        'methods = ["e2e", "he2e", "hxe", "nscl"]\ntrees = ["reference", "random"]\nalpha = [1, 2]'
    )
    trials = plan_study(workspace, read_study(write_study(axes))).trials
    methods = [planned.settings.options.method for planned in trials]
    assert methods == ["e2e"] + ["he2e"] * 2 + ["hxe"] * 2 + ["nscl"] * 4
    assert len({planned.trial.key for planned in trials}) == 9
    reference, random = trials[3].tree, trials[4].tree
    assert random.group_counts == reference.group_counts
    assert (random.distance_matrix() != reference.distance_matrix()).any()


def test_folds_test_every_row_once(write_study, workspace):
    study = plan_study(workspace, read_study(write_study('methods = "e2e"\nfolds = 3')))
    run_here(workspace, study)
    finished = finished_trials(workspace, study.record)
    tested = [case for _, run in finished for case in run.predictions("test").ids]
    assert len(tested) == len(set(tested)) == 270


def test_a_shift_never_trains_or_validates_on_unseen_subpopulations(
    write_study, hierviz_command, workspace
):
    path = write_study(
        'methods = ["e2e", "conditional"]\nlevels = [[1], []]', "[shift]\nswap = [false, true]"
    )
    rows = pd.DataFrame(hierviz_command("study", path, "--test", "--json").json["runs"])
    assert rows.groupby(["swapped", "exposure"]).size().tolist() == [3, 3, 3, 3]
    [study] = list_studies(workspace)
    finished = finished_trials(workspace, study)
    data = plan_study(workspace, read_study(path)).dataset(finished[0][1].settings.data)
    name_of = dict(zip(data.ids, (data.class_names[label] for label in data.labels), strict=True))
    for _, run in finished:
        learned = {name_of[id_] for part in ("train", "validation") for id_ in run.split_ids(part)}
        assert learned == set(data.class_names) - set(run.settings.shift.unseen)
    table = unseen_subpopulations(finished[:1], Hierarchy.from_paths(study.tree))
    assert set(table["subpopulation"]) == set(finished[0][1].settings.shift.unseen)
    unseen = rows[(rows["run"] == finished[0][1].id) & (rows["exposure"] == "unseen")].iloc[0]
    right = (table["accuracy"] * table["predictions"]).sum()
    assert right == pytest.approx(unseen["accuracy"] * unseen["samples"])


@pytest.mark.parametrize("name", ready_made_studies(3))
def test_every_ready_made_study_plans_on_the_sample_and_survives_toml(name, workspace):
    spec = study_from({"name": name, "data": "fashion", **ready_made_studies(3)[name].axes})
    keys = [planned.trial.key for planned in plan_study(workspace, spec).trials]
    assert len(set(keys)) == len(keys) > 2
    assert study_from(tomllib.loads(spec.as_toml())) == spec


@pytest.mark.parametrize(
    ("axes", "cause"),
    [
        ("", "Nothing to train"),
        ('methods = ["nsl"]', "no method 'nsl'"),
        ('methods = "e2e"\nseed = 3', "no setting 'seed'"),
        ('methods = "e2e"\nseeds = []', "seeds"),
        ('methods = "nscl"\ntrees = "missing.csv"', "no tree 'missing.csv'"),
        ('methods = "nscl"\nlevels = [[7]]', "only 3 levels"),
        ('methods = "nscl"\nalpha = -1', "alpha must be"),
        ("methods = [e2e]", "not valid TOML"),
        ('[[variants]]\nname = "a"\noptions = {rate = 1}', "no setting 'options.rate'"),
        ('methods = "e2e"\n[shift]\nunseen = ["oak", "pine"]', "Nothing of 'tree'"),
    ],
)
def test_a_mistake_is_named_before_anything_trains(
    axes, cause, write_study, hierviz_command, workspace
):
    result = hierviz_command("study", write_study(axes), "--json")
    assert (result.status, result.stdout, list_runs(workspace)) == (2, "", [])
    assert cause in result.stderr
