"""The real server and a real browser, for tests, benchmarks and scripts."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import WeakSet

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page, Playwright

_QUIET_CHROMIUM = ["--disable-background-networking", "--disable-quic", "--disable-sync"]
_WATCH_RERUNS = Path(__file__).with_name("reruns.js").read_text(encoding="utf-8")
_watched: "WeakSet[Page]" = WeakSet()
_drivers: "list[Playwright]" = []

_NO_PROXY = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(frozen=True)
class Server:
    url: str
    home: Path
    process: subprocess.Popen[bytes]


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


@contextmanager
def serving(
    command: Sequence[str], port: int, home: Path, answers: Callable[[str], bool] | None = None
) -> Iterator[Server]:
    """Run a Streamlit server's command from the moment it answers until the block ends."""
    url = f"http://127.0.0.1:{port}"
    with tempfile.TemporaryFile() as log:
        environment = {**os.environ, "HIERVIZ_HOME": str(home)}
        process = subprocess.Popen(command, env=environment, stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + 180
            while not (answers or _answers)(f"{url}/_stcore/health"):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError("The server did not start.")
                time.sleep(0.02)
            yield Server(url, home, process)
        finally:
            process.terminate()
            try:
                process.wait(30)
            except subprocess.TimeoutExpired:
                process.kill()
            log.seek(0)
            sys.stderr.write(log.read().decode("utf-8", "replace"))


def _answers(url: str) -> bool:
    try:
        _NO_PROXY.open(url, timeout=5).close()
    except OSError:
        return False
    return True


@contextmanager
def app_server(
    home: Path, *flags: str, python: str = sys.executable, port: int | None = None
) -> Iterator[Server]:
    """`hierviz app` on loopback, with `home` as its workspace. Give a `port` to restart on it."""
    port = port or free_port()
    command = [python, "-m", "hierviz", "app", "--no-browser", "--listen", "127.0.0.1"]
    with serving([*command, "--port", str(port), *flags], port, home) as server:
        yield server


@contextmanager
def _playwright() -> Iterator["Playwright"]:
    """A thread can run only one Playwright, so a second browser is launched by the first one's."""
    from playwright.sync_api import sync_playwright

    if _drivers:
        yield _drivers[0]
        return
    with sync_playwright() as playwright:
        _drivers.append(playwright)
        try:
            yield playwright
        finally:
            _drivers.clear()


@contextmanager
def chromium(program: Path | None = None, flags: Sequence[str] = ()) -> Iterator["Browser"]:
    """By default the Chromium or Chrome on the PATH, or else Playwright's own."""
    found = filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome")))
    path, arguments = program or next(found, None), [*_QUIET_CHROMIUM, *flags]
    with (
        _playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=path, args=arguments)) as browser,
    ):
        yield browser


def settle(page: "Page") -> None:
    """Wait until every rerun that the page has asked for has ended, with every element drawn."""
    if page not in _watched:
        _watched.add(page)
        page.add_init_script(_WATCH_RERUNS)
        page.evaluate(_WATCH_RERUNS)
    page.evaluate("window.reruns.idleLooks = 0")
    page.wait_for_function("window.reruns.settled()", polling=40)
