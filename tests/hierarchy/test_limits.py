"""Oversized tree files, read by a process whose memory and CPU time are capped."""

import subprocess
import sys

import pytest

CAPPED_READ = """
import resource, sys
from hierviz.errors import InputError
from hierviz.hierarchy.formats import reading
from hierviz.hierarchy.tree import Hierarchy
resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**29, 3 * 2**29))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
for path in sys.argv[1:]:
    try:
        print(Hierarchy.read(path).classes)
    except InputError as error:
        print(error)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces the cap on memory")
def test_oversized_files_are_refused_and_a_trillion_paths_are_never_listed(tmp_path):
    ladder = "".join(f"{a}{n},{b}{n + 1}\n" for n in range(40) for a in "xy" for b in "xy")
    chain = "".join(f"n{n},n{n + 1}\nn{n},leaf{n}\n" for n in range(20_000))
    files = {
        "ladder.csv": ("parent,child\n" + ladder, "('x40', 'y40')"),
        "chain.csv": ("parent,child\n" + chain, "20,000 levels; the limit is 64"),
        "brackets.nwk": ("(" * 20_000_000, "nodes or more; the limit is 1,000,000"),
        "lines.txt": ("a\n" * 20_000_000, "lines; the limit is 3,000,000"),
        "wide.nwk": (f"({','.join(map(str, range(100_001)))});", "100,001 classes; the limit"),
    }
    for name, (text, _) in files.items():
        (tmp_path / name).write_text(text)
    command = [sys.executable, "-c", CAPPED_READ, *(tmp_path / name for name in files)]
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    for line, (_, expected) in zip(output.splitlines(), files.values(), strict=True):
        assert expected in line
