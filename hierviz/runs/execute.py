"""Trains a stored run to its end, or until it stops or fails, and keeps its state on disk.

torch is imported only where it is needed: a head on cached features needs none.
"""

import logging
import platform
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import cache
from importlib.metadata import version

import numpy as np

import hierviz
from hierviz.data.dataset import Dataset, Indices
from hierviz.errors import InputError
from hierviz.networks.header import save_linear
from hierviz.predictions.classes import HeadPredictions, Predictions
from hierviz.predictions.files.classes import PredictionFile
from hierviz.progress import Progress, no_progress
from hierviz.runs.answering.familiar import fit_images, fit_inputs, save_familiar
from hierviz.runs.backbone import run_originals, unchanged_backbone
from hierviz.runs.data import run_dataset
from hierviz.runs.findings import finding_scores, training_marks
from hierviz.runs.prepare import plan_for
from hierviz.runs.threads import all_cores
from hierviz.training.closed_form import fit_head, head_outputs
from hierviz.training.data import Inputs, Outputs, TrainingData
from hierviz.training.history import EpochRecord, Stopped
from hierviz.training.plans import Plan
from hierviz.training.pretrained import Pretrained
from hierviz.workspace.home import Workspace
from hierviz.workspace.models import claims
from hierviz.workspace.models.predictions import PREDICTION_FILES, save_answers
from hierviz.workspace.models.run_records import RECORD_FILE
from hierviz.workspace.models.runs import Run, open_run, record_backbone, requeue_run, update_state
from hierviz.workspace.queue import JobControl, failure_message

_SECONDS_BETWEEN_REPORTS = 1.0
_FAMILIAR_IMAGES_A_CLASS = 50
_LIBRARIES = ("torch", "numpy", "scikit-learn", "pandas", "pillow")


def execute_run(
    workspace: Workspace,
    run: Run,
    *,
    should_stop: Callable[[], bool] = lambda: False,
    progress: Progress = no_progress,
    on_epoch: Callable[[EpochRecord], None] = lambda record: None,
    on_activity: Callable[[str], None] = lambda activity: None,
    dataset: Dataset | None = None,
    download: bool = False,
) -> Run:
    """Train or resume a run, and return it as done, stopped or failed (with `.error`).

    `dataset` is `run.settings.data` already loaded, before any shift. `download` allows fetching
    its backbone. `progress` starts afresh with each activity, such as computing features.
    """
    run = open_run(workspace, run.id)
    if run.status == "done":
        return run
    if not claims.is_ours(workspace, run.id):
        run = requeue_run(run)
    tracker = _Tracker(run, should_stop, progress, on_epoch, on_activity)
    try:
        _train_and_save(tracker, dataset, download)
        tracker.store(status="done", fraction=1.0, seconds_left=None, activity=None)
        run.checkpoint_path.unlink(missing_ok=True)
    except Stopped:
        tracker.try_to_store(status="stopped", seconds_left=None)
    except Exception as error:
        if not isinstance(error, InputError | OSError):
            logging.getLogger(__name__).exception("Run %s failed", run.id)
        tracker.try_to_store(status="failed", error=failure_message(error), seconds_left=None)
    finally:
        claims.release(workspace, run.id)
    return tracker.run


@dataclass
class _Tracker:
    """Passes training's reports on to the caller, and to the disk for pages in any process."""

    run: Run
    caller_stops: Callable[[], bool]
    progress: Progress
    on_epoch: Callable[[EpochRecord], None]
    on_activity: Callable[[str], None]
    _pace: JobControl = field(default_factory=JobControl)
    _stored_at: float = 0.0

    def store(self, **changes: object) -> None:
        self.run = update_state(self.run, **changes)
        self._stored_at = time.monotonic()

    def try_to_store(self, **changes: object) -> None:
        """On a full disk the changes stay in memory; unclaimed, the run will show as stopped."""
        self.run = replace(self.run, state=self.run.state.model_copy(update=changes))
        with suppress(OSError):
            self.store()

    def should_stop(self) -> bool:
        return self.caller_stops() or self.run.stop_request_path.exists()

    def stop_if_asked(self, done: int = 0, total: int = 0) -> None:
        if self.should_stop():
            raise Stopped

    def reporting(self, activity: str) -> Progress:
        """For the work that comes before training. It raises to stop."""

        def report(done: int, total: int) -> None:
            self.stop_if_asked()
            self.step(done, total, activity)

        return report

    def step(self, done: int, total: int, activity: str | None = None) -> None:
        if activity != self.run.state.activity:
            self._pace = JobControl()
            self.try_to_store(activity=activity, fraction=0.0, seconds_left=None)
            self.on_activity(activity or "Training")
        self._pace.progress(done, total)
        if time.monotonic() - self._stored_at > _SECONDS_BETWEEN_REPORTS:
            self.try_to_store(fraction=self._pace.fraction, seconds_left=self._pace.seconds_left)
        self.progress(done, total)

    def epoch(self, record: EpochRecord) -> None:
        # An epoch that ended just before a kill, but after the last checkpoint, comes again.
        place = (record.stage, record.epoch)
        earlier = [one for one in self.run.history if (one.stage, one.epoch) < place]
        self.try_to_store(history=(*earlier, record))
        self.on_epoch(record)


def _train_and_save(tracker: _Tracker, dataset: Dataset | None, download: bool) -> None:
    tracker.stop_if_asked()
    run = tracker.run
    _remove_drafts(run)
    threads = run.state.threads or run.settings.threads or all_cores()
    tracker.store(status="running", threads=threads, versions=_versions())
    dataset = run_dataset(run.workspace, run, dataset=dataset, progress=tracker.stop_if_asked)
    backbone = unchanged_backbone(run, download=download, progress=tracker.reporting("Downloading"))
    if backbone and run.is_collected:
        outputs = _collect(tracker, backbone, dataset, threads)
        answerable = replace(dataset, class_names=run.tree.classes)  # It may name another class.
        save_answers(run.folder, _answers(outputs, answerable))
        return
    if backbone is None:
        inputs, plan = dataset.inputs, plan_for(run.settings, run.tree, dataset)
    else:
        inputs, plan = _through_backbone(tracker, backbone, dataset, threads)

    split, vectors = dataset.split, None if run.vectors is None else run.vectors.vectors
    marks = training_marks(dataset)
    data = TrainingData(
        inputs, dataset.labels, split.train, split.validation, run.tree, vectors, marks
    )
    if plan.method.iterates:
        with _torch_threads(threads):
            outputs = _train_network(tracker, plan, data, dataset)
    else:
        outputs = _fit_head(tracker, plan, data, dataset)
    if inputs.ndim == 2:
        save_familiar(run, fit_inputs(dataset, inputs))
    save_answers(run.folder, _answers(outputs, dataset))


def _collect(
    tracker: _Tracker, classifier: Pretrained, dataset: Dataset, threads: int
) -> dict[str, Outputs]:
    from hierviz.runs.collected.scoring import match_and_save

    rows = np.union1d(dataset.split.validation, dataset.split.test)
    images = run_originals(tracker.run, dataset, rows)
    with _torch_threads(threads):
        vectors = classifier.inputs(images, tracker.reporting("Running the model"))
    return match_and_save(tracker.run, dataset, rows, np.asarray(vectors))


def _through_backbone(
    tracker: _Tracker, backbone: Pretrained, dataset: Dataset, threads: int
) -> tuple[Inputs, Plan]:
    run, split = tracker.run, dataset.split

    def inputs_of(model: Pretrained, rows: Indices | None = None) -> Inputs:
        images = run_originals(run, dataset, rows)
        with _torch_threads(threads) if model.must_compute(images) else nullcontext():
            return model.inputs(images, tracker.reporting("Computing features"))

    if backbone.fine_tune or backbone.precision != "bfloat16":
        inputs = inputs_of(backbone)
    else:  # The stored answers must be those of the finished model, which runs in float32.
        held_out = np.union1d(split.validation, split.test)
        exact = inputs_of(replace(backbone, precision=None), held_out)
        inputs = np.zeros((len(dataset), exact.shape[1]), np.float32)
        inputs[held_out], inputs[split.train] = exact, inputs_of(backbone, split.train)
    plan = plan_for(run.settings, run.tree, dataset, backbone.facts)
    recorded = record_backbone(run, backbone.files.revision, plan.flops)
    tracker.run = replace(tracker.run, record=recorded.record)
    return inputs, plan


def _train_network(
    tracker: _Tracker, plan: Plan, data: TrainingData, dataset: Dataset
) -> dict[str, Outputs]:
    from hierviz.networks.storage import save_network
    from hierviz.training.hardware import choose_hardware, memory_advice
    from hierviz.training.inference import predict
    from hierviz.training.loop import train

    run, hardware = tracker.run, choose_hardware(plan)
    tracker.store(device=hardware.device, device_note=hardware.note, precision=hardware.precision)
    # Only a backbone's frozen blocks take long enough to be worth a progress bar.
    caching = tracker.reporting("Running the frozen blocks")
    with memory_advice(plan):
        network = train(
            plan,
            data,
            on_step=tracker.step,
            on_epoch=tracker.epoch,
            should_stop=tracker.should_stop,
            checkpoint=run.checkpoint_path,
            on_cache=caching if plan.recipe.network.fine_tune else no_progress,
        )
        parts, progress = dataset.split.parts, tracker.stop_if_asked
        outputs = {
            name: predict(
                network, data.inputs, parts[name], multi_label=run.multi_label, progress=progress
            )
            for name in PREDICTION_FILES
        }
        if data.inputs.ndim == 4:
            rows = np.random.default_rng(0).permutation(data.train_rows)
            rows = np.sort(rows[: _FAMILIAR_IMAGES_A_CLASS * len(run.tree.classes)])
            features = predict(network, data.inputs, rows, progress=progress).features
            ordinary = outputs["validation"].features
            save_familiar(run, fit_images(features, data.labels[rows], held_out=ordinary))
    save_network(network, run.weights_path)
    return outputs


def _fit_head(
    tracker: _Tracker, plan: Plan, data: TrainingData, dataset: Dataset
) -> dict[str, Outputs]:
    fitted = fit_head(plan, data, dataset.units, tracker.reporting("Fitting the head"))
    head = fitted.head
    tracker.epoch(fitted.record)
    tracker.store(chosen=head.settings)
    save_linear(plan.network, head.weights, head.bias, tracker.run.weights_path)
    test = head_outputs(head, data.inputs[dataset.split.test], multi_label=tracker.run.multi_label)
    return {"validation": fitted.validation, "test": test}


def _answers(outputs: dict[str, Outputs], dataset: Dataset) -> PredictionFile:
    parts = [(outputs[name], dataset.split.parts[name]) for name in ("test", "validation")]
    if dataset.marks is None:
        test, validation = (_predictions(given, dataset, rows) for given, rows in parts)
        return PredictionFile(test, validation)
    scores, held_out = (finding_scores(dataset, rows, given.probabilities) for given, rows in parts)
    return PredictionFile.of_findings(scores, (), held_out)


def _predictions(outputs: Outputs, dataset: Dataset, rows: Indices) -> Predictions:
    most = np.finfo(np.float16).max
    return Predictions(
        dataset.class_names,
        dataset.labels[rows],
        outputs.probabilities.argmax(axis=1),
        probabilities=outputs.probabilities,
        features=outputs.features.clip(-most, most).astype(np.float16),
        heads=tuple(HeadPredictions(*head) for head in outputs.heads),
        **dataset.case_fields(rows),
    )


def _remove_drafts(run: Run) -> None:
    """A killed process leaves its half-written files. The record's may be a rename in progress."""
    for draft in run.folder.glob(".draft-*"):
        if not draft.name.endswith(RECORD_FILE):
            draft.unlink()


@cache
def _versions() -> dict[str, str]:
    ours = {"hierviz": hierviz.__version__, "python": platform.python_version()}
    return ours | {name: version(name) for name in _LIBRARIES}


@contextmanager
def _torch_threads(count: int) -> Iterator[None]:
    import torch

    before = torch.get_num_threads()
    torch.set_num_threads(count)
    try:
        yield
    finally:
        torch.set_num_threads(before)
