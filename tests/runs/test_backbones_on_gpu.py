"""Runs on a backbone, trained and explained on CUDA, against the CPU."""

import numpy as np
import pytest
import torch

from hierviz.data.spec import DataSpec
from hierviz.runs.answering.loading import run_predictor
from hierviz.runs.data import run_dataset
from hierviz.runs.explaining.sources import RunMaps
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.saliency.choices import MAP_METHODS, MapChoice
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import load_recipe
from hierviz.workspace.models.runs import RunSettings
from tests.support.backbones import tiny_timm, tiny_vit
from tests.support.runs import TREE, write_photos

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

WAYS = {
    "frozen-backbone": {"method": "prior"},
    "fine-tune": {"method": "nscl", "fine_tune": 2, "budget": 12},
}


@pytest.fixture(params=[(make, way) for make in (tiny_vit, tiny_timm) for way in WAYS])
def run(request, workspace, tmp_path):
    make, recipe = request.param
    settings = RunSettings(
        data=DataSpec(source=str(write_photos(tmp_path / "photos"))),
        recipe=load_recipe(recipe),
        options=TrainingOptions(
            backbone=str(make(tmp_path / "net")), device="cuda", **WAYS[recipe]
        ),
    )
    run = execute_run(workspace, create_run(workspace, settings, tree=TREE))
    assert run.status == "done", run.error
    return run


def test_it_learns_and_the_cpu_gives_its_stored_answers(run):
    stored = run.predictions()
    assert np.mean(stored.true == stored.predicted) > 0.7
    again = run_predictor(run).predict(stored.paths).filter(regex="^p:")
    np.testing.assert_allclose(again, stored.probabilities, atol=1e-3)


def test_every_map_is_the_cpus(run, workspace):
    dataset = run_dataset(workspace, run)
    source = RunMaps(run, lambda: dataset)
    for method in MAP_METHODS:
        on_gpu, on_cpu = (
            np.array(list(source.maps(dataset.split.test[:4], MapChoice(method), device)))
            for device in ("cuda", "cpu")
        )
        assert on_cpu.max() > 0
        assert np.linalg.norm(on_gpu - on_cpu) < 0.01 * np.linalg.norm(on_cpu), method
