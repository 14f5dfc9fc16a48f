"""Running a study in this process. Several processes may share one study."""

import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

from filelock import Timeout

from hierviz.data.dataset import Dataset
from hierviz.progress import Progress, no_progress
from hierviz.runs.studies.planning import PlannedStudy, PlannedTrial
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.workspace.home import Workspace
from hierviz.workspace.models import claims
from hierviz.workspace.models.runs import Run
from hierviz.workspace.models.studies import record_trial_run, trial_run

STEPS_PER_TRIAL = 1000
_PATIENCE_SECONDS = 0.5


def is_done(workspace: Workspace, planned: PlannedTrial) -> bool:
    run = trial_run(workspace, planned.trial)
    return run is not None and run.status == "done"


def new_run(workspace: Workspace, planned: PlannedTrial, dataset: Dataset) -> Run:
    return create_run(
        workspace,
        planned.settings,
        tree=planned.tree,
        tree_name=planned.tree_name,
        vectors=planned.vectors,
        dataset=dataset,
        before_adding=partial(record_trial_run, workspace, planned.trial),
    )


def run_here(
    workspace: Workspace,
    study: PlannedStudy,
    *,
    should_stop: Callable[[], bool] = lambda: False,
    progress: Progress = no_progress,
) -> None:
    """Train what is not done, resuming stopped runs. A failed run does not end the study."""
    waiting = [planned for planned in study.trials if not is_done(workspace, planned)]
    total, passed_over = len(study.trials), 0

    def report(done: int, of: int) -> None:
        finished = total - len(waiting) - 1 + done / max(of, 1)
        progress(int(finished * STEPS_PER_TRIAL), total * STEPS_PER_TRIAL)

    while waiting and not should_stop():
        planned = waiting.pop(0)
        with suppress(Timeout), workspace.lock(f"trial {planned.trial.key}").acquire(0):
            if not _is_resumed_elsewhere(workspace, planned):
                if not is_done(workspace, planned):
                    _run_trial(workspace, study, planned, should_stop, report)
                passed_over = 0
                continue
        waiting.append(planned)
        passed_over += 1
        # Only wait for another process's trial when there is nothing else to do.
        if passed_over >= len(waiting):
            time.sleep(_PATIENCE_SECONDS)


def _is_resumed_elsewhere(workspace: Workspace, planned: PlannedTrial) -> bool:
    """`hierviz resume` and the Train page take a run without its trial's lock."""
    run = trial_run(workspace, planned.trial)
    return run is not None and run.is_active and not claims.is_ours(workspace, run.id)


def _run_trial(
    workspace: Workspace,
    study: PlannedStudy,
    planned: PlannedTrial,
    should_stop: Callable[[], bool],
    progress: Progress,
) -> None:
    dataset = study.dataset(planned.settings.data)
    run = trial_run(workspace, planned.trial) or new_run(workspace, planned, dataset)
    execute_run(workspace, run, should_stop=should_stop, progress=progress, dataset=dataset)
