import errno
import gc
import os
from pathlib import Path

import numpy as np
import pytest
import torch

from hierviz.data.load import load_dataset
from hierviz.data.shift import ShiftSpec
from hierviz.errors import InputError
from hierviz.networks.inference import predict
from hierviz.networks.network import Network
from hierviz.networks.storage import load_network
from hierviz.runs.data import relink_data, run_dataset
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.workspace.models.runs import list_runs, open_run
from tests.support.runs import (
    TREE,
    assert_same_result,
    queued_run,
    stopped_run,
    tiny_run,
    tiny_settings,
    write_images,
)


def test_a_finished_run_keeps_everything(workspace, tmp_path):
    run = open_run(workspace, tiny_run(workspace, tmp_path, seed=3).id)
    dataset = run_dataset(workspace, run)
    assert (run.status, run.tree, run.tree_name) == ("done", TREE, "tiny")
    assert run.settings == tiny_settings(tmp_path, seed=3)
    assert (run.vectors.source, run.vectors.names) == ("tree", TREE.classes)
    assert run.state.versions["torch"].split("+")[0] == torch.__version__.split("+")[0]
    assert run.state.threads == int(os.environ["OMP_NUM_THREADS"])
    assert run.record.data.fingerprint == dataset.fingerprint
    assert {(epoch.stage, epoch.level) for epoch in run.history} == {(0, 0), (1, 1)}
    assert not run.checkpoint_path.exists()
    for split in ("validation", "test"):
        stored = run.predictions(split)
        again = predict(load_network(run.weights_path), dataset.inputs, dataset.split.parts[split])
        assert stored.ids.tolist() == run.split_ids(split).tolist()
        np.testing.assert_allclose(stored.probabilities, again.probabilities, atol=1e-5)
        np.testing.assert_allclose(stored.features, again.features, rtol=1e-2, atol=1e-3)
    assert np.mean(stored.true == stored.predicted) > 0.7


def test_the_seed_changes_the_training_but_not_the_split(workspace, tmp_path):
    first, other = tiny_run(workspace, tmp_path), tiny_run(workspace, tmp_path, seed=1)
    torch.manual_seed(99)
    assert_same_result(first, tiny_run(workspace, tmp_path))
    assert first.history[0].loss != other.history[0].loss
    assert first.split_ids("validation").tolist() == other.split_ids("validation").tolist()


@pytest.mark.parametrize("steps", [0, 3, 16])
def test_a_stopped_run_resumes_to_the_same_result(workspace, tmp_path, steps):
    stopped = stopped_run(workspace, tmp_path, steps)
    assert open_run(workspace, stopped.id).status == "stopped"
    with pytest.raises(InputError, match=f"hierviz resume {stopped.id}"):
        stopped.predictions()
    assert_same_result(execute_run(workspace, stopped), tiny_run(workspace, tmp_path))


def test_a_resumed_run_keeps_its_thread_count(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    stopped, seen, before = stopped_run(workspace, tmp_path), set(), torch.get_num_threads()
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    execute_run(workspace, stopped, progress=lambda *_: seen.add(torch.get_num_threads()))
    assert (seen, torch.get_num_threads()) == ({1}, before)


def test_an_abrupt_interrupt_leaves_a_stopped_run(workspace, tmp_path):
    def interrupt(record):
        if record.stage == 1 and record.epoch == 2:
            raise KeyboardInterrupt

    run = queued_run(workspace, tmp_path)
    with pytest.raises(KeyboardInterrupt):
        execute_run(workspace, run, on_epoch=interrupt)
    assert open_run(workspace, run.id).status == "stopped"
    assert_same_result(execute_run(workspace, run), tiny_run(workspace, tmp_path))


@pytest.mark.parametrize("writes_left", [0, 3, 6])
def test_a_full_disk_ends_the_run_and_loses_nothing(workspace, tmp_path, monkeypatch, writes_left):
    writes = iter(range(writes_left))

    def fill_up(descriptor):
        if next(writes, None) is None:
            raise OSError(errno.ENOSPC, "No space left on device")

    run = queued_run(workspace, tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fill_up)
        assert "No space left" in execute_run(workspace, run).error
        assert [one.status for one in list_runs(workspace)] == ["stopped"]
    assert_same_result(execute_run(workspace, run), tiny_run(workspace, tmp_path))
    assert not list(run.folder.glob(".*"))


def test_a_run_that_failed_while_saving_needs_no_more_training(workspace, tmp_path, monkeypatch):
    def refuse(network, path):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("hierviz.networks.storage.save_network", refuse)
        failed = execute_run(workspace, queued_run(workspace, tmp_path))
    assert open_run(workspace, failed.id).status == "failed"
    epochs = []
    resumed = execute_run(workspace, failed, on_epoch=epochs.append)
    assert (resumed.status, resumed.error, epochs) == ("done", None, [])
    assert_same_result(resumed, tiny_run(workspace, tmp_path))


def test_a_diverging_run_fails_with_advice(workspace, tmp_path):
    run = queued_run(workspace, tmp_path, "e2e", learning_rate=1e30)
    execute_run(workspace, run)
    failed = open_run(workspace, run.id)
    assert failed.status == "failed"
    assert "learning rate" in failed.error


def test_a_run_is_not_resumed_on_changed_data(workspace, tmp_path):
    done, stopped = tiny_run(workspace, tmp_path), stopped_run(workspace, tmp_path)
    write_images(tmp_path, seed=1)
    assert "is not what run" in execute_run(workspace, stopped).error
    with pytest.raises(InputError, match="is not what run"):
        run_dataset(workspace, done)
    assert len(open_run(workspace, done.id).predictions()) == 40


def test_moved_data_can_be_found_again(workspace, tmp_path):
    done, stopped = tiny_run(workspace, tmp_path), stopped_run(workspace, tmp_path)
    moved = Path(stopped.settings.data.source).rename(tmp_path / "moved.npz")
    assert "If it has moved" in execute_run(workspace, stopped).error
    with pytest.raises(InputError, match="is not what run"):
        relink_data(workspace, stopped, str(write_images(tmp_path, seed=1)))
    assert_same_result(execute_run(workspace, relink_data(workspace, stopped, str(moved))), done)


def test_a_shifted_run_learns_groups_from_the_seen_classes(workspace, tmp_path):
    shift = ShiftSpec(paths=TREE.paths, unseen=("1", "3"))
    settings = tiny_settings(tmp_path, "e2e").model_copy(update={"shift": shift})
    dataset = load_dataset(settings.data, cache=workspace.cache)
    run = execute_run(workspace, create_run(workspace, settings, dataset=dataset), dataset=dataset)
    assert run.tree.classes == ("low", "high")
    assert set(dataset.labels[np.isin(dataset.ids, run.split_ids("train"))]) == {0, 2}
    assert set(run.predictions("validation").columns["exposure"]) == {"seen"}
    assert set(run.predictions("test").columns["exposure"]) == {"seen", "unseen"}


def test_wrong_settings_leave_no_run_behind(workspace, tmp_path):
    with pytest.raises(InputError, match="stage"):
        queued_run(workspace, tmp_path, epochs=(1.0, 1.0, 1.0))
    assert not list(workspace.folder("runs").iterdir())


def test_finished_runs_keep_no_network_in_memory(workspace, tmp_path):
    def networks():
        gc.collect()
        return sum(type(thing) is Network for thing in gc.get_objects())

    before = networks()
    runs = [tiny_run(workspace, tmp_path, budget=0.5) for _ in range(3)]
    assert (len(runs), networks()) == (3, before)
