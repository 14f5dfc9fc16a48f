"""What was stored with a recipe that is no longer shipped still opens, predicts and resumes."""

from dataclasses import replace

import numpy as np
import pytest

import hierviz
from hierviz.data.spec import DataSpec
from hierviz.files.checksums import sealed_json
from hierviz.networks.architecture import Architecture
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import load_recipe
from hierviz.workspace.models.runs import RunSettings
from hierviz.workspace.models.studies import StudyRecord, Trial, record_trial_run, save_study
from tests.support.driving import labelled, open_app, ran
from tests.support.runs import TREE, write_images

PRETRAINED = Architecture("resnet18", pretrained="timm/resnet18.a1_in1k", normalisation="imagenet")


def queued(workspace, folder, name, **more):
    recipe = replace(load_recipe("fast-narrow"), name=name)
    if name == "resnet18-pretrained":
        recipe = replace(load_recipe("resnet18"), name=name, network=PRETRAINED)
    settings = RunSettings(
        data=DataSpec(source=str(write_images(folder))),
        recipe=recipe,
        options=TrainingOptions("e2e", epochs=1, batch_size=40),
        **more,
    )
    return create_run(workspace, settings, tree=TREE)


@pytest.mark.parametrize("name", ["tuned", "resnet18-pretrained"])
def test_a_stored_run_resumes_and_predicts_alike(workspace, tmp_path, monkeypatch, name):
    steps = []
    with monkeypatch.context() as patch:
        patch.setattr(Architecture, "check_can_start", lambda _: None)
        stopped = execute_run(
            workspace,
            queued(workspace, tmp_path, name),
            progress=lambda done, total: steps.append(done),
            should_stop=lambda: bool(steps),
        )
    assert stopped.status == "stopped", stopped.error
    run = execute_run(workspace, stopped)
    assert run.status == "done", run.error
    answers = hierviz.load(run.id).predict(np.load(tmp_path / "tiny.npz")["x_test"])
    stored = run.predictions()
    assert answers["answer"].tolist() == [stored.class_names[at] for at in stored.predicted]


def test_a_run_that_never_began_does_not_begin_from_random_weights(workspace, tmp_path):
    run = execute_run(workspace, queued(workspace, tmp_path, "resnet18-pretrained"))
    assert run.status == "failed"
    assert "--backbone" in run.error


def test_a_stored_study_opens(workspace, tmp_path):
    run = execute_run(workspace, queued(workspace, tmp_path, "tuned", study="old"))
    trial = Trial(key="0" * 32, variant="e2e", seed=0)
    spec = {"name": "old", "data": run.settings.data.source, "model": "tuned", "methods": ["e2e"]}
    study = StudyRecord(name="old", spec=spec, tree=TREE.paths, tree_name="tiny", trials=(trial,))
    save_study(workspace, study)
    record_trial_run(workspace, trial, run.id)
    app = open_app("compare", study="old")
    assert not app.error
    assert app.dataframe


def test_a_recipe_that_a_browser_last_chose_gives_way_to_the_default(workspace):
    app = open_app("train", custom="1")
    default = labelled(app.selectbox, "Recipe").value
    ran(labelled(app.selectbox, "Recipe").set_value("small"))
    [typed] = (workspace.root / "typed").iterdir()
    typed.write_bytes(sealed_json({"recipe_images": "tuned"}))
    app = open_app("train", custom="1")
    assert not app.error
    assert labelled(app.selectbox, "Recipe").value == default
