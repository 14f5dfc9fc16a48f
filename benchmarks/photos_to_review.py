"""Seconds from a folder of photos to a reviewed run, and for a second run on an edited tree.

The first run is `hierviz train --backbone` in an empty workspace, then `hierviz report`. The second
is timed as a command, and on the Train page from the click until its verdict shows. The backbone
must have been downloaded. Given CIFAR-100, the photos are 100 each of ten animals, enlarged to
500 x 375 JPEG files so that they cost as much to decode as real ones. Peak memory needs Linux.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import argument_parser, report
from PIL import Image

from hierviz.data.spec import DataSpec
from hierviz.networks.backbones.catalog import DEFAULT_BACKBONE
from hierviz.workspace.data.listed import save_spec
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import list_runs
from hierviz.workspace.trees import save_tree
from tests.support.server import app_server, chromium, settle

ANIMALS = "bear beaver fox leopard lion otter rabbit squirrel tiger wolf"
EDITS = 4


def write_animals(cifar: Path, folder: Path) -> Path:
    data = np.load(cifar)
    images, names = data["x_test"], data["class_names"][data["y_test"]]
    for animal in ANIMALS.split():
        (folder / animal).mkdir(parents=True, exist_ok=True)
        for number, pixels in enumerate(images[names == animal]):
            photo = Image.fromarray(pixels).resize((500, 375), Image.Resampling.BICUBIC)
            photo.save(folder / animal / f"{number}.jpg", quality=90)
    return folder


def timed_command(home: Path, *arguments: object) -> tuple[str, dict[str, float]]:
    """Its output, and the seconds until each line of its notes and until its "end"."""
    command = [sys.executable, "-m", "hierviz", *map(str, arguments)]
    environment, began = {**os.environ, "HIERVIZ_HOME": str(home)}, time.perf_counter()
    with subprocess.Popen(
        command, env=environment, text=True, stdout=subprocess.PIPE, stderr=subprocess.PIPE
    ) as process:
        times = {line.strip("…\n"): time.perf_counter() - began for line in process.stderr or ()}
        output = process.communicate()[0]
    if process.returncode:
        raise RuntimeError("\n".join(times))
    return output, times | {"end": time.perf_counter() - began}


def page_seconds(home: Path, trees: list[str]) -> list[float]:
    seconds = []
    with app_server(home) as server, chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(60_000)
        for tree in trees:
            page.goto(f"{server.url}/train?data=photos&tree=saved:{tree}")
            settle(page)
            began = time.perf_counter()
            page.get_by_role("button", name="Train the quick one").click()
            page.get_by_test_id("stMarkdown").filter(has_text="done").filter(
                has_text=tree
            ).wait_for()
            page.get_by_text("for always answering").wait_for()
            seconds.append(time.perf_counter() - began)
    return seconds


def training(photos: Path) -> list[object]:
    return ["train", "--data", photos, "--backbone", DEFAULT_BACKBONE, "--json"]


def first_run(photos: Path, home: Path) -> dict[str, object]:
    output, first = timed_command(home, *training(photos))
    scores = json.loads(output)
    review = timed_command(home, "report", scores["run"], "--out", home / "report.html")[1]["end"]
    features = first["Fitting the head"] - first["Computing features"]
    return {
        "test_accuracy": scores["accuracy"],
        "folder_to_reviewed_run_s": first["end"] + review,
        "loading_and_features_s": features,
        "peak_gigabytes": resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9,
        "all_else_s": first["end"] + review - features,
        "of_which_report_s": review,
    }


def second_run(photos: Path, home: Path) -> dict[str, object]:
    workspace, trees = Workspace.open(home), [f"edit{number}" for number in range(EDITS)]
    run = next(run for run in list_runs(workspace) if not run.is_example)
    save_spec(workspace, "photos", DataSpec(source=str(photos)))
    for seed, name in enumerate(trees):
        save_tree(workspace, name, run.tree.shuffled(seed), revision=None)
    command = timed_command(home, *training(photos), "--tree", "saved:edit0")[1]["end"]
    page = [round(seconds, 2) for seconds in page_seconds(home, trees[1:])]
    return {"tree": run.tree_name, "second_command_s": command, "second_run_on_page_s": page}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("photos", type=Path, help="a folder for each class, or cifar100.npz")
    parser.add_argument("--home", type=Path, help="keep the workspace in this new folder")
    parser.add_argument("--only", choices=["first", "second"], help="in turn, with one --home")
    arguments, results = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder:
        photos, home = arguments.photos.resolve(), arguments.home or Path(folder)
        if photos.is_file():
            photos = write_animals(photos, home / "animals")
        if arguments.only != "second":
            results |= first_run(photos, home)
        if arguments.only != "first":
            results |= second_run(photos, home)
    report(results, arguments.json)


if __name__ == "__main__":
    main()
