"""Every benchmark runs to its end at a toy size. No time is asserted, and nothing is downloaded."""

import json
import sys
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

from hierviz.networks.backbones.catalog import DEFAULT_BACKBONE
from tests.support.benchmark_inputs import write_inputs

BENCHMARKS = Path(__file__).resolve().parents[1] / "benchmarks"
SHARED_MODULES = {"harness", "training_baseline"}
CIFAR = "--data cifar100.npz --tree hierarchies/cifar100_5level.csv"

TINY_TRANSFORMER = {"hidden_size": 8, "num_attention_heads": 2, "num_hidden_layers": 3}


@dataclass
class Toy:
    arguments: str
    constants: dict[str, object] = field(default_factory=dict)
    """Smaller values for the script's own."""
    writes: str | None = None
    """The file that it makes, if it prints no JSON."""


TOYS = {
    "batches": Toy("chest --splits 2 --changed-splits 1"),
    "cifar100_part": Toy("cifar100.npz part.npz --train 2 --validation 1", writes="part.npz"),
    "extreme_inputs": Toy("peer study_folds"),
    "false_slices": Toy("--studies 1"),
    "feature_speed": Toy(f"--images 4 --few 1 --small-backbone {DEFAULT_BACKBONE}"),
    "frozen_cache": Toy("--data cifar100.npz --widths 4 4 --samples 100 --epochs 2"),
    "gpu_speed": Toy(
        "--images 40 --maps 1 --workers 0",
        {"SIDE": 32, "EPOCHS": 1, "SHAPES": {"Dinov2": TINY_TRANSFORMER}},
    ),
    "hidden_classes": Toy("--data cifar100.npz --draws 1 --tuning-draws 1 --trials 2 --sweeps 0"),
    "image_memory": Toy("--images 30 --budget 0.1", {"SIDE": 28, "FEWEST_IMAGES": 30}),
    "intervals": Toy("--studies 3"),
    "label_errors": Toy(
        "--data cifar10.npz --draws 1", {"PHOTOS": 100, "WRONG": 5, "INVERSE_PENALTIES": [1]}
    ),
    "names": Toy(f"{CIFAR} --backbone dual --sizes 0 2 --seeds 1", writes="names.csv"),
    "out_of_scope": Toy("texts --backbone texts/model --tree flat"),
    "promise": Toy(". --splits 1 --calibration-cases 150"),
    "score_speed": Toy(
        "--samples 200 --classes 40 --review-cases 200 --repeats 1", {"IMAGENET_21K_CLASSES": 50}
    ),
    "slice_speed": Toy("--cases 60 --classes 2"),
    "soak": Toy("--runs 1"),
    "table_scale": Toy("--rows 100 --wide-rows 50 --wide-classes 5 --repeats 1"),
    "time_to_accuracy": Toy(
        "--data cifar100.npz --recipe tiny.toml --samples 150"
        " --baseline --baseline-blocks 1 --baseline-target 0",
        {"best_workers": lambda *_: 0},
    ),
    "train_speed": Toy(
        "--data cifar100.npz --widths 4 --batch 16 --steps 2 --rounds 1", {"CPU_MATRIX_SIDE": 64}
    ),
    "tree_agreement": Toy("--vectors words.vec"),
    "unfamiliar": Toy(f"{CIFAR} --each 4 --draws 1"),
}
BROWSER_TOYS = {
    "click_while_training": Toy("--epochs 3 --idle-clicks 2 --pause 0.2"),
    "finding_speed": Toy("chest --resamples 2", {"REPEATS": 1, "MOVES": 1}),
    "first_map": Toy("--rounds 1", {"UP_SECONDS": 0}),
    "first_page": Toy("--rounds 1"),
    "matrix_click": Toy("--classes 20 --cases 400 --clicks 1"),
    "photos_to_review": Toy("photos", {"EDITS": 2}),
    "saliency_speed": Toy("--images 20 --side 32 --frame 32 --repeats 1 --clicks 1"),
    "scarce": Toy(
        f"{CIFAR} --vectors words.vec --seeds 1 --figure scarce.svg",
        {"EPOCHS": {1: 1}, "CANDIDATES": [("soft", "one-layer", "soft_strength", 10)]},
        writes="scarce.svg",
    ),
    "tree_edit": Toy("--classes 50 --cases 500 --repeats 1"),
    "nearest_speed": Toy("--training 20 --saved 5 --turns 1"),
    "viewer_speed": Toy("--cases 5 --turns 1", {"SHAPE": (60, 50)}),
}


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("toys"))


@pytest.fixture
def run_toy(inputs, monkeypatch, capsys):
    """Run a script in this process, where its libraries are loaded already."""
    monkeypatch.chdir(inputs)
    monkeypatch.syspath_prepend(BENCHMARKS)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(inputs / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(inputs / "hub"))
    monkeypatch.setattr("torch.backends.cudnn.benchmark", False)  # The baselines switch it on.
    cleanlab = SimpleNamespace(get_label_quality_scores=_self_confidence)
    monkeypatch.setitem(sys.modules, "cleanlab.rank", cleanlab)

    def run(name, toy):
        script = import_module(name)
        for constant, value in toy.constants.items():
            monkeypatch.setattr(script, constant, value)
        flags = [] if toy.writes else ["--json"]
        monkeypatch.setattr(sys, "argv", [name, *toy.arguments.split(), *flags])
        script.main()
        if toy.writes:
            assert Path(toy.writes).stat().st_size
            return
        printed = capsys.readouterr().out.splitlines()[-1]
        assert json.loads(printed)
        assert not json.loads(printed).get("errors")
        assert not any(word in printed for word in ('"failed"', '"refused":'))

    return run


def _self_confidence(labels, probabilities, **_):
    """Stands in for cleanlab, which the tests do not install."""
    return probabilities[np.arange(len(labels)), labels]


def test_every_benchmark_has_a_toy_size():
    scripts = {path.stem for path in BENCHMARKS.glob("*.py")}
    assert scripts == {*TOYS, *BROWSER_TOYS, *SHARED_MODULES}


@pytest.mark.parametrize("name", TOYS)
def test_it_runs(name, run_toy):
    run_toy(name, TOYS[name])


@pytest.mark.parametrize("name", BROWSER_TOYS)
def test_it_runs_in_a_browser(name, run_toy):
    run_toy(name, BROWSER_TOYS[name])
