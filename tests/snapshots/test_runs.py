"""The commands that make or use a model."""

import pandas as pd

from tests.support.backbones import tiny_timm, with_config
from tests.support.snapshot_inputs import CLASSES
from tests.support.snapshots import json_text

# Processors round sums of 32-bit floats differently, and training carries that forward.
TOLERANCE = 0.005
ON_TREE = "--tree tree.csv --threads 1 --device cpu"
TINY = f"{ON_TREE} --model tiny.toml --precision float32"


def test_a_run_on_a_table(command, report, snapshot, tmp_path):
    trained = command(f"train --data rows.csv {ON_TREE} --vectors tree --budget 6 --json").json
    run = trained["run"]
    command(f"predict {run} new-rows.csv --out OUT/answers.csv")
    texts = {
        "train-table.json": json_text(trained),
        "resume.json": json_text(command(f"resume {run} --json").json),
        "runs.json": json_text(command("runs --json").json),
        "score-run.json": json_text(command(f"score {run} --heads --json").json),
        "predict.csv": pd.read_csv(tmp_path / "answers.csv").to_csv(
            index=False, float_format="%.4f"
        ),
        "report-run.txt": report(run),
    }
    snapshot(texts, TOLERANCE)


def test_a_run_on_photos(command, snapshot):
    ended = command(f"train --data photos {TINY} --method e2e --json")
    snapshot({"train-photos.json": json_text(ended.json)}, TOLERANCE)


def test_a_run_with_several_findings(command, snapshot):
    ended = command(f"train --data films.csv --multi-label {TINY} --json")
    snapshot({"train-findings.json": json_text(ended.json)}, TOLERANCE)


def test_labels(command, snapshot):
    snapshot({"labels.json": json_text(command("labels --data rows.csv --json").json)}, TOLERANCE)


def test_a_study(command, snapshot):
    snapshot({"study.json": json_text(command("study study.toml --test --json").json)}, TOLERANCE)


def test_a_collected_model(command, snapshot, tmp_path):
    with_config(tiny_timm(tmp_path / "model"), label_names=CLASSES)
    ended = command(f"collect OUT/model --data photos {ON_TREE} --json")
    snapshot({"collect.json": json_text(ended.json)}, TOLERANCE)
