"""Seconds and peak memory of the whole `hierviz slices` command, and of ten times the cases.

The made-up cases have 384 stored features, four columns and about three cases a patient.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import argument_parser, report

from hierviz.predictions.classes import Predictions
from hierviz.workspace.models.predictions import save_predictions

WIDTH, KINDS = 384, 5


def write_cases(path: Path, cases: int, classes: int) -> None:
    """Each class has five kinds, of which one mostly fails."""
    random = np.random.default_rng(0)
    true, kind = random.integers(classes, size=cases), random.integers(KINDS, size=cases)
    features = random.standard_normal((cases, WIDTH), np.float32)
    features += 0.5 * random.standard_normal((classes, KINDS, WIDTH), np.float32)[true, kind]
    wrong = random.random(cases) < np.where(kind == 0, 0.6, 0.1)
    columns = {
        "sex": random.choice(["F", "M"], cases),
        "site": random.choice(list("ABCDE"), cases),
        "age": random.integers(18, 95, cases),
        "taken": (np.datetime64("2020-01-01") + random.integers(1500, size=cases)).astype(str),
    }
    answers = Predictions(
        tuple(f"class {each}" for each in range(classes)), true, (true + wrong) % classes,
        features=features.astype(np.float16), ids=np.arange(cases).astype(str),
        groups=random.integers(cases // 3, size=cases).astype(str), columns=pd.DataFrame(columns),
    )  # fmt: skip
    save_predictions(path, answers)


def command_cost(path: Path) -> dict[str, float]:
    command = [sys.executable, "-m", "hierviz", "slices", path, "--json"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start, home = time.perf_counter(), {"HIERVIZ_HOME": str(path.parent / "home")}
    _, status, usage = os.wait4(subprocess.Popen(command, env=os.environ | home, **quiet).pid, 0)
    if status:
        raise RuntimeError("hierviz slices failed.")
    return {
        "seconds": round(time.perf_counter() - start, 2),
        "CPU seconds": round(usage.ru_utime + usage.ru_stime, 2),
        "megabytes": usage.ru_maxrss // 1024,
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--cases", type=int, default=10_000)
    parser.add_argument("--classes", type=int, nargs="+", default=[2, 20, 100])
    arguments = parser.parse_args()

    results = {}
    with tempfile.TemporaryDirectory() as folder:
        for classes in arguments.classes:
            for cases in (arguments.cases, 10 * arguments.cases):
                write_cases(path := Path(folder) / "cases.npz", cases, classes)
                results[f"{cases:,} cases of {classes} classes"] = command_cost(path)
    report(results, arguments.json)


if __name__ == "__main__":
    main()
