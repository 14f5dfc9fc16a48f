"""Small runs on invented radiographs whose findings are bright boxes at known places."""

import json

from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.hierarchy.embeddings.vectors import vectors_from_tree
from hierviz.hierarchy.tree import Hierarchy
from hierviz.networks.architecture import Architecture
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.training.options import TrainingOptions
from hierviz.training.settings import Recipe, Schedule
from hierviz.workspace.models.runs import RunSettings
from tests.support.chexpert_folder import BOXES, HEIGHT, WIDTH

RECIPE = Recipe(
    network=Architecture(widths=(8, 16, 16), head_width=16, head_grid=4, unpooled=(3,)),
    schedule=Schedule(epochs=25, batch_size=24, learning_rate=0.01),
)
FULL_SIZE = 3
"""The annotations' frame is this many times the images', as with CheXpert's small release."""


def write_contours(path, radiographs):
    """CheXlocalize's contour file for these radiographs."""
    entries = {}
    for radiograph in radiographs:
        if radiograph.finding in BOXES:
            left, top, right, bottom = (FULL_SIZE * edge for edge in BOXES[radiograph.finding])
            corners = [[left, top], [right - 1, top], [right - 1, bottom - 1], [left, bottom - 1]]
            size = [FULL_SIZE * HEIGHT, FULL_SIZE * WIDTH]
            entries[radiograph.id] = {"img_size": size, radiograph.finding: [corners]}
    path.write_text(json.dumps(entries), encoding="utf-8")
    return path


def train(workspace, source, method="nscl", recipe=RECIPE, budget=None, **spec):
    options = TrainingOptions(method, budget=budget, device="cpu", precision="float32")
    data = DataSpec(source=str(source), **spec)
    settings = RunSettings(data=data, recipe=recipe, options=options, threads=1)
    dataset = load_dataset(data, cache=workspace.cache)
    tree = dataset.tree or Hierarchy.flat(dataset.class_names)
    run = create_run(workspace, settings, tree=tree, vectors=vectors_from_tree(tree))
    run = execute_run(workspace, run)
    assert run.status == "done", run.error
    return run
