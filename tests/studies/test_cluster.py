"""A real Ray cluster on loopback, with two workers."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import open_run
from tests.support.server import free_port


def wait_for(find):
    deadline = time.monotonic() + 180
    while not (found := find()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def alive(processes, read):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            yield process, read(process)


@pytest.fixture
def cluster():
    pytest.importorskip("ray")
    # Not tmp_path: Ray's socket paths must be short.
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        # Without this file Ray asks the clouds' metadata services where it is running, even with
        # usage statistics and the dashboard off.
        Path(home, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n", "utf-8")
        environment = os.environ | {
            "HOME": home,
            "USERPROFILE": home,
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # on any system, this keeps Ray on loopback
        }
        port, log = free_port(), Path(home, "log")
        command = [
            Path(sys.executable).with_name("ray"), "start", "--head", "--block", "--num-cpus=2",
            "--num-gpus=0", "--node-ip-address=127.0.0.1", f"--port={port}", f"--temp-dir={home}",
            "--include-dashboard=false", "--disable-usage-stats", "--object-store-memory=100000000",
        ]  # fmt: skip
        with log.open("wb") as output:
            head = psutil.Popen(
                command, env=environment | {"PYTHONUNBUFFERED": "1"}, stdout=output, stderr=output
            )
        try:
            wait_for(lambda: b"runtime started" in log.read_bytes() or head.poll() is not None)
            assert head.poll() is None, log.read_text("utf-8")
            yield f"127.0.0.1:{port}", environment, head
        finally:
            family = head.children(recursive=True) if head.poll() is None else []
            list(alive([*family, head], psutil.Process.kill))
            head.wait()


def test_ray_gives_the_local_figures_although_a_worker_is_killed(
    cluster, write_study, hierviz_command, workspace, tmp_path
):
    address, environment, head = cluster
    path = write_study('methods = ["e2e", "ncl"]\nseeds = [0, 1]')
    driver = subprocess.Popen(
        [sys.executable, "-m", "hierviz", "study", path, "--ray", address, "--json"],
        env=environment | {"HIERVIZ_HOME": str(tmp_path / "remote")},
        stdout=subprocess.PIPE,
    )

    def busy_worker():
        titles = alive(head.children(recursive=True), psutil.Process.cmdline)
        return next((worker for worker, title in titles if "ray::_train" in "".join(title)), None)

    try:
        wait_for(busy_worker).kill()
        remote = json.loads(driver.communicate(timeout=300)[0])["runs"]
    finally:
        driver.kill()
    assert driver.returncode == 0

    local = hierviz_command("study", path, "--json").json["runs"]
    assert len(remote) == len(local) == 4
    for theirs, ours in zip(remote, local, strict=True):
        brought_back = open_run(Workspace.open(tmp_path / "remote"), theirs["run"])
        np.testing.assert_array_equal(
            brought_back.predictions().probabilities,
            open_run(workspace, ours["run"]).predictions().probabilities,
        )
    sockets = alive(head.children(recursive=True), psutil.Process.net_connections)
    listening = {s.laddr.ip for _, some in sockets for s in some if s.status == psutil.CONN_LISTEN}
    assert {address.removeprefix("::ffff:") for address in listening} == {"127.0.0.1"}


@pytest.mark.parametrize("address", ["local", "127.0.0.1:{port}"])
def test_an_address_without_a_cluster_is_refused(address, write_study, hierviz_command):
    path = write_study('methods = "e2e"')
    result = hierviz_command("study", path, "--ray", address.format(port=free_port()))
    assert result.status == 2
    assert "ray start --head" in result.stderr


def test_a_cluster_of_another_version_is_named(write_study, hierviz_command, monkeypatch):
    """A stand-in: Ray's own check, on what an older cluster would say of itself."""
    check = pytest.importorskip("ray._private.utils").check_version_info
    older = {"ray_version": "2.9.0", "python_version": "3.9.18"}
    monkeypatch.setattr("ray.init", lambda address, **options: check(older, address))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        address = f"127.0.0.1:{listener.getsockname()[1]}"
        result = hierviz_command("study", write_study('methods = "e2e"'), "--ray", address)
    assert result.status == 2
    assert "Ray: 2.9.0" in result.stderr
    assert "same versions of Ray and Python" in result.stderr
