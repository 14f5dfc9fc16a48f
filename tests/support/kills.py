"""Kill training at random moments, resume it, and compare with a run that was left alone."""

import os
import random
import subprocess
import sys
import time
from collections.abc import Callable

import numpy as np

from hierviz.data.load import load_dataset
from hierviz.data.spec import SAMPLE, DataSpec
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import load_recipe
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import Run, RunSettings, open_run

METHODS = ("nscl", "scl", "conditional", "e2e")
# With dropout, augmentation and two optimisers, so that every kind of state has to come back.
RECIPE = """
network = { widths = [8, 16], head_width = 16, dropout = 0.1 }
schedule = { epochs = 16, batch_size = 32, optimiser = "muon" }
augmentation = { flip = "random", shift = 0.125 }
"""
PATIENCE_SECONDS = 300


def small_settings(workspace: Workspace, method: str) -> RunSettings:
    """A few hundred of the sample's images: epochs are short, so kills often land in a write."""
    data, recipe = workspace.root / "few.npz", workspace.root / "few.toml"
    if not data.exists():
        sample = load_dataset(DataSpec(source=SAMPLE), cache=workspace.cache)
        train, test = sample.split.train[::40], sample.split.test[::20]
        np.savez(
            data,
            x_train=sample.inputs[train, ::2, ::2],
            y_train=sample.labels[train],
            x_test=sample.inputs[test, ::2, ::2],
            y_test=sample.labels[test],
            class_names=np.array(sample.class_names),
        )
        recipe.write_text(RECIPE, encoding="utf-8")
    return RunSettings(
        data=DataSpec(source=str(data)),
        recipe=load_recipe(recipe),
        options=TrainingOptions(method, device="cpu"),
        threads=1,
    )


def unstarted_run(workspace: Workspace, settings: RunSettings) -> Run:
    return execute_run(workspace, create_run(workspace, settings), should_stop=lambda: True)


def resume_in_command(run: Run, until: Callable[[Run], bool]) -> subprocess.Popen[bytes]:
    """Start `hierviz resume`, and return once the run is as `until` wants it, or has ended."""
    process = subprocess.Popen(
        [sys.executable, "-m", "hierviz", "resume", run.id],
        env={**os.environ, "HIERVIZ_HOME": str(run.workspace.root)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    deadline = time.monotonic() + PATIENCE_SECONDS
    while process.poll() is None and not until(open_run(run.workspace, run.id)):
        if time.monotonic() > deadline:
            process.kill()
            raise TimeoutError(f"Run {run.id} made no progress.")
        time.sleep(0.02)
    return process


def kill_once(run: Run, chance: random.Random, most_seconds: float) -> Run:
    """Kill it a random time after its next epoch or, now and then, while it is starting."""
    epochs = len(run.history) + (chance.random() < 0.85)
    process = resume_in_command(run, lambda now: now.is_active and len(now.history) >= epochs)
    time.sleep(chance.uniform(0, most_seconds))
    process.kill()
    process.wait()
    after = open_run(run.workspace, run.id)
    if after.status not in ("stopped", "done") or len(after.history) < len(run.history):
        raise AssertionError(f"After a kill, {run.id} is {after.status}: {after.error}")
    return after


def check_same(run: Run, unbroken: Run) -> None:
    np.testing.assert_equal(run.status, "done", err_msg=str(run.error))
    np.testing.assert_equal(run.weights_path.read_bytes(), unbroken.weights_path.read_bytes())
    np.testing.assert_array_equal(
        run.predictions().probabilities, unbroken.predictions().probabilities
    )
    np.testing.assert_equal(*([epoch.loss for epoch in one.history] for one in (run, unbroken)))


def kill_and_resume(workspace: Workspace, kills: int, seed: int = 0) -> dict[str, int]:
    """Raises AssertionError at the first thing lost. A kill counts only if it cut a run short."""
    chance = random.Random(seed)
    killed = runs = 0
    while killed < kills:
        settings = small_settings(workspace, METHODS[runs % len(METHODS)])
        unbroken = execute_run(workspace, create_run(workspace, settings))
        run = unstarted_run(workspace, settings)
        while killed < kills and run.status != "done":
            run = kill_once(run, chance, unbroken.seconds / 3)
            killed += run.status == "stopped"
        check_same(execute_run(workspace, run), unbroken)
        runs += 1
    return {"kills": killed, "identical_runs": runs}
