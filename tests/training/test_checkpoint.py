from dataclasses import replace

import pytest
import torch

from hierviz.errors import InputError
from hierviz.networks.storage import read_tensors
from hierviz.training import loop
from hierviz.training.history import Stopped, Watcher
from hierviz.training.loop import train
from tests.support.toys import IMAGES, TABLE, changed, plan_for, toy_data

WITH_DROPOUT = changed(TABLE, network={"kind": "conv1d", "dropout": 0.3})
WITH_SGD = changed(IMAGES, schedule={"optimiser": "sgd"}, augmentation={"flip": "random"})
WITH_ADAM = changed(IMAGES, schedule={"optimiser": "adam"}, network={"whitening": 2})


def assert_identical(first, second):
    torch.testing.assert_close(first.state_dict(), second.state_dict(), rtol=0, atol=0)


def without_times(history):
    return [replace(record, seconds=0) for record in history]


@pytest.mark.parametrize(
    ("shape", "method", "recipe", "options"),
    [
        ((12, 10, 3), "nscl", WITH_ADAM, {"epochs": 1.4}),
        ((12, 10, 1), "scl", IMAGES, {"epochs": (1, 2.2, 2.2), "precision": "bfloat16"}),
        ((12, 10, 3), "conditional", WITH_SGD, {"epochs": 2, "step_per_head": True}),
        ((9,), "bcnn", WITH_DROPOUT, {"epochs": 2}),
    ],
)
def test_a_run_stopped_every_few_steps_ends_identically(shape, method, recipe, options, tmp_path):
    data, unbroken, history, steps = toy_data(shape), [], [], []
    plan = plan_for(data, method, recipe, **options)
    expected, network, stops = train(plan, data, Watcher(on_epoch=unbroken.append)), None, 0
    while network is None:
        steps.clear()
        try:
            network = train(
                plan,
                data,
                Watcher(
                    on_epoch=history.append,
                    on_step=lambda done, total: steps.append(done),
                    should_stop=lambda: len(steps) == 3,
                ),
                checkpoint=tmp_path / "checkpoint",
            )
        except Stopped:
            stops += 1
    assert stops >= 2
    assert_identical(network, expected)
    assert without_times(history) == without_times(unbroken)


@pytest.mark.parametrize(("interval", "saved_step"), [(1e6, 5), (0, 8)])
def test_a_crash_loses_no_more_than_an_epoch_or_the_interval(
    interval, saved_step, tmp_path, monkeypatch
):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", interval)
    data, path = toy_data(), tmp_path / "checkpoint"
    plan = plan_for(data, "e2e", epochs=2)

    def crash(done, total):
        if done >= 0.8 * total:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        train(plan, data, Watcher(on_step=crash), checkpoint=path)
    assert read_tensors(path)[1]["position"]["step"] == saved_step
    assert_identical(train(plan, data, checkpoint=path), train(plan, data))


def test_torchs_global_generator_is_neither_read_nor_advanced():
    data = toy_data((9,))
    plan = plan_for(data, "nscl", WITH_DROPOUT, epochs=1)
    state = torch.get_rng_state()
    alone = train(plan, data)
    assert torch.equal(state, torch.get_rng_state())
    assert_identical(train(plan, data, Watcher(on_step=lambda *_: torch.rand(3))), alone)
    other_seed = train(plan_for(data, "nscl", WITH_DROPOUT, epochs=1, seed=1), data)
    assert not torch.equal(alone.heads[-1].output.weight, other_seed.heads[-1].output.weight)


def test_a_foreign_or_damaged_checkpoint_is_refused(tmp_path):
    data, path = toy_data((9,)), tmp_path / "checkpoint"
    train(plan_for(data, epochs=1), data, checkpoint=path)
    with pytest.raises(InputError, match="other settings"):
        train(plan_for(data, epochs=2), data, checkpoint=path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged"):
        train(plan_for(data, epochs=1), data, checkpoint=path)
