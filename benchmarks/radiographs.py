"""E2E, HE2E and NSCL on NIH's radiographs, in folds by patient, with Grad-CAM scored out of fold.

Run it again to resume. Several processes, each with its own --method and --fold, can share one
HIERVIZ_HOME; every call rewrites the output from all the folds that are finished by then.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import argument_parser, report
from PIL import Image, ImageDraw

from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.embeddings.vectors import embed_labels
from hierviz.evaluation.intervals import bootstrap_mean, proportion
from hierviz.evaluation.metrics import score_predictions
from hierviz.evaluation.wording import number_text, percent, share_text
from hierviz.figures.overlay import LEGEND, overlay
from hierviz.files.atomic import atomic_path, write_bytes, write_text
from hierviz.files.tables import csv_bytes
from hierviz.recipes import load_recipe
from hierviz.running.data import run_dataset
from hierviz.running.execute import execute_run
from hierviz.running.explain import RunMaps
from hierviz.running.explain_sets import SetScoring
from hierviz.running.prepare import create_run
from hierviz.saliency.cases import place_regions
from hierviz.saliency.choices import MapChoice
from hierviz.saliency.overlap import METRICS
from hierviz.saliency.region_files import find_region_files, read_regions
from hierviz.saliency.scores import Scoring
from hierviz.saliency.summary import summarise_findings, summary_table
from hierviz.training.settings import TrainingOptions
from hierviz.workspace.home import Workspace
from hierviz.workspace.runs import RunSettings, list_runs

METHODS = ("e2e", "he2e", "nscl")
TILE, CAPTION = 224, 18


@dataclass(frozen=True)
class Fold:
    method: str
    number: int
    task: SetScoring
    cases: pd.DataFrame


def parse():
    parser = argument_parser(__doc__)
    parser.add_argument("nih", type=Path, help="the folder with NIH's two tables and its images")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--recipe", default="resnet18-pretrained", help="a name or a path")
    parser.add_argument("--device")
    parser.add_argument("--method", choices=METHODS, help="train only this one")
    parser.add_argument("--fold", type=int, help="train only this one, from 0")
    parser.add_argument("--folds", type=int, default=5)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--budget", type=float, help="in epochs of E2E; default: the recipe's")
    parser.add_argument("--image-size", type=int, default=224)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--vectors", help="a text model or file; default: as `hierviz train`")
    parser.add_argument("--overlays", type=int, default=4, help="per finding, on the sheet")
    return parser.parse_args()


def settings_for(arguments, method, fold):
    data = DataSpec(
        source=str(arguments.nih), image_size=arguments.image_size, folds=arguments.folds, fold=fold
    )
    return RunSettings(
        data=data.resolved(),
        recipe=load_recipe(arguments.recipe),
        options=TrainingOptions(
            method, seed=arguments.seed, budget=arguments.budget, device=arguments.device
        ),
        threads=arguments.threads,
        name=f"{method.upper()} on radiographs, fold {fold + 1}",
    )


def find_run(workspace, settings):
    return next((run for run in list_runs(workspace) if run.settings == settings), None)


def scoring_of(workspace, run, regions):
    dataset = run_dataset(workspace, run)
    return SetScoring(RunMaps(run, dataset), place_regions(regions, dataset), MapChoice())


def train_and_score(workspace, settings, regions, arguments):
    run = find_run(workspace, settings)
    if run is None:
        vectors = None
        if arguments.vectors:
            names = load_dataset(settings.data, cache=workspace.cache).class_names
            vectors = embed_labels(names, arguments.vectors, cache=workspace.cache)
        run = create_run(workspace, settings, vectors=vectors)
    elif run.is_active:
        return  # Another process has it.
    run = execute_run(workspace, run)
    if run.status != "done":
        sys.exit(f"{run.label} {run.status}: {run.error}")
    task = scoring_of(workspace, run, regions)
    if task.stored() is None:
        task.score(device=run.state.device)
    print(f"{run.label}: trained in {run.seconds:.0f} s, and scored", file=sys.stderr)


def finished_folds(workspace, grid, regions):
    for (method, number), settings in grid.items():
        run = find_run(workspace, settings)
        if run is not None and run.status == "done":
            task = scoring_of(workspace, run, regions)
            if scores := task.stored():
                cases = scores.table(Scoring()).assign(method=method, fold=number)
                yield Fold(method, number, task, cases)


def run_row(fold):
    run = fold.task.source.origin
    scores = score_predictions(run.predictions(), run.tree)
    return {
        "method": fold.method,
        "fold": fold.number,
        "seed": run.settings.options.seed,
        "images": scores.samples,
        "accuracy": scores.accuracy,
        "balanced_accuracy": scores.balanced_accuracy,
        "severity": scores.severity,
        "boxes": len(fold.cases),
        **fold.cases[["iou", "average_iou", "random_iou", "hit"]].mean().to_dict(),
        "flops": run.flops,
        "seconds": run.seconds,
        "device": run.state.device,
        "vectors": run.record.vectors_source,
    }


def pooled_row(method, folds):
    """Each image counts once, from the fold that held it out; intervals count patients."""
    tree = folds[0].task.source.origin.tree
    held_out = [fold.task.source.origin.predictions() for fold in folds]
    true, predicted, patients = (
        np.concatenate([getattr(part, name) for part in held_out])
        for name in ("true", "predicted", "groups")
    )
    right = true == predicted
    return {
        "Method": method.upper(),
        "Folds": len(folds),
        "Images": len(true),
        "Accuracy": share_text(proportion(right, patients)),
        "Balanced accuracy": percent(pd.Series(right).groupby(true).mean().mean()),
        "Severity": number_text(
            bootstrap_mean(tree.distance(true, predicted) / tree.depth, patients)
        ),
        "Largest class": percent(np.bincount(true).max() / len(true)),
    }


def markdown(table):
    lines = [table.columns, ["---"] * table.shape[1], *table.astype(str).to_numpy()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary(by_method, cases):
    pooled = pd.DataFrame(pooled_row(method, folds) for method, folds in by_method.items())
    parts = ["## Classification, out of fold", markdown(pooled)]
    selections = [(name, metric, cases) for metric, name in METRICS.items()]
    zeroed = cases.fillna({"iou": 0, "random_iou": 0})
    selections.append(("IoU with empty masks as 0, so over every box", "iou", zeroed))
    selections.append(("IoU where the class was right", "iou", cases[cases["correct"]]))
    for title, metric, chosen in selections:
        tables = {
            method.upper(): summary_table(summarise_findings(rows, metric))
            for method, rows in chosen.groupby("method")
        }
        if tables:
            table = pd.concat(tables, names=["Method"]).reset_index(level=0)
            parts += [f"## {title}", markdown(table.drop(columns="Metric"))]
    return "\n\n".join(parts) + "\n"


def overlay_sheet(by_method, cases, per_finding):
    """Boxes drawn at random, not for their scores: each method, then the two yardsticks."""
    complete = cases.groupby("id").filter(lambda rows: len(rows) == len(by_method))
    shuffled = complete.drop_duplicates("id").sample(frac=1, random_state=0)
    chosen = shuffled.groupby("finding").head(per_finding).sort_values("finding", kind="stable")
    step = TILE + CAPTION
    sheet = Image.new("RGB", (TILE * (len(by_method) + 3), step * len(chosen) + CAPTION), "white")
    pen = ImageDraw.Draw(sheet)
    pen.text((4, 3), LEGEND, fill="black")
    for line, case in enumerate(chosen.itertuples()):
        folds = [fold for each in by_method.values() for fold in each if fold.number == case.fold]
        for place, (caption, picture) in enumerate(case_tiles(case.id, folds)):
            sheet.paste(picture, (place * TILE, CAPTION + line * step))
            pen.text((place * TILE + 4, (line + 1) * step + 3), caption, fill="black")
    return sheet


def case_tiles(case, folds):
    regions = folds[0].task.regions
    row = regions.dataset.ids.tolist().index(case)
    maps = []
    for fold in folds:
        scores = fold.cases.set_index("id").loc[case]
        own, random = next(fold.task.source.maps(np.array([row]), fold.task.choice))
        verdict = "right" if scores["correct"] else "wrong"
        maps.append((f"{fold.method.upper()} ({verdict}): IoU {scores['iou']:.2f}", own))
    average = regions.average(regions.dataset.labels[row])
    maps.append((f"Average region: IoU {scores['average_iou']:.2f}", average))
    maps.append((f"Random weights: IoU {scores['random_iou']:.2f}", random))
    image, region = regions.dataset.inputs[row], regions.by_row[row].mask()
    for caption, heatmap in [(f"{case}, {scores['finding']}", None), *maps]:
        yield caption.replace("IoU nan", "empty"), overlay(image, heatmap, region, side=TILE)


def main():
    arguments, workspace = parse(), Workspace.open()
    regions = read_regions(*find_region_files(arguments.nih))
    grid = {
        (method, fold): settings_for(arguments, method, fold)
        for method in METHODS
        for fold in range(arguments.folds)
    }
    for (method, fold), settings in grid.items():
        if arguments.method in (None, method) and arguments.fold in (None, fold):
            train_and_score(workspace, settings, regions, arguments)

    # One writer at a time, so that the last to finish leaves the fullest output.
    with workspace.lock("radiographs output"):
        folds = list(finished_folds(workspace, grid, regions))
        if not folds:
            sys.exit("No fold is finished yet.")
        by_method = {
            method: [fold for fold in folds if fold.method == method]
            for method in dict.fromkeys(fold.method for fold in folds)
        }
        cases = pd.concat([fold.cases for fold in folds], ignore_index=True)
        out = arguments.out
        write_bytes(out / "radiographs.csv", csv_bytes(pd.DataFrame(map(run_row, folds)).round(5)))
        write_bytes(out / "radiographs_cases.csv", csv_bytes(cases.round(4)))
        write_text(out / "radiographs.md", summary(by_method, cases))
        if arguments.overlays and (len(folds) == len(grid) or arguments.method is None):
            with atomic_path(out / "radiographs.png") as draft:
                overlay_sheet(by_method, cases, arguments.overlays).save(draft)
    boxes = cases.groupby("method").size().to_dict()
    report({"runs": len(folds), "of": len(grid), "boxes": boxes}, arguments.json)


if __name__ == "__main__":
    main()
