"""What the commands print and the report says, compared with the text in `expected/`.

After a change that is meant, run `make snapshots` and read `git diff`. That runs these tests with
REWRITE_SNAPSHOTS=1, which rewrites the files that differ.
"""

import os
import shlex
from pathlib import Path

import pytest

from tests.support.snapshot_inputs import write_inputs
from tests.support.snapshots import differences, masked, report_text

EXPECTED = Path(__file__).with_name("expected")


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    return write_inputs(tmp_path_factory.mktemp("inputs"))


@pytest.fixture
def command(hierviz_command, inputs, tmp_path, monkeypatch):
    """Run a command line among the inputs. OUT in it stands for the test's own folder."""
    monkeypatch.chdir(inputs)
    monkeypatch.setenv("COLUMNS", "100")

    def run(line):
        words = [word.replace("OUT", str(tmp_path)) for word in shlex.split(line)]
        ended = hierviz_command(*words)
        assert ended.status == 0, ended.stderr
        return ended

    return run


@pytest.fixture
def report(command, tmp_path):
    """The words of `hierviz report ARGUMENTS`."""

    def write(arguments):
        command(f"report {arguments} --out OUT/report.html")
        return report_text((tmp_path / "report.html").read_text(encoding="utf-8"))

    return write


@pytest.fixture
def snapshot(inputs, tmp_path):
    """Compare texts, given by the names of their files, and fail with every difference."""

    def compare(texts, tolerance=0):
        changes = []
        for name, text in texts.items():
            path, found = EXPECTED / name, masked(text, [inputs, tmp_path])
            stored = path.read_text(encoding="utf-8") if path.exists() else ""
            if not (change := differences(stored, found, tolerance)):
                continue
            if os.environ.get("REWRITE_SNAPSHOTS"):
                path.write_text(found, encoding="utf-8", newline="\n")
            else:
                changes.append(f"{name} differs. If that is meant, run `make snapshots`.\n{change}")
        if changes:
            pytest.fail("\n\n".join(changes), pytrace=False)

    return compare
