"""The small files that the snapshots are made from. They are written without hierviz."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

GROUPS = {
    "No Finding": ("normal", "normal"),
    "Cardiomegaly": ("finding", "heart"),
    "Edema": ("finding", "lung"),
    "Consolidation": ("finding", "lung"),
    "Effusion": ("finding", "pleural"),
}
CLASSES = tuple(GROUPS)
FINDINGS = CLASSES[1:]
CASES = 240

RECIPE = """
[network]
widths = [8, 8]
head_width = 8

[schedule]
epochs = 3
batch_size = 16
learning_rate = 0.03
"""
STUDY = """
data = "rows.csv"
tree = "tree.csv"
methods = ["e2e", "nscl"]
vectors = "tree"
seeds = [0, 1]
threads = 1
options = {budget = 3}
"""


def write_inputs(folder: Path) -> Path:
    # NumPy promises that RandomState's numbers never change.
    random = np.random.RandomState(0)
    tree = [",".join((*groups, name)) for name, groups in GROUPS.items()]
    texts = {
        "tree.csv": "\n".join(["level1,level2,label", *tree]),
        "words.txt": "cat\ndog\nbus\nvan\n",
        "words.vec": "4 2\ncat 1 0.1\ndog 1 0\nbus 0 1\nvan 0.2 1\n",
        "tiny.toml": RECIPE,
        "study.toml": STUDY,
    }
    for name, text in texts.items():
        (folder / name).write_text(text, encoding="utf-8")
    for write in (_one_class, _findings, _rows, _photos, _maps):
        write(folder, random)
    return folder


def _people() -> pd.DataFrame:
    """Two cases a patient."""
    rows = np.arange(CASES)
    return pd.DataFrame(
        {
            "id": [f"case{row}" for row in rows],
            "group": [f"patient{row // 2}" for row in rows],
            "path": [f"photos/{CLASSES[row % 5]}/{row % 16}.png" for row in rows],
            "sex": np.where(rows // 2 % 2, "F", "M"),
            "view": np.where(rows % 3, "PA", "AP"),
        }
    )


def _one_class(folder, random):
    """Two models on the same cases. The first is much worse on the view AP."""
    people = _people()
    true = random.choice(len(CLASSES), CASES, p=[0.4, 0.15, 0.15, 0.15, 0.15])
    people["true"] = np.array(CLASSES)[true]
    skills = {"classes": np.where(people["view"] == "AP", 0.6, 3.0)[:, None], "classes-b": 1.4}
    for name, skill in skills.items():
        odds = np.exp(random.normal(size=(CASES, 5)) + skill * np.eye(5)[true])
        shares = (odds / odds.sum(axis=1, keepdims=True)).round(6)
        table = people.assign(predicted=np.array(CLASSES)[shares.argmax(axis=1)])
        table[[f"p:{each}" for each in CLASSES]] = shares
        table.to_csv(folder / f"{name}.csv", index=False)
    table[["true", "predicted"]].to_csv(folder / "labels-only.csv", index=False)


def _findings(folder, random):
    """Two models on the same cases. The first misses Edema on the view AP."""
    people = _people()
    truth = random.uniform(size=(CASES, 4)) < [0.2, 0.35, 0.08, 0.25]
    people[[f"true:{each}" for each in FINDINGS]] = truth.astype(int)
    uneven = np.full((CASES, 4), 2.6)
    uneven[people["view"] == "AP", 1] = 0.2
    for name, skill in {"findings": uneven, "findings-b": 1.5}.items():
        logits = random.normal(size=(CASES, 4)) + skill * truth - 1.5
        table = people.copy()
        table[[f"p:{each}" for each in FINDINGS]] = (1 / (1 + np.exp(-logits))).round(6)
        table.to_csv(folder / f"{name}.csv", index=False)


def _rows(folder, random):
    labels = np.arange(200) % 5
    columns = {
        "id": [f"row{row}" for row in range(200)],
        "size": (labels + random.normal(0, 0.35, 200)).round(3),
        "weight": (labels % 2 + random.normal(0, 0.4, 200)).round(3),
        "colour": random.choice(["red", "green"], 200),
        "label": np.array(CLASSES)[labels],
    }
    table = pd.DataFrame(columns)
    table.to_csv(folder / "rows.csv", index=False)
    table.drop(columns="label").head(6).to_csv(folder / "new-rows.csv", index=False)


def _photos(folder, random):
    """A folder for each class, in the class's colour, and a table that gives some two findings."""
    colours = [(20, 20, 20), (170, 0, 0), (0, 170, 0), (0, 170, 170), (0, 0, 170)]
    rows = []
    for name, colour in zip(CLASSES, colours, strict=True):
        (folder / "photos" / name).mkdir(parents=True)
        for number in range(16):
            path = f"photos/{name}/{number}.png"
            pixels = random.randint(0, 80, (8, 8, 3)) + colour
            Image.fromarray(pixels.astype(np.uint8)).save(folder / path)
            rows.append((path, "Edema|Consolidation" if name == "Consolidation" else name))
    pd.DataFrame(rows, columns=["path", "label"]).to_csv(folder / "films.csv", index=False)


def _maps(folder, random):
    square = [[2, 2], [5, 2], [5, 5], [2, 5]]
    regions = {name: {"img_size": [8, 8], "Edema": [square]} for name in "abc"}
    (folder / "regions.json").write_text(json.dumps(regions), encoding="utf-8")
    blob = np.pad(np.ones((3, 3)), ((2, 3), (2, 3)))
    maps = {
        f"{name}|Edema": np.roll(blob, 2 * shift, axis=1) + random.uniform(0, 0.2, (8, 8))
        for shift, name in enumerate("abcd")
    }
    np.savez(folder / "maps.npz", **maps)
