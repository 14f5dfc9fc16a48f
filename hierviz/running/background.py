"""Runs on the app's job queue. torch is imported only on the queue's thread."""

import gc
from contextlib import suppress

from hierviz.errors import InputError
from hierviz.workspace import claims
from hierviz.workspace.queue import Job, JobControl, job_queue
from hierviz.workspace.runs import Run, open_run, requeue_run, update_state


def queue_run(run: Run) -> Job:
    """Queue a run that has just been created."""

    def work(control: JobControl) -> None:
        try:
            from hierviz.running.execute import execute_run

            ended = execute_run(
                run.workspace, run, should_stop=control.should_stop, progress=control.progress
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
        )
    except InputError:
        _withdraw(run)
        raise


def resume_run(run: Run) -> Job:
    job_queue().check_room(str(run.workspace.root))
    queued = requeue_run(run)
    if (earlier := job_of(run)) is not None:
        earlier.wait()  # It has let go of the run, but may not quite have ended.
    return queue_run(queued)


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
