import re
import tomllib
from dataclasses import replace

import pytest
from playwright.sync_api import expect

from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.tree import Hierarchy
from hierviz.runs.studies.local import run_here
from hierviz.runs.studies.planning import plan_study
from hierviz.runs.studies.spec import study_from
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import list_runs
from hierviz.workspace.models.studies import save_study
from hierviz.workspace.trees import save_tree
from tests.support.actions import choose, type_in


@pytest.fixture
def workspace(server):
    return Workspace.open(server.home)


def test_a_shift_study_is_set_up_stopped_resumed_and_read(server, workspace, open_page, screenshot):
    page = open_page(f"{server.url}/compare?view=new", height=1500)
    choose(page, "Start from", "Subpopulation shift")
    expect(page.get_by_text("Hidden from training and validation")).to_be_visible()
    type_in(page, "Compute, in flat epochs", "0.1")
    type_in(page, "Seeds", "2")
    toml = page.get_by_test_id("stCode")
    expect(toml).to_contain_text(re.compile(r"seeds = \[\s*0,\s*1,\s*\].*budget = 0.1", re.DOTALL))
    expect(page.get_by_text(re.compile(r"6 runs: roughly \d+"))).to_be_visible()
    screenshot(page, "compare-setup")
    last = plan_study(workspace, study_from(tomllib.loads(toml.text_content()))).trials[-1].trial
    # Holding one trial keeps the study from ending before it is stopped.
    with workspace.lock(f"trial {last.key}"):
        page.get_by_role("button", name="Start the study").click()
        # While a page is slow, Streamlit's header has a Stop too.
        page.get_by_test_id("stMain").get_by_role("button", name="Stop").click()
        expect(page.get_by_role("button", name="Resume")).to_be_visible()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("6 of 6 runs done.", exact=True)).to_be_visible()
    assert sum(run.settings.study == "shift on fashion" for run in list_runs(workspace)) == 6

    expect(page.get_by_text("Validation split; severity on")).to_be_visible()
    page.get_by_text("Show test figures").click()
    expect(page.get_by_role("heading", name="Which unseen subpopulations fail")).to_be_visible()
    screenshot(page, "compare-results")
    with page.expect_download() as download:
        page.get_by_role("button", name="LaTeX").click()
    assert download.value.path().read_text("utf-8").count("unseen & conditional") == 1


def test_a_study_keeps_its_tree_and_a_choice_is_honoured_or_refused(
    server, workspace, open_page, screenshot
):
    tree = builtin_tree("fashion")
    save_tree(workspace, "mine", tree, revision=None)
    axes = {"methods": "hxe", "seeds": [0, 1], "threads": 1, "options": {"budget": 0.02}}
    study = plan_study(
        workspace, study_from({"name": "s", "data": "fashion", "tree": "mine"} | axes)
    )
    save_study(workspace, study.record)
    run_here(workspace, replace(study, trials=study.trials[:1]))
    save_tree(workspace, "mine", tree.shuffled(0), revision=1)
    save_tree(workspace, "pets", Hierarchy.flat(["cat", "dog"]), revision=None)

    page = open_page(f"{server.url}/compare?study=gone&tree=saved:pets")
    expect(page.get_by_text("There is no study 'gone'")).to_be_visible()
    page.get_by_role("button", name="Use s instead").click()
    expect(page.get_by_text("The tree 'mine' was changed or removed")).to_be_visible()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_text("2 of 2 runs done.", exact=True)).to_be_visible()
    runs = [run for run in list_runs(workspace) if run.settings.study == "s"]
    assert [run.tree.same_tree(tree) for run in runs] == [True, True]
    screenshot(page, "compare-kept-tree")

    choose(page, "Study", "No study: single models")
    expect(page.get_by_text("No run on this data has finished yet")).to_be_visible()
    page.reload()
    expect(page.get_by_text("No run on this data has finished yet")).to_be_visible()
    page.get_by_role("tab", name="New study").click()
    expect(page.get_by_text("The chosen tree cannot be used here")).to_be_visible()
    page.get_by_role("button", name="Use the data's own instead").click()
    expect(page.get_by_role("button", name="Start the study")).to_be_visible()
