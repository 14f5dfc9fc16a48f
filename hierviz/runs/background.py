"""Runs on the app's job queue. torch is imported only on the queue's thread."""

import gc
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress

from hierviz.data.dataset import Dataset
from hierviz.errors import InputError
from hierviz.runs.request import RunRequest, create_requested
from hierviz.workspace.home import Workspace
from hierviz.workspace.models import claims
from hierviz.workspace.models.runs import Run, delete_run, open_run, requeue_run, update_state
from hierviz.workspace.queue import Job, JobControl, job_queue
from hierviz.workspace.tree_references import NamedTree


def queue_requests(
    workspace: Workspace, requests: Sequence[RunRequest], dataset: Dataset, tree: NamedTree
) -> list[Run]:
    """Create and queue all of these runs or none, but for those that the queue has already."""
    queue, owner = job_queue(), str(workspace.root)
    asked = {f"{one} {dataset.fingerprint} {tree.hierarchy.paths}": one for one in requests}
    with workspace.lock("new runs"), ExitStack() as undo:
        new = [text for text in asked if not queue.is_repeat(owner, text)]
        queue.check_room(owner, len(new))
        runs = []
        for text in new:
            runs.append(run := create_requested(workspace, asked[text], dataset, tree))
            undo.callback(delete_run, workspace, run.id)
            undo.callback(claims.release, workspace, run.id)
        with queue.all_or_none():
            for run, text in zip(runs, new, strict=True):
                queue_run(run, text, download=asked[text].download)
        undo.pop_all()
    return runs


def queue_once(workspace: Workspace, request: str, create: Callable[[], Run]) -> Run | None:
    """Create a run and queue it. None if the queue has this request already."""
    queue, owner = job_queue(), str(workspace.root)
    with workspace.lock("new runs"):
        if queue.is_repeat(owner, request):
            return None
        queue.check_room(owner)
        queue_run(run := create(), request)
    return run


def queue_run(run: Run, request: str | None = None, *, download: bool = False) -> Job:
    """Queue a run that has just been created."""

    def work(control: JobControl) -> None:
        try:
            from hierviz.runs.execute import execute_run

            ended = execute_run(
                run.workspace,
                run,
                should_stop=control.should_stop,
                progress=control.progress,
                on_activity=control.announce,
                download=download,
            )
        except Exception:  # It could not even begin.
            claims.release(run.workspace, run.id)
            raise
        gc.collect()  # The app collects seldom, and an optimiser's cycles hold a whole network.
        if ended.error is not None:
            raise InputError(ended.error)

    try:
        return job_queue().submit(
            _key(run),
            work,
            owner=str(run.workspace.root),
            label=run.label,
            on_cancel=lambda: _withdraw(run),
            request=request,
        )
    except InputError:
        _withdraw(run)
        raise


def resume_run(run: Run, *, download: bool = False) -> Job:
    job_queue().check_room(str(run.workspace.root))
    queued = requeue_run(run)
    if (earlier := job_of(run)) is not None:
        earlier.wait()  # It has let go of the run, but may not quite have ended.
    return queue_run(queued, download=download)


def stop_run(run: Run) -> None:
    """Ask a run to stop, whether this process or another has it."""
    job_queue().stop(_key(run))
    if open_run(run.workspace, run.id).is_active:
        run.stop_request_path.touch()


def job_of(run: Run) -> Job | None:
    return job_queue().job(_key(run))


def _key(run: Run) -> str:
    return str(run.folder)


def _withdraw(run: Run) -> None:
    with suppress(OSError):
        update_state(run, status="stopped")
    claims.release(run.workspace, run.id)
