"""Runs each page's `python` and `sh` blocks, in order, in an empty folder."""

import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.version import Version

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|toml title=\S+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def with_examples(page):
    return BLOCK.search(page.read_text("utf-8"))


@pytest.mark.parametrize("page", [*filter(with_examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    names = {}
    for kind, code in BLOCK.findall(page.read_text("utf-8")):
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
        elif kind == "sh":
            subprocess.run(["bash", "-e", "-c", code], check=True)
        else:
            Path(kind.partition("=")[2]).write_text(code, encoding="utf-8")


BY_NAME = re.compile(
    r"hierviz\[[a-z, -]+\]|\b((pip\w?|conda|mamba|tool) install|(uv|poetry) add|uvx|pipx run)"
    r"(\s+-[\w-]+)*\s+['\"]?hierviz\b(?!/)",
    re.IGNORECASE,
)


def test_nothing_installs_hierviz_by_a_name_that_anyone_could_register():
    for wrong in ('pip install "hierviz[onnx]"', "pip install -U hierviz", "uvx hierviz app"):
        assert BY_NAME.search(wrong)
    sources = ("docs", "hierviz", "pages", "scripts", "benchmarks", "models")
    files = [ROOT / "Makefile", ROOT / ".ci" / "run", *ROOT.glob("*.*")]
    files += [path for name in sources for path in (ROOT / name).rglob("*")]
    texts = [path for path in files if path.suffix in ("", ".md", ".py", ".toml", ".txt", ".js")]
    found = [
        (path.name, match[0])
        for path in filter(Path.is_file, texts)
        for match in BY_NAME.finditer(path.read_text("utf-8", "ignore"))
    ]
    assert found == []


def test_streamlit_is_held_to_the_minor_version_whose_internals_were_tested():
    lines = (ROOT / "requirements.txt").read_text("utf-8").splitlines()
    [line] = [line for line in lines if line.startswith("streamlit")]
    allowed = Requirement(line).specifier
    tested = Version(version("streamlit"))
    assert tested in allowed
    assert Version(f"{tested.major}.{tested.minor + 1}") not in allowed


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.DOTALL)
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t.lower()).replace(" ", "-") for t in titles]
