"""The app in a process of its own, started from Python and ended with it."""

import atexit
import os
import socket
import subprocess
import sys
import time
import webbrowser
from pathlib import Path

from hierviz.errors import InputError
from hierviz.workspace.home import Workspace

_HOST, _MOST_SECONDS = "127.0.0.1", 120
running: dict[Path, tuple[subprocess.Popen[bytes], int]] = {}
"""Each workspace's server, and its port."""


def open_app(workspace: Workspace, page: str, *, browser: bool) -> str:
    """Returns the page's address, once the app answers there."""
    if workspace.root not in running or running[workspace.root][0].poll() is not None:
        running[workspace.root] = _started(workspace)
    address = f"http://{_HOST}:{running[workspace.root][1]}/{page}"
    if browser:
        webbrowser.open(address)
    return address


def _started(workspace: Workspace) -> tuple[subprocess.Popen[bytes], int]:
    with socket.create_server((_HOST, 0)) as free:
        port = free.getsockname()[1]
    server = subprocess.Popen(
        [sys.executable, "-m", "hierviz", "app", "--no-browser", "--port", str(port)],
        env=os.environ | {"HIERVIZ_HOME": str(workspace.root)},
        stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
    )  # fmt: skip
    atexit.register(server.terminate)
    deadline = time.monotonic() + _MOST_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if probe.connect_ex((_HOST, port)) == 0:
                return server, port
        time.sleep(0.1)
    server.terminate()
    raise InputError("The app did not start. Run 'hierviz app' in a terminal to see why.")
