import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.models.imports import remove_import, save_import
from hierviz.workspace.models.results import (
    list_results,
    open_result,
    read_result_file,
    stored_result,
)
from hierviz.workspace.reviews.marks import load_reviews, update_review
from tests.support.runs import tiny_run

TREE = Hierarchy.from_paths([("pet", "cat"), ("pet", "dog"), ("tree", "oak")])


@pytest.fixture
def model_file(tmp_path):
    path = tmp_path / "model.csv"
    path.write_text("true,predicted,split\ncat,dog,test\noak,oak,test\ndog,cat,val\n", "utf-8")
    return path


def test_an_import_outlives_its_file_and_is_scored_like_a_run(
    workspace, model_file, hierviz_command
):
    imported = save_import(workspace, "Site A", read_result_file(model_file), TREE)
    model_file.unlink()
    result = open_result(workspace, imported.id)
    assert (result.run, result.tree, result.findings()) == (None, TREE, None)
    assert (len(result.predictions()), len(result.validation())) == (2, 1)
    assert "2 test, 1 validation" in result.warnings[0]
    assert hierviz_command("score", imported.id, "--json").json["severity"] == 0.25


def test_runs_and_imports_are_listed_newest_first(workspace, model_file, tmp_path):
    first = save_import(workspace, "same", read_result_file(model_file))
    run = tiny_run(workspace, tmp_path, "e2e")
    second = save_import(workspace, "same", read_result_file(model_file))
    results = list_results(workspace)
    assert [result.id for result in results] == [second.id, run.id, first.id]
    assert len({result.label for result in results}) == 3
    assert results[1].tree == run.tree
    assert results[1].predictions().ids.tolist() == run.predictions().ids.tolist()


def test_a_damaged_or_removed_import_hides_no_other(workspace, model_file):
    damaged, removed, kept = (
        save_import(workspace, n, read_result_file(model_file)) for n in "abc"
    )
    (damaged.folder / "import.json").write_text('{"format": 1}', "utf-8")
    remove_import(workspace, removed.id)
    assert [result.id for result in list_results(workspace)] == [kept.id]
    assert sorted(kept.folder.parent.iterdir()) == sorted([damaged.folder, kept.folder])
    with pytest.raises(InputError, match="no import"):
        remove_import(workspace, "../runs")


def test_removing_an_import_removes_the_notes_on_its_cases(workspace, model_file):
    imported = save_import(workspace, "x", read_result_file(model_file))
    update_review(workspace, imported.id, "1", note="a private note")
    remove_import(workspace, imported.id)
    assert load_reviews(workspace, imported.id) == {}


def test_a_tree_that_lacks_a_class_leaves_no_import(workspace, model_file):
    with pytest.raises(InputError, match="no class 'oak'"):
        save_import(workspace, "x", read_result_file(model_file), Hierarchy.flat(["cat", "dog"]))
    assert list(workspace.folder("imports").iterdir()) == []


def test_an_id_from_a_url_never_opens_a_file(workspace, model_file):
    assert open_result(workspace, model_file).label == "model"
    with pytest.raises(InputError, match="There is no run"):
        stored_result(workspace, str(model_file))


def test_scores_per_finding_are_kept_whole(workspace, tmp_path, hierviz_command):
    path = tmp_path / "chest.csv"
    path.write_text("true:a,true:b,score:a,score:b\n1,0,0.9,0.8\n1,1,0.2,0.7\n", "utf-8")
    result = stored_result(workspace, save_import(workspace, "x", read_result_file(path)).id)
    assert result.findings().scores.tolist() == [[0.9, 0.8], [0.2, 0.7]]
    assert len(result.predictions()) == 1
    assert result.validation() is None
    told = hierviz_command("score", result.id, "--tree", "flat").stdout
    assert "50.0% are left out (1 with several findings)" in told
