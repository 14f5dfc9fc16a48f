import io

import pytest

from hierviz.workspace.models.runs import list_runs, open_run
from tests.support.runs import stopped_run, tiny_run, train_arguments, write_images, write_recipe


def test_train_scores_as_score_does_and_the_run_is_listed(tmp_path, hierviz_command):
    trained = hierviz_command(*train_arguments(tmp_path), "--method", "SCL", "--json").figures
    run = trained.pop("run")
    assert trained["samples"] == 40
    assert trained.items() <= hierviz_command("score", run, "--json").json.items()
    (listed,) = hierviz_command("runs", "--json").json
    assert {"run": run, "method": "scl", "status": "done"}.items() <= listed.items()
    assert run in hierviz_command("runs").stdout


def test_the_sample_trains_on_its_own_tree_and_shipped_vectors(hierviz_command):
    result = hierviz_command("train", "--data", "fashion", "--budget", 0.2, "--json")
    assert result.json["accuracy"] > 0.5
    assert "the data's own" in result.stderr
    assert "all-MiniLM-L6-v2" in result.stderr


def test_without_a_tree_the_names_are_clustered(workspace, tmp_path, hierviz_command):
    words = {"cat": "1 0.1", "dog": "1 0", "bus": "0 1", "van": "0.1 1"}
    lines = ["4 2", *(f"{word} {vector}" for word, vector in words.items())]
    (tmp_path / "words.vec").write_text("\n".join(lines) + "\n")
    rows = [f"{row % 4 + row / 50},{list(words)[row % 4]}" for row in range(80)]
    (tmp_path / "data.csv").write_text("\n".join(["size,target", *rows]))
    arguments = ["--data", tmp_path / "data.csv", "--vectors", tmp_path / "words.vec"]
    result = hierviz_command("train", *arguments, "--budget", 1, "--json")
    tree = open_run(workspace, result.json["run"]).tree
    assert "clustered names" in result.stderr
    assert tree.distance(*tree.class_indices(["cat", "dog"])) == 1
    assert tree.distance(*tree.class_indices(["cat", "bus"])) == 2


def test_names_with_no_meaning_get_a_flat_tree_and_a_warning(tmp_path, hierviz_command):
    arguments = ["--data", write_images(tmp_path), "--model", write_recipe(tmp_path)]
    result = hierviz_command("train", *arguments, "--json")
    assert len(result.json["error_per_level"]) == 1
    assert "the tree is flat" in result.stderr


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (["--method", "best"], "There is no method 'best'"),
        (["--model", "huge"], "There is no recipe 'huge'"),
        (["--model", "mlp"], "is for a table"),
        (["--tree", "absent.csv"], "There is no tree file or tree 'absent.csv'"),
        (["--tree", "saved:mine"], "There is no saved tree 'mine'"),
        (["--tree", "builtin:cifar10"], "'0'"),
        (["--epochs", "many"], "--epochs takes numbers"),
        (["--epochs", "1,2,3"], "has 2 stages"),
        (["--budget", "nan"], "budget must be"),
        (["--criterion", "hinge"], "hinge"),
        (["--seed", "-1"], "seed must be"),
    ],
)
def test_a_mistake_is_named_and_makes_no_run(workspace, tmp_path, hierviz_command, mistake, cause):
    result = hierviz_command(*train_arguments(tmp_path), *mistake, "--json")
    assert (result.status, result.stdout, list_runs(workspace)) == (2, "", [])
    assert cause in result.stderr


def test_a_failed_run_says_why_there_and_in_the_list(tmp_path, hierviz_command):
    result = hierviz_command(*train_arguments(tmp_path), "--learning-rate", 1e30, "--json")
    (listed,) = hierviz_command("runs", "--json").json
    assert (result.status, result.stdout, listed["status"]) == (2, "", "failed")
    assert listed["error"] in result.stderr


def test_resume_prints_what_train_would_have(workspace, tmp_path, hierviz_command):
    stopped = stopped_run(workspace, tmp_path)
    unbroken = hierviz_command(*train_arguments(tmp_path), "--json").figures
    for _ in range(2):
        assert hierviz_command("resume", stopped.id, "--json").figures == unbroken | {
            "run": stopped.id
        }


def test_rename_export_delete_and_import(workspace, tmp_path, hierviz_command, monkeypatch):
    run, bundle = tiny_run(workspace, tmp_path), tmp_path / "run.zip"
    assert hierviz_command("runs", run.id, "--rename", "[red]x", "--export", bundle).status == 0
    assert "[red]x" in hierviz_command("runs").stdout

    for is_terminal, typed in ((False, "y\n"), (True, "n\n")):
        keyboard = io.StringIO(typed)
        keyboard.isatty = lambda is_terminal=is_terminal: is_terminal
        monkeypatch.setattr("sys.stdin", keyboard)
        assert hierviz_command("runs", run.id, "--delete").status != 0
        assert run.folder.exists()
    assert hierviz_command("runs", run.id, "--delete", "--yes").status == 0
    assert hierviz_command("runs", "--json").json == []

    (imported,) = hierviz_command("runs", "--import", bundle, "--json").json
    assert (imported["run"], imported["name"], imported["status"]) == (run.id, "[red]x", "done")


def test_the_list_warns_of_a_damaged_run(workspace, tmp_path, hierviz_command):
    sound, damaged = stopped_run(workspace, tmp_path, 0), stopped_run(workspace, tmp_path, 0)
    (damaged.folder / "run.json").write_text("{")
    result = hierviz_command("runs", "--json")
    assert [listed["run"] for listed in result.json] == [sound.id]
    assert damaged.id in result.stderr
