"""Batched Grad-CAM with scoring, against calling Captum and scoring one image at a time.

Both sides use the same ResNet-18, on invented images, and score at the regions' full size with
Otsu's masks. The time for one map is from a click on Next to the new pictures in Chromium.
"""

import json
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from captum.attr import LayerGradCam
from harness import argument_parser, report
from PIL import Image
from scipy import ndimage
from skimage.filters import threshold_otsu

from hierviz.data.spec import DataSpec
from hierviz.networks.storage import load_network
from hierviz.runs.data import run_dataset
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.saliency.choices import MapChoice
from hierviz.saliency.methods.explainer import Explainer, target_members
from hierviz.saliency.overlap.counts import measure
from hierviz.saliency.overlap.scores import THRESHOLDS
from hierviz.saliency.regions.cases import place_regions
from hierviz.saliency.regions.files import find_region_files, read_regions
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import load_recipe
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import RunSettings
from tests.support.server import app_server, chromium, settle


def write_data(folder, count, side, frame):
    """Two classes of smooth noise, each image with a bright disc and a contour around it."""
    random, contours = np.random.default_rng(0), {}
    turns = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    for number in range(count):
        label, centre = number % 2, random.uniform(0.25, 0.75, 2)
        pixels = ndimage.zoom(random.uniform(40, 120, (8, 8)), side / 8, order=1)
        distance = np.hypot(*(np.indices(pixels.shape) / side - centre[::-1, None, None]))
        pixels[distance < 0.15] += 60 + 60 * label
        path = folder / f"class {label}" / f"{number}.png"
        path.parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(pixels.astype(np.uint8)).save(path)
        ring = frame * (centre + 0.15 * np.column_stack([np.cos(turns), np.sin(turns)]))
        contours[str(number)] = {"img_size": [frame, frame], f"class {label}": [ring.tolist()]}
    (folder / "gt_annotations_all.json").write_text(json.dumps(contours), encoding="utf-8")


def one_at_a_time(run, regions, rows):
    network, dataset, results = load_network(run.weights_path), regions.dataset, []
    cam = LayerGradCam(network, network.blocks[-1])
    for row in rows:
        batch = network.prepare(torch.tensor(dataset.inputs[row : row + 1]))
        heatmap = cam.attribute(batch, int(dataset.labels[row]), relu_attributions=True).detach()
        region = regions.by_row[row].mask()
        if heatmap.min() == heatmap.max():
            results.append((np.nan, region[0, 0]))
            continue
        full = torch.nn.functional.interpolate(heatmap, region.shape, mode="bilinear")[0, 0].numpy()
        scaled = (full - full.min()) / (full.max() - full.min())
        levels = (255 * scaled).astype(np.uint8)
        mask = ndimage.binary_fill_holes(levels > threshold_otsu(levels))
        pieces, _ = ndimage.label(mask, np.ones((3, 3)))
        mask &= (np.bincount(pieces.ravel()) > 1)[pieces]
        iou = np.count_nonzero(mask & region) / np.count_nonzero(mask | region)
        results.append((iou, region.flat[scaled.argmax()]))
    return np.array(results)


def batched(run, regions, rows, thresholds=(None,)):
    explainer, dataset = Explainer(load_network(run.weights_path), run.tree), regions.dataset
    members = target_members(MapChoice(), run.tree, dataset.labels[rows], dataset.labels[rows])
    maps = explainer.maps(dataset.inputs, rows, members, MapChoice())
    overlaps = [
        measure(heatmap, regions.by_row[row].mask(), thresholds)
        for row, heatmap in zip(rows, maps, strict=True)
    ]
    return np.array([(overlap.iou[0], overlap.hit[0]) for overlap in overlaps])


def batched_at_every_threshold(run, regions, rows):
    return batched(run, regions, rows, THRESHOLDS)


def seconds_per_click(home, run, clicks):
    """The median time for the next map."""
    shown = "document.querySelectorAll('[data-testid=stImage] img')"
    with app_server(home) as server, chromium() as browser:
        page = browser.new_page()
        page.set_default_timeout(180_000)
        page.goto(f"{server.url}/saliency?run={run.id}")
        page.wait_for_function(f"{shown}.length >= 2")
        times = []
        for _ in range(clicks):
            settle(page)
            before = page.evaluate(f"{shown}[1].src")
            start = time.perf_counter()
            page.get_by_role("button", name="Next").click()
            changed = f"before => {shown}[1] && {shown}[1].src != before && {shown}[1].complete"
            page.wait_for_function(changed, arg=before, polling=10)
            times.append(time.perf_counter() - start)
    return {"one_map_seconds": statistics.median(times)}


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--images", type=int, default=64)
    parser.add_argument("--side", type=int, default=224, help="of the network's input")
    parser.add_argument("--frame", type=int, default=1024, help="NIH's; CheXpert's are near 2,500")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--clicks", type=int, default=5, help="0 leaves the browser out")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder, workspace = Path(scratch, "images"), Workspace.open(Path(scratch, "home"))
        write_data(folder, arguments.images, arguments.side, arguments.frame)
        settings = RunSettings(
            data=DataSpec(source=str(folder), image_size=arguments.side),
            recipe=load_recipe("resnet18"),
            options=TrainingOptions("e2e", budget=1, batch_size=8, device="cpu"),
        )
        run = execute_run(workspace, create_run(workspace, settings))
        run.require_done()
        regions = place_regions(
            read_regions(*find_region_files(folder)), run_dataset(workspace, run)
        )
        rows = np.arange(arguments.images)
        times, scores = {one_at_a_time: [], batched: [], batched_at_every_threshold: []}, {}
        for side in times:
            side(run, regions, rows[:2])
        for _ in range(arguments.repeats):
            for side, taken in times.items():
                start = time.perf_counter()
                scores[side] = side(run, regions, rows)
                taken.append(time.perf_counter() - start)
        rates = {side: len(rows) / statistics.median(taken) for side, taken in times.items()}
        theirs, ours = scores[one_at_a_time], scores[batched]
        results = {
            "threads": torch.get_num_threads(),
            **{f"{side.__name__}_per_second": rate for side, rate in rates.items()},
            "speedup": rates[batched] / rates[one_at_a_time],
            "speedup_at_every_threshold": rates[batched_at_every_threshold] / rates[one_at_a_time],
            "empty_maps": int(np.isnan(theirs[:, 0]).sum()),
            "largest_iou_difference": float(np.nanmax(np.abs(theirs - ours)[:, 0], initial=0)),
            "equal": bool(np.allclose(theirs, ours, rtol=0, atol=1e-3, equal_nan=True)),
        }
        if arguments.clicks:
            results |= seconds_per_click(workspace.root, run, arguments.clicks)
    report(results, arguments.json)


if __name__ == "__main__":
    main()
