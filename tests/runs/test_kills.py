import os
import signal

import pytest

from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.workspace.models.runs import open_run
from tests.support.kills import (
    PATIENCE_SECONDS,
    check_same,
    kill_and_resume,
    resume_in_command,
    small_settings,
    unstarted_run,
)


def test_killed_runs_resume_to_identical_results(workspace):
    assert kill_and_resume(workspace, kills=3)["kills"] == 3


@pytest.mark.skipif(os.name == "nt", reason="sends POSIX signals")
def test_a_command_holds_its_run_until_ctrl_c_stops_it(workspace, hierviz_command):
    settings = small_settings(workspace, "nscl")
    run = unstarted_run(workspace, settings)
    process = resume_in_command(run, lambda now: len(now.history) > 1)
    try:
        assert open_run(workspace, run.id).status == "running"
        for arguments in (("resume", run.id), ("runs", run.id, "--delete", "--yes")):
            assert "queued or running" in hierviz_command(*arguments).stderr
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE_SECONDS) == 130
    finally:
        process.kill()
    assert open_run(workspace, run.id).status == "stopped"
    check_same(execute_run(workspace, run), execute_run(workspace, create_run(workspace, settings)))
