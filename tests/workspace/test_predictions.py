import json

import numpy as np
import pandas as pd
import pytest

from hierviz.errors import InputError
from hierviz.predictions.classes import HeadPredictions, Predictions
from hierviz.workspace.models.predictions import load_predictions, save_predictions

FULL = Predictions(
    ("NA", "字"),
    true=np.array([0, 1]),
    predicted=np.array([1, 1]),
    ids=np.array(["01", "=b"]),
    probabilities=np.array([[0.25, 0.75], [0, 1]], np.float32),
    groups=np.array(["p", "p"]),
    paths=np.array(["a.png", "b.png"], dtype=object),
    columns=pd.DataFrame({"sex": ["F", None], "age": [61, 7], "size": [np.nan, 0.5]}),
    features=np.eye(2, dtype=np.float16),
    heads=(HeadPredictions(1, 0, np.array([0, 1])),),
)


def resaved(path, **changes):
    with np.load(path) as stored:
        arrays = {**stored, **changes}
    np.savez(path, **arrays)


def test_everything_comes_back(tmp_path):
    save_predictions(tmp_path / "p.npz", FULL)
    loaded = load_predictions(tmp_path / "p.npz")
    for name in ("true", "predicted", "ids", "probabilities", "groups", "paths", "features"):
        assert getattr(loaded, name).tolist() == getattr(FULL, name).tolist()
    pd.testing.assert_frame_equal(loaded.columns, FULL.columns)
    (head,) = loaded.heads
    assert (head.stage, head.level, head.predicted.tolist()) == (1, 0, [0, 1])
    assert loaded.class_names == FULL.class_names


@pytest.mark.parametrize(
    "changes",
    [
        {"features": np.array([{}, {}], dtype=object)},
        {"true": np.array([0, 2])},
        {"predicted": np.array([0])},
    ],
    ids=["pickled", "unknown class", "short"],
)
def test_a_tampered_file_is_refused(tmp_path, changes):
    save_predictions(tmp_path / "p.npz", FULL)
    resaved(tmp_path / "p.npz", **changes)
    with pytest.raises(InputError, match="damaged"):
        load_predictions(tmp_path / "p.npz")


def test_a_cut_or_newer_file_is_refused(tmp_path):
    path = tmp_path / "p.npz"
    save_predictions(path, FULL)
    resaved(path, record=np.frombuffer(json.dumps({"format": 99}).encode(), np.uint8))
    with pytest.raises(InputError, match="newer hierviz"):
        load_predictions(path)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(InputError, match="damaged"):
        load_predictions(path)
