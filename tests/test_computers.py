"""Stand-ins for a Mac, an old NVIDIA card and a Windows console. None of them is the real thing."""

import os
import subprocess
import sys

import pytest
import torch
from torch._prims_common import suggest_memory_format
from torch.utils._python_dispatch import TorchDispatchMode

from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.networks import devices
from hierviz.networks.inference import predict
from hierviz.training.history import Watcher
from hierviz.training.loop import train
from hierviz.workspace.models.runs import list_runs
from tests.support.runs import train_arguments
from tests.support.toys import IMAGES, changed, plan_for, toy_data

PASCAL, AMPERE = ("GeForce GTX 1080", (6, 1)), ("GeForce RTX 3090", (8, 6))


class Layouts(TorchDispatchMode):
    """Notes the operations on images, and which of them were given any channels-last."""

    def __init__(self):
        super().__init__()
        self.seen, self.channels_last = set(), set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        name = operation.overloadpacket.__name__
        if any(kind in name for kind in ("convolution", "batch_norm", "pool")):
            self.seen.add(name)
            layouts = [suggest_memory_format(arg) for arg in args if torch.is_tensor(arg)]
            self.channels_last |= {name} if torch.channels_last in layouts else set()
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize(("channels", "method"), [(3, "e2e"), (1, "e2e"), (3, "scl")])
def test_on_a_mac_nothing_is_channels_last_and_the_loss_is_the_same(monkeypatch, channels, method):
    assert devices.filter_layout(torch.device("mps")) == torch.contiguous_format
    data = toy_data((12, 10, channels), count=80)
    recipe = changed(IMAGES, network={"head_grid": 1}, schedule={"muon_rate": 0.01})
    plan = plan_for(data, method, recipe, epochs=4)
    assert any(stage.cached for stage in plan.stages) == (method == "scl")

    def trained():
        history = []
        with Layouts() as layouts:
            predict(
                train(plan, data, Watcher(on_epoch=history.append)), data.inputs, data.train_rows
            )
        return layouts, [record.loss for record in history]

    usual, expected = trained()
    monkeypatch.setattr(devices, "_CHANNELS_FIRST_DEVICES", ("cpu",))
    safe, losses = trained()
    assert {"native_batch_norm_backward", "avg_pool2d_backward"} <= usual.channels_last & safe.seen
    assert safe.channels_last == set()
    assert losses == pytest.approx(expected, rel=0.01)


@pytest.fixture
def fit_cards(monkeypatch):
    def fit(*cards, cuda="13.0", built=("sm_75", "sm_90a", "sm_120", "compute_120")):
        named = {f"cuda:{index}": card for index, card in enumerate(cards)}
        monkeypatch.setattr(devices, "_cards", lambda: list(named))
        monkeypatch.setattr(torch.version, "cuda", cuda)
        monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: list(built))
        monkeypatch.setattr(torch.cuda, "get_device_name", lambda card: named[card][0])
        monkeypatch.setattr(torch.cuda, "get_device_capability", lambda card: named[card][1])

    return fit


@pytest.mark.parametrize(
    ("cards", "build", "chosen"),
    [
        ([PASCAL], {}, "cpu"),
        ([AMPERE, PASCAL], {}, "cuda"),
        ([PASCAL, AMPERE], {}, "cuda:1"),
        ([PASCAL], {"cuda": "12.6", "built": ["sm_50", "sm_60", "sm_90"]}, "cuda"),
        ([("Radeon", (9, 0))], {"cuda": None, "built": ["gfx90a", "gfx1100"]}, "cuda"),
    ],
)
def test_only_a_card_that_torch_has_code_for_is_chosen(fit_cards, cards, build, chosen):
    fit_cards(*cards, **build)
    assert devices.choose_device(None) == chosen


def test_an_old_card_is_named_when_it_is_passed_over_or_asked_for(
    fit_cards, hierviz_command, workspace, tmp_path
):
    fit_cards(PASCAL)
    with pytest.raises(InputError, match=r"GTX 1080 is too old .* 7\.5 or more.*one of: cpu"):
        devices.choose_device("cuda")
    trained = hierviz_command(*train_arguments(tmp_path), "--epochs", 1)
    [run] = list_runs(workspace)
    assert (run.status, run.state.device) == ("done", "cpu")
    assert "uses the CPU. GeForce GTX 1080 is too old" in trained.stderr


def test_redirected_output_is_utf8_whatever_the_code_page(tmp_path):
    Hierarchy.from_paths([("β", "β1"), ("β", "β2"), ("x", "x1")]).write(tmp_path / "tree.csv")
    (tmp_path / "rows.csv").write_text("true,predicted\nβ1,β2\nx1,x1\n", encoding="utf-8")

    def redirected(*arguments):
        return subprocess.run(
            [sys.executable, "-m", "hierviz", *map(str, arguments)],
            env=os.environ | {"PYTHONIOENCODING": "cp1252"},
            capture_output=True,
        )

    scored = redirected("score", tmp_path / "rows.csv", "--tree", tmp_path / "tree.csv")
    assert (scored.returncode, "β1".encode() in scored.stdout) == (0, True)
    refused = redirected("score", "β.csv")
    assert (refused.returncode, "β.csv".encode() in refused.stderr) == (2, True)
