import gc
import json
import os
import tempfile
import threading
import tomllib
from dataclasses import dataclass
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

from hierviz.hierarchy.wordnet.database import read_wordnet
from hierviz.hierarchy.wordnet.locating import SYSTEM_FOLDER
from hierviz.workspace.home import Workspace

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
MARKED = tomllib.loads(Path(__file__).with_name("marks.toml").read_text(encoding="utf-8"))

# Test workers run side by side; torch's spinning threads would fight over the cores.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile(
    "seeded",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real, public files beside the checkout."""
    if not SHARED_DATA.is_dir():
        pytest.skip("needs ../shared/data")
    return SHARED_DATA


@pytest.fixture(scope="session")
def homes(tmp_path_factory):
    return tmp_path_factory.mktemp("homes")


@pytest.fixture(autouse=True)
def _private_home(homes, monkeypatch):
    # pytest's own numbering would list every earlier test's folder each time.
    monkeypatch.setenv("HIERVIZ_HOME", tempfile.mkdtemp(prefix="home", dir=homes))


@pytest.fixture(autouse=True)
def _no_sources_at_hand(monkeypatch):
    """Or default trees would depend on whether this machine has WordNet and SigLIP."""
    monkeypatch.setattr("hierviz.runs.name_sources.sources_at_hand", lambda *_: (None, None))


@pytest.fixture
def host(tmp_path, monkeypatch):
    """A web server on loopback for the files in `tmp_path`."""
    requests = []

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), partial(Handler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/"
        yield SimpleNamespace(url=url, folder=tmp_path, requests=requests)
        server.shutdown()


@pytest.fixture(scope="session")
def wordnet():
    if not SYSTEM_FOLDER.is_dir():
        pytest.skip("Needs Debian's wordnet-base")
    return read_wordnet(SYSTEM_FOLDER)


@pytest.fixture
def workspace():
    return Workspace.open()


@dataclass
class CommandResult:
    status: int
    stdout: str
    stderr: str

    @property
    def json(self):
        assert self.status == 0, self.stderr
        return json.loads(self.stdout)

    @property
    def figures(self):
        """The JSON without what the command said on the way."""
        return {key: value for key, value in self.json.items() if key != "notes"}


@pytest.fixture
def hierviz_command(capsys):
    """Run `hierviz ARGUMENTS` in this process, in the test's own workspace."""
    from hierviz.cli.main import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return CommandResult(ended.value.code or 0, *capsys.readouterr())

    return run


def pytest_itemcollected(item):
    """Give a test the marks under which marks.toml lists it, its file or its folder."""
    name = item.nodeid.removeprefix("tests/")
    file, function = name.partition("::")[0], name.partition("[")[0]
    for mark, listed in MARKED.items():
        if not {name, function, file, file.partition("/")[0]}.isdisjoint(listed):
            item.add_marker(mark)


def pytest_collection_finish():
    """Keep the libraries' millions of objects from the garbage collector's walks."""
    gc.freeze()


def pytest_make_parametrize_id(val, argname):
    """Archives hold the time they were made, and workers must agree on each test's name."""
    return argname if isinstance(val, bytes) else None
