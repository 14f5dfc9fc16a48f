"""Predictions on photos of which the dark cats fail, and so do the dogs of one ward."""

import numpy as np
import pandas as pd
from PIL import Image

CASES = 120
ROWS = np.arange(CASES)
IS_DARK, IS_OF_WARD = (ROWS < 60) & (ROWS % 4 == 0), (ROWS >= 60) & (ROWS % 3 == 0)


def write_predictions(folder, ward="East"):
    random, true = np.random.default_rng(0), np.where(ROWS < 60, "cat", "dog")
    paths = [folder / f"{row}.png" for row in ROWS]
    for path, is_dark in zip(paths, IS_DARK, strict=True):
        pixels = random.integers(0, 50, (32, 32, 3)) + (0 if is_dark else [200, 120, 60])
        Image.fromarray(pixels.astype(np.uint8)).save(path)
    table = {
        "id": [f"case-{row}" for row in ROWS],
        "true": true,
        "predicted": np.where(IS_DARK | IS_OF_WARD, true[::-1], true),
        "path": paths,
        "ward": np.where(ROWS % 3 == 0, ward, "West"),
    }
    pd.DataFrame(table).to_csv(folder / "predictions.csv", index=False)
    return folder / "predictions.csv"


def ids_of(mask):
    return [f"case-{row}" for row in ROWS[mask]]
