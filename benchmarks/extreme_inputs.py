"""Inputs at and past the limits: is each done, or refused with a message, within 2 GB and 10 s?

Each case runs in a process of its own, whose start counts. The peer is a process that scores four
rows. Needs Linux or macOS.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from harness import argument_parser, report
from PIL import Image

STOP_AT_BYTES, STOP_AT_SECONDS = 4e9, 90
LONG = "x" * 10_000
SAVE_COSTS = """
from hierviz.metrics.costs import screening_costs
from hierviz.hierarchy.tree import Hierarchy
from hierviz.workspace.home import Workspace
from hierviz.workspace.reviews.settings import SavedSettings
tree = Hierarchy.from_paths([(f"a{n % 10}", f"b{n % 200}", f"c{n}") for n in range(5000)])
saved = SavedSettings(Workspace.open(), "model", tree, tree.classes)
saved.save(costs=screening_costs(tree, "c0", missed=5))
assert saved.load().costs[1, 0] == 15
"""
Command = list[str]


def hierviz(line: str) -> Command:
    return ["-m", "hierviz", *line.split()]


def scored(line: str, rows: int = 20_000, classes: int = 21_841) -> Command:
    paths = [(f"a{n % 10}", f"b{n % 200}", f"c{n % 2000}", f"d{n}") for n in range(classes)]
    pd.DataFrame(paths, columns=["top", "middle", "group", "class"]).to_csv("tree.csv", index=False)
    random, names = np.random.default_rng(0), np.array([f"d{n}" for n in range(100)])
    odds = random.dirichlet(np.full(100, 0.05), rows).round(6)
    table = pd.DataFrame(odds, columns=[f"p:{name}" for name in names])
    true = np.where(random.random(rows) < 0.7, names[odds.argmax(1)], random.choice(names, rows))
    table.assign(true=true).to_csv("answers.csv", index=False)
    return hierviz(f"{line} answers.csv --tree tree.csv")


def with_long_cell(line: str, column: str, *columns: str) -> Command:
    rows, random = np.arange(50_000), np.random.default_rng(0)
    cells = {
        "true": random.choice(["cat", "dog"], len(rows)),
        "predicted": random.choice(["cat", "dog"], len(rows)),
        "patient": [f"p{row // 3}" for row in rows],
        "id": [f"case{row}" for row in rows],
        "size": random.normal(size=len(rows)),
        "path": [f"{row}.png" for row in rows],
    }
    Image.new("L", (8, 8)).save("0.png")
    table = pd.DataFrame({name: cells[name] for name in ("true", column, *columns)})
    table.loc[7, column] = LONG
    table.to_csv("rows.csv", index=False)
    Path("tree.csv").write_text("group,class\npet,cat\npet,dog\n")
    return hierviz(line)


def study(text: str) -> Command:
    Path("study.toml").write_text(f'data = "fashion"\nmethods = ["nscl"]\n{text}')
    return hierviz("study study.toml")


def recipe(text: str) -> Command:
    Path("recipe.toml").write_text(text)
    return hierviz("train --data fashion --model recipe.toml")


THOUSAND = list(range(1, 1001))
DATA, REPORT = "data rows.csv --target true", "report rows.csv --tree tree.csv --out report.html"
CASES: dict[str, Callable[[], Command]] = {
    "peer": lambda: scored("score", rows=4, classes=100),
    "min_risk": lambda: scored("score --decision min-risk"),
    "report": lambda: scored("report --out report.html"),
    "long_patient_in_predictions": lambda: with_long_cell(REPORT, "patient", "predicted"),
    "long_patient_in_table": lambda: with_long_cell(DATA, "patient", "size"),
    "long_patient_in_image_table": lambda: with_long_cell(DATA, "patient", "path"),
    "long_id_in_image_table": lambda: with_long_cell(DATA, "id", "path"),
    "long_path_in_image_table": lambda: with_long_cell(DATA, "path"),
    "costs": lambda: ["-c", SAVE_COSTS],
    "study_folds": lambda: study("folds = 1_000_000_000"),
    "study_grid": lambda: study(f"alpha = {THOUSAND}\nbeta = {THOUSAND}"),
    "widths": lambda: recipe("[network]\nwidths = [1_000_000_000_000, 64]"),
    "convolutions": lambda: recipe("[network]\nconvolutions = [1_000_000_000]"),
    "epochs": lambda: hierviz("train --data fashion --epochs 1e308"),
    "nested_lists": lambda: study(f"seeds = {'[' * 100_000}"),
    "nested_keys": lambda: recipe(f"{'a.' * 50_000}a = 1"),
}


def measure(command: Command, folder: Path) -> dict[str, object]:
    environment = os.environ | {"HIERVIZ_HOME": str(folder / "home")}
    start, log = time.perf_counter(), folder / "log"
    with log.open("w") as output:
        child = subprocess.Popen(
            [sys.executable, *command], stdout=output, stderr=output, env=environment
        )
    watched = psutil.Process(child.pid)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        is_late = time.perf_counter() - start > STOP_AT_SECONDS
        if is_late or watched.memory_info().rss > STOP_AT_BYTES:
            watched.kill()
        time.sleep(0.02)
    status, usage = os.waitstatus_to_exitcode(ended[1]), ended[2]
    return {
        "outcome": {0: "done", 2: "refused"}.get(status, "failed"),
        "seconds": round(time.perf_counter() - start, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "gigabytes": round(usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e9 / 1024), 2),
        "last_line": log.read_text().strip().rpartition("\n")[2][:200] if status else "",
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("cases", nargs="*", help=f"by default all: {', '.join(CASES)}")
    arguments, results, start = parser.parse_args(), {}, Path.cwd()
    for name in arguments.cases or CASES:
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            results[name] = measure(CASES[name](), Path(folder))
            os.chdir(start)
    report(results, arguments.json)


if __name__ == "__main__":
    main()
