"""Data and a recipe on which a run takes a fraction of a second."""

from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from hierviz.data.spec import DataSpec
from hierviz.hierarchy.tree import Hierarchy
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import load_recipe
from hierviz.workspace.models.runs import RunSettings

TREE = Hierarchy.from_paths([("low", "0"), ("low", "1"), ("high", "2"), ("high", "3")])
RECIPE = """
[network]
widths = [8, 8]
head_width = 8
dropout = 0.1

[schedule]
epochs = 4
batch_size = 16
learning_rate = 0.03

[augmentation]
flip = "random"
shift = 0.125
"""


def write_images(folder: Path, seed=0) -> Path:
    """Noise whose brightness is its class."""
    generator = np.random.default_rng(seed)
    arrays = {}
    for split, count in (("train", 120), ("test", 40)):
        labels = np.arange(count) % 4
        noise = generator.integers(0, 60, (count, 8, 8))
        arrays[f"x_{split}"] = (noise + 60 * labels[:, None, None]).astype(np.uint8)
        arrays[f"y_{split}"] = labels
    np.savez(folder / "tiny.npz", **arrays)
    return folder / "tiny.npz"


def write_photos(folder: Path, each=20, seed=0) -> Path:
    """A folder for each class, of noisy images in the class's colour."""
    generator = np.random.default_rng(seed)
    for name, colour in enumerate([(180, 0, 0), (180, 180, 0), (0, 0, 180), (0, 180, 180)]):
        (folder / str(name)).mkdir(parents=True)
        for number in range(each):
            pixels = (generator.integers(0, 60, (36, 48, 3)) + colour).astype(np.uint8)
            Image.fromarray(pixels).save(folder / str(name) / f"{number}.png")
    return folder


def write_table(folder: Path) -> Path:
    generator = np.random.default_rng(0)
    labels = np.arange(160) % 4
    columns = {
        "id": [f"case-{row}" for row in range(160)],
        "size": (labels + generator.normal(0, 0.25, 160)).round(3),
        "colour": generator.choice(["red", "green"], 160),
        "target": labels,
    }
    pd.DataFrame(columns).to_csv(folder / "tiny.csv", index=False)
    return folder / "tiny.csv"


def write_recipe(folder: Path) -> Path:
    (folder / "tiny.toml").write_text(RECIPE, encoding="utf-8")
    return folder / "tiny.toml"


def train_arguments(folder: Path) -> list[str]:
    """For `hierviz`, to train on the tiny images."""
    TREE.write(folder / "tree.csv")
    data, tree, recipe = write_images(folder), folder / "tree.csv", write_recipe(folder)
    return ["train", "--data", str(data), "--tree", str(tree), "--model", str(recipe)]


def tiny_settings(folder: Path, method="nscl", **options) -> RunSettings:
    return RunSettings(
        data=DataSpec(source=str(write_images(folder))),
        recipe=load_recipe(write_recipe(folder)),
        options=TrainingOptions(method, **options),
    )


def queued_run(workspace, folder: Path, method="nscl", **options):
    settings = tiny_settings(folder, method, **options)
    return create_run(workspace, settings, tree=TREE, tree_name="tiny")


def tiny_run(workspace, folder: Path, method="nscl", **options):
    run = execute_run(workspace, queued_run(workspace, folder, method, **options))
    assert run.status == "done", run.error
    return run


def stopped_run(workspace, folder: Path, after_steps=12):
    steps = []
    run = execute_run(
        workspace,
        queued_run(workspace, folder),
        progress=lambda done, total: steps.append(done),
        should_stop=lambda: len(steps) >= after_steps,
    )
    assert run.status == "stopped", run.error
    return run


def assert_same_result(run, other):
    for split in ("validation", "test"):
        np.testing.assert_array_equal(
            run.predictions(split).probabilities, other.predictions(split).probabilities
        )
    assert [epoch.loss for epoch in run.history] == [epoch.loss for epoch in other.history]
