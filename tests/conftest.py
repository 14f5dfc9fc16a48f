import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

from hierviz.workspace.home import Workspace

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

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


@pytest.fixture(autouse=True)
def _private_home(tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HIERVIZ_HOME", str(tmp_path_factory.mktemp("home")))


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
