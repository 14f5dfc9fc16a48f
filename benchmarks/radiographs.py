"""Grad-CAM against NIH's boxes, out of fold, for the finished runs of a study in folds.

First train them with `hierviz study benchmarks/results/radiographs.toml`. Scores are kept with
the runs, so running this again resumes it.
"""

import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from harness import argument_parser, report
from PIL import Image, ImageDraw

from hierviz.files.atomic import atomic_path, write_bytes, write_text
from hierviz.files.tables.reading import csv_bytes
from hierviz.metrics.intervals import bootstrap_mean, proportion
from hierviz.metrics.wording import number_text, share_text
from hierviz.plots.overlay import legend, overlay
from hierviz.runs.data import run_dataset
from hierviz.runs.explain import RunMaps
from hierviz.runs.explain_sets import SetScoring
from hierviz.runs.studies.export import markdown_table
from hierviz.runs.studies.results import finished_trials
from hierviz.saliency.choices import MapChoice
from hierviz.saliency.overlap.counts import METRICS
from hierviz.saliency.overlap.scores import Scoring
from hierviz.saliency.overlap.summary import summarise_findings, summary_table
from hierviz.saliency.regions.cases import place_regions
from hierviz.saliency.regions.files import find_region_files, read_regions
from hierviz.wording import percent
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.studies import list_studies

METHODS = ("e2e", "he2e", "nscl")
TILE, CAPTION = 224, 18


@dataclass(frozen=True)
class Fold:
    method: str
    number: int
    task: SetScoring
    cases: pd.DataFrame


def scored_fold(workspace, trial, run, regions):
    dataset = run_dataset(workspace, run)
    task = SetScoring(RunMaps(run, lambda: dataset), place_regions(regions, dataset), MapChoice())
    scores = task.stored() or task.score(device=run.state.device)
    cases = scores.table(Scoring()).assign(method=trial.variant, fold=trial.fold)
    return Fold(trial.variant, trial.fold, task, cases)


def pooled_row(method, folds):
    """Each image counts once, from the fold that held it out; intervals count patients."""
    tree = folds[0].task.source.tree
    held_out = [fold.task.source.split_predictions("test") for fold in folds]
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


def summary(by_method, cases):
    pooled = pd.DataFrame(pooled_row(method, folds) for method, folds in by_method.items())
    parts = ["## Classification, out of fold", markdown_table(pooled)]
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
            parts += [f"## {title}", markdown_table(table.drop(columns="Metric"))]
    return "\n\n".join(parts) + "\n"


def overlay_sheet(by_method, cases, per_finding):
    """Boxes drawn at random, not for their scores: each method, then the two baselines."""
    complete = cases.groupby("id").filter(lambda rows: len(rows) == len(by_method))
    shuffled = complete.drop_duplicates("id").sample(frac=1, random_state=0)
    chosen = shuffled.groupby("finding").head(per_finding).sort_values("finding", kind="stable")
    step = TILE + CAPTION
    sheet = Image.new("RGB", (TILE * (len(by_method) + 3), step * len(chosen) + CAPTION), "white")
    pen = ImageDraw.Draw(sheet)
    pen.text((4, 3), legend(), fill="black")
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
    average = regions.average(regions.dataset.labels[row], row)
    maps.append((f"Average region: IoU {scores['average_iou']:.2f}", average))
    maps.append((f"Random weights: IoU {scores['random_iou']:.2f}", random))
    image, region = regions.dataset.inputs[row], regions.by_row[row].mask()
    for caption, heatmap in [(f"{case}, {scores['finding']}", None), *maps]:
        yield caption.replace("IoU nan", "empty"), overlay(image, heatmap, region, side=TILE)


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("--study", default="radiographs", help="its name in the workspace")
    parser.add_argument("--out", type=Path, required=True, help="a folder")
    parser.add_argument("--overlays", type=int, default=4, help="per finding, on the sheet")
    arguments, workspace = parser.parse_args(), Workspace.open()
    study = next((one for one in list_studies(workspace) if one.name == arguments.study), None)
    finished = finished_trials(workspace, study) if study else []
    if not finished:
        sys.exit(f"No run of the study '{arguments.study}' is finished.")
    regions = read_regions(*find_region_files(Path(finished[0][1].settings.data.source)))
    by_method = {}
    for trial, run in finished:
        if trial.variant in METHODS:
            fold = scored_fold(workspace, trial, run, regions)
            by_method.setdefault(trial.variant, []).append(fold)
    cases = pd.concat([f.cases for folds in by_method.values() for f in folds], ignore_index=True)
    write_bytes(arguments.out / "radiograph-boxes.csv", csv_bytes(cases.round(4)))
    write_text(arguments.out / "radiographs.md", summary(by_method, cases))
    with atomic_path(arguments.out / "radiographs.png") as draft:
        overlay_sheet(by_method, cases, arguments.overlays).save(draft)
    report({"boxes": cases.groupby("method").size().to_dict()}, arguments.json)


if __name__ == "__main__":
    main()
