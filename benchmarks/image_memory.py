"""Peak memory, beyond the page cache, of loading and training on a CheXpert-sized folder.

Generates the folder, then runs `hierviz data` (which decodes it), `hierviz data` again (which
finds it decoded) and `hierviz train`. The same on a hundredth of the images gives the floor that
the libraries and the network cost. Needs Linux, and about 5 GB of temporary disk at full size.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil
from harness import argument_parser, report
from PIL import Image

from hierviz.data.catalog.chest import SIX_FINDINGS

SIDE = 224
FEWEST_IMAGES = 120
GIGABYTE = 1e9


def write_folder(folder: Path, count: int) -> None:
    """Smooth noise, each finding brighter than the last, with three images for each patient."""
    random = np.random.default_rng(0)
    rows = []
    for number in range(count):
        finding = random.integers(len(SIX_FINDINGS))
        path = f"train/patient{number // 3:05d}/study1/view{number % 3 + 1}_frontal.jpg"
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        coarse = (random.integers(0, 150, (14, 14)) + 20 * finding).astype(np.uint8)
        Image.fromarray(coarse).resize((SIDE, SIDE), Image.Resampling.BILINEAR).save(folder / path)
        rows.append({"Path": path, SIX_FINDINGS[finding]: "1.0"})
    with (folder / "train.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, ["Path", *SIX_FINDINGS])
        writer.writeheader()
        writer.writerows(rows)


def run(home: Path, *arguments: object) -> tuple[dict, float, float]:
    """A command's JSON, its seconds, and its peak of resident gigabytes that no file backs."""
    command = [sys.executable, "-m", "hierviz", *map(str, arguments), "--json"]
    start, peak = time.perf_counter(), 0
    environment = {**os.environ, "HIERVIZ_HOME": str(home)}
    with tempfile.TemporaryFile() as output:
        process = psutil.Popen(command, env=environment, stdout=output)
        while process.poll() is None:
            memory = process.memory_info()
            peak = max(peak, memory.rss - memory.shared)
            time.sleep(0.02)
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        output.seek(0)
        return json.load(output), time.perf_counter() - start, peak / GIGABYTE


def measure(count: int, budget: float) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        folder, home = Path(scratch, "chexpert"), Path(scratch, "home")
        write_folder(folder, count)
        loaded, load_seconds, load_gb = run(home, "data", folder)
        _, reload_seconds, _ = run(home, "data", folder)
        _, train_seconds, train_gb = run(
            home, "train", "--data", folder, "--method", "nscl", "--vectors", "tree",
            "--budget", budget,
        )  # fmt: skip
    return {
        "images": loaded["samples"],
        "pixels_gb": loaded["samples"] * SIDE * SIDE / GIGABYTE,
        "load_seconds": load_seconds,
        "reload_seconds": reload_seconds,
        "train_seconds": train_seconds,
        "load_peak_gb": load_gb,
        "train_peak_gb": train_gb,
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--images", type=int, default=78_000)
    parser.add_argument("--budget", type=float, default=0.25, help="in epochs of a flat model")
    arguments = parser.parse_args()
    floor = measure(max(arguments.images // 100, FEWEST_IMAGES), arguments.budget)
    results = measure(arguments.images, arguments.budget) | {
        "budget": arguments.budget,
        "floor_images": floor["images"],
        "floor_train_peak_gb": floor["train_peak_gb"],
    }
    report(results, arguments.json)


if __name__ == "__main__":
    main()
