import threading
import tomllib

import numpy as np
import pytest

from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.embeddings.vectors import LabelVectors
from hierviz.runs.studies.jobs import queue_study, study_job
from hierviz.runs.studies.planning import plan_study
from hierviz.runs.studies.spec import study_from
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.ui.text import md
from hierviz.workspace.data.listed import save_spec
from hierviz.workspace.models.examples import example_import
from hierviz.workspace.models.runs import delete_run, list_runs, mark_as_example, rename_run
from hierviz.workspace.models.studies import list_studies
from hierviz.workspace.queue import job_queue
from tests.support.collected import trained_and_collected
from tests.support.driving import labelled, open_app, ran
from tests.support.runs import TREE, tiny_run, tiny_settings


def save_table(workspace, folder, header, paths, **spec):
    """Data named `mine`, with twelve rows for each path."""
    noise = np.random.default_rng(0).normal(size=(12, len(paths)))
    rows = [
        f"{number + shift:.3f},{','.join(path)}"
        for shifts in noise
        for number, (path, shift) in enumerate(zip(paths, shifts, strict=True))
    ]
    (folder / "mine.csv").write_text("\n".join([f"size,{header}", *rows]), encoding="utf-8")
    save_spec(workspace, "mine", DataSpec(source=str(folder / "mine.csv"), target="label", **spec))


def planned(workspace, app):
    return plan_study(workspace, study_from(tomllib.loads(app.code[0].value)))


def test_single_runs_are_grouped_by_all_but_their_seed(workspace, tmp_path):
    example = mark_as_example(tiny_run(workspace, tmp_path, "e2e", budget=1))
    for seed in (0, 1):
        tiny_run(workspace, tmp_path, "e2e", seed=seed)
    settings = tiny_settings(tmp_path, "he2e")
    for source in ("glove", "minilm"):
        vectors = LabelVectors(TREE.classes, np.eye(4, dtype=np.float32), source)
        last = execute_run(workspace, create_run(workspace, settings, tree=TREE, vectors=vectors))
    save_spec(workspace, "tiny", settings.data)
    app = open_app("compare", data="tiny")
    assert app.table[0].value[["Method", "Runs"]].to_numpy().tolist() == [
        ["e2e", "2"], [md(example.label), "1"], ["he2e", "1"], [md(last.label), "1"],
    ]  # fmt: skip
    assert "compute is unequal" in app.warning[0].value
    assert "lowest severity" in app.subheader[0].value
    rename_run(last, "Mine")
    assert ran(app).table[0].value["Method"].tolist()[-1] == "Mine"


def test_a_study_is_scored_on_the_built_in_tree_that_was_chosen(workspace, tmp_path):
    paths = [("a", "cat"), ("a", "ship"), ("b", "dog"), ("b", "truck")]
    save_table(workspace, tmp_path, "kind,label", paths, hierarchy_columns=("kind",))
    app = open_app("compare", view="new", data="mine", tree="pruned:builtin:cifar10")
    ran(labelled(app.multiselect, "Methods").set_value(["e2e"]))
    assert any(text.value.startswith("**3 runs**: roughly **") for text in app.markdown)
    top = {path[-1]: path[0] for path in planned(workspace, app).record.tree}
    assert top == {"cat": "animals", "dog": "animals", "ship": "vehicles", "truck": "vehicles"}


def test_the_ready_made_grid_asks_whether_the_tree_helps(workspace, tmp_path):
    paths = [("a", "cat"), ("a", "dog"), ("b", "ship"), ("b", "truck")]
    save_table(workspace, tmp_path, "kind,label", paths, hierarchy_columns=("kind",))
    app = open_app("compare", view="new", data="mine")
    ran(labelled(app.selectbox, "Start from").set_value("scarce"))
    ran(labelled(app.text_input, "Training samples").set_value("2, tail"))
    ran(labelled(app.number_input, "Seeds").set_value(1))
    ran(labelled(app.button, "Start the study").click())
    assert study_job(workspace, "scarce on mine").wait(60)

    app = open_app("compare")
    methods = ["linear", *(f"prior, {tree} tree" for tree in ("reference", "random", "flat"))]
    shown = app.table[0].value[["Per class", "Method"]].to_numpy().tolist()
    assert shown == [[count, md(method)] for count in ("2", "tail") for method in methods]
    assert app.subheader[0].value.startswith("With 2 samples a class")


def test_the_cifar100_shift_has_groups_above_its_classes(workspace, tmp_path):
    save_table(workspace, tmp_path, "label", [[name] for name in builtin_tree("cifar100").classes])
    app = open_app("compare", view="new", data="mine")
    ran(labelled(app.selectbox, "Start from").set_value("shift"))
    assert not app.warning
    assert planned(workspace, app).trials[0].tree.group_counts == (2, 6, 20)
    ran(labelled(app.selectbox, "Level that").set_value(1))
    assert "become E2E" in app.warning[0].value


def test_a_study_is_not_replaced_while_under_way_and_resumes_a_deleted_run(workspace, tmp_path):
    save_table(workspace, tmp_path, "label", [["cat"], ["dog"], ["ship"]])
    table = {"name": "s", "data": str(tmp_path / "mine.csv"), "options": {"budget": 1}}
    released = threading.Event()
    job_queue().submit("ahead", lambda _: released.wait(60), owner="test", label="Ahead")
    job = queue_study(workspace, study_from(table | {"methods": "e2e", "seeds": [0, 1]}))
    with pytest.raises(InputError, match="under way"):
        queue_study(workspace, study_from(table | {"methods": "hxe"}))
    released.set()
    assert job.wait(60)
    assert [trial.variant for trial in list_studies(workspace)[0].trials] == ["e2e", "e2e"]

    delete_run(workspace, list_runs(workspace)[0].id)
    app = open_app("compare")
    assert "1 of 2 runs done." in [text.value for text in app.markdown]
    ran(labelled(app.button, "Resume").click())
    assert study_job(workspace, "s").wait(60)
    assert ran(app).table[0].value["Runs"].tolist() == ["2"]

    delete_run(workspace, list_runs(workspace)[0].id)
    with (tmp_path / "mine.csv").open("a", encoding="utf-8") as file:
        file.write("\n0.5,cat")
    ran(labelled(ran(app).button, "Resume").click())
    assert "leaves out 1 finished run" in app.error[0].value


def test_an_imported_model_with_scores_per_finding_brings_its_rival(workspace):
    app = open_app("compare", run=example_import(workspace).id)
    assert "highest mean AUC" in app.subheader[0].value
    assert app.dataframe[0].value["Difference"].str.contains(" to ").tolist() == [False, True]


def test_a_collected_model_opens_on_the_cases_that_were_scored_and_warnings_name_it(
    workspace, hierviz_command, tmp_path
):
    trained, collected = trained_and_collected(workspace, hierviz_command, tmp_path)

    def lines(*runs):
        app = open_app("compare", models=[run.id for run in runs])
        return [line for text in app.caption for line in text.value.splitlines()]

    assert md(f"Test split, {len(collected.predictions())} cases") in " ".join(lines(collected))
    assert md(f"Validation split, {len(trained.validation())} cases") in " ".join(lines(trained))
    [warning] = (line for line in lines(trained, collected) if "trained elsewhere" in line)
    assert warning.startswith(md(f"{collected.label}: "))
    for both in ([trained.id, collected.id], [collected.id, trained.id]):  # On the first's tree.
        assert len(open_app("compare", models=both).table[0].value) == 2
