"""`hierviz score` on scores per finding, and the seconds until a moved threshold shows.

FOLDER holds scores.csv.gz (`prob_NAME` columns) and truth.csv.gz in the layout of NIH's table. The
peer gives the same files' AUCs intervals the usual way: patient resamples around scikit-learn.
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from harness import argument_parser, report
from matrix_click import empty_app_seconds, timed_click
from sklearn.metrics import roc_auc_score

from hierviz.predictions.files.opening import FileOptions
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.imports import save_import
from hierviz.workspace.models.results import read_result_file
from tests.support.server import app_server, chromium, settle

FILES = ("scores.csv.gz", "truth.csv.gz")
RESAMPLES, REPEATS, MOVES = 1000, 3, 9


def command_cost(folder: Path, home: Path) -> tuple[float, float]:
    """Seconds and peak megabytes of the whole command, with intervals and the gap scan."""
    command = [sys.executable, "-m", "hierviz", "score", folder / FILES[0], "--json"]
    command += ["--truth", folder / FILES[1], "--specificity", "0.9"]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    process = subprocess.Popen(command, env={**os.environ, "HIERVIZ_HOME": str(home)}, **quiet)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise RuntimeError("hierviz score failed.")
    return time.perf_counter() - start, usage.ru_maxrss / 1024


def peer_seconds(folder: Path, resamples: int) -> float:
    """Of the resampling alone, scaled up to `RESAMPLES`."""
    scores, truth = (pd.read_csv(folder / name, index_col=0) for name in FILES)
    truth = truth.loc[scores.index]
    findings = [column.removeprefix("prob_") for column in scores]
    present = truth["Finding Labels"].str.get_dummies("|")[findings].to_numpy()
    values, films = scores.to_numpy(), list(truth.groupby("Patient ID").indices.values())
    random, start = np.random.default_rng(0), time.perf_counter()
    for _ in range(resamples):
        rows = np.concatenate([films[k] for k in random.integers(len(films), size=len(films))])
        roc_auc_score(present[rows], values[rows], average=None)
    return (time.perf_counter() - start) * RESAMPLES / resamples


def write_tenfold(source: Path, target: Path) -> None:
    """Ten copies as other patients, with jittered scores so that the copies are not ties."""
    scores, truth = (pd.read_csv(source / name, index_col=0) for name in FILES)
    scores, truth = (
        pd.concat([t.add_prefix(f"{k}-", axis=0) for k in range(10)]) for t in (scores, truth)
    )
    truth["Patient ID"] = truth.index.str[:2] + truth["Patient ID"].astype(str)
    scores *= np.random.default_rng(0).uniform(0.99, 1, scores.shape)
    for table, name in zip((scores.astype(np.float32), truth), FILES, strict=True):
        table.to_csv(target / name, compression={"method": "gzip", "compresslevel": 1})


def move_seconds(folder: Path, scratch: Path, moves: int) -> dict[str, float]:
    """From a click on the curve until the page has finished and shows the new misses."""
    workspace = Workspace.open(scratch / "home")
    content = read_result_file(folder / FILES[0], options=FileOptions(truth=folder / FILES[1]))
    run, scores = save_import(workspace, "chest", content).id, content.findings
    with_it, seconds = scores.scores[scores.truth[:, 0] == 1, 0], []
    with chromium() as browser:
        with app_server(workspace.root) as server:
            page = browser.new_page(viewport={"width": 1400, "height": 1000})
            page.goto(f"{server.url}/errors?run={run}")
            curve = page.locator(".curve svg")
            curve.locator(".handle").wait_for(timeout=120_000)
            settle(page)
            for share in np.linspace(0.2, 0.6, moves):
                side = curve.bounding_box()["width"]
                curve.hover(position={"x": share * side, "y": (0.7 - share) * side})
                page.mouse.down()
                threshold = float(page.locator(".curve .readout").inner_text().split()[1][:-1])
                expected = f"is missed in {(with_it < threshold).sum():,} of"
                seconds.append(timed_click(page, page.mouse.up, expected))
            page.close()
        floor = empty_app_seconds(browser, scratch, moves)
    return {
        "move_seconds": statistics.median(seconds),
        "slowest_move_seconds": max(seconds),
        "empty_app_click_seconds": statistics.median(floor),
    }


def score_seconds(folder: Path, scratch: Path, resamples: int) -> dict[str, float]:
    costs = [command_cost(folder, scratch / "home") for _ in range(REPEATS)]
    seconds, megabytes = statistics.median_low(costs)
    peer = peer_seconds(folder, resamples)
    write_tenfold(folder, scratch)
    tenfold_seconds, tenfold_megabytes = command_cost(scratch, scratch / "home")
    return {
        "score_seconds": seconds,
        "score_megabytes": megabytes,
        "peer_seconds": peer,
        "times_as_fast": peer / seconds,
        "tenfold_time_ratio": tenfold_seconds / seconds,
        "tenfold_megabytes": tenfold_megabytes,
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--resamples", type=int, default=RESAMPLES, help="fewer are scaled up")
    parser.add_argument("--only", choices=["score", "move"])
    arguments, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.only != "move":
            results |= score_seconds(arguments.folder, Path(scratch), arguments.resamples)
        if arguments.only != "score":
            results |= move_seconds(arguments.folder, Path(scratch), MOVES)
    report(results, arguments.json)


if __name__ == "__main__":
    main()
