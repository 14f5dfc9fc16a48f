"""`score --saved` and `report` use the tree and the settings that the Errors page shows."""

import re

import pytest

from hierviz.hierarchy.tree import Hierarchy
from hierviz.predictions.files.classes import PredictionFile
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.models.results import read_result_file
from hierviz.workspace.reviews.settings import SavedSettings
from hierviz.workspace.trees import delete_tree, save_tree
from tests.support.driving import labelled, open_app, ran
from tests.support.predictions import CHEST, simulated

NEAR = Hierarchy.from_paths([("a", "zib"), ("a", "zob"), ("b", "zub")])
FAR = Hierarchy.from_paths([("a", "zib"), ("b", "zob"), ("b", "zub")])


@pytest.fixture
def content(tmp_path):
    (tmp_path / "model.csv").write_text("true,predicted\nzib,zob\nzub,zub\n")
    return read_result_file(tmp_path / "model.csv")


def test_the_chosen_tree_is_kept_until_it_is_gone(workspace, content, hierviz_command, tmp_path):
    run = save_import(workspace, "model", content, FAR).id
    mine = save_tree(workspace, "mine", NEAR, revision=None)

    def scored(*flags):
        return hierviz_command("score", run, *flags, "--json").json

    def reported(*flags):
        assert hierviz_command("report", run, *flags, "--out", tmp_path / "r.html").status == 0
        words = (tmp_path / "r.html").read_text("utf-8").partition("<script>")[0]
        return re.findall(r"\b0\.\d+", words)

    app = open_app("errors", run=run)
    assert scored("--saved")["severity"] == 0.5
    ran(labelled(app.selectbox, "Tree").set_value("saved:mine"))
    assert scored("--saved")["severity"] == 0.25
    assert scored("--saved", "--tree", "flat")["error_per_level"] == [0.5]
    assert (scored()["severity"], "add --saved" in scored()["notes"][0]) == (0.5, True)
    assert reported() == reported("--tree", "saved:mine") != reported("--tree", f"run:{run}")
    assert labelled(open_app("errors", run=run).selectbox, "Tree").value == "saved:mine"

    delete_tree(workspace, "mine", revision=mine.revision)
    assert scored("--saved")["severity"] == 0.5
    assert "saved:mine, is gone" in scored("--saved")["notes"][0]
    assert any("is gone" in each.value for each in open_app("errors", run=run).caption)


def test_an_import_without_a_tree_gets_the_one_that_the_page_opens_on(
    workspace, content, hierviz_command
):
    run = save_import(workspace, "model", content).id
    save_tree(workspace, "mine", NEAR, revision=None)
    assert labelled(open_app("errors", run=run).selectbox, "Tree").value == "saved:mine"
    assert hierviz_command("score", run, "--saved", "--json").json["severity"] == 0.25


def test_a_saved_promise_is_the_one_that_the_flag_gives(workspace, hierviz_command):
    run = save_import(workspace, "model", PredictionFile(simulated(300)), CHEST).id
    SavedSettings(workspace, run, CHEST, CHEST.classes).save(correctness=0.8)
    flagged = hierviz_command("score", run, "--correctness", 0.8, "--json").json
    assert (
        hierviz_command("score", run, "--saved", "--json").json["back_off"] == flagged["back_off"]
    )
    assert "back_off" not in hierviz_command("score", run, "--json").json
