"""One set of predictions, written as many tools write it, always gives the same cases."""

import json
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from hierviz.hierarchy.formats.class_lists import class_list_from_text
from hierviz.predictions.files.opening import FileOptions, read_predictions


class Model:
    """Invented answers. Every class is true at least once, and is answered rightly once."""

    def __init__(self, seed):
        self.random = random = np.random.default_rng(seed)
        self.names = random.permutation(["cod", "hake", "sea bass", "ling", "skate"])[
            : 2 + seed % 4
        ]
        width, count = len(self.names), int(random.integers(40, 90))
        self.codes = np.r_[np.arange(width), random.integers(width, size=count - width)]
        self.logits = random.normal(size=(count, width)) + 1.5 * np.eye(width)[self.codes]
        self.logits[:width] += 9 * np.eye(width)
        self.p = np.exp(self.logits) / np.exp(self.logits).sum(axis=1, keepdims=True)
        self.best, self.sure = self.p.argmax(axis=1), self.p.max(axis=1)
        self.true, self.answer = self.names[self.codes], self.names[self.best]
        self.ids = [f"fish-{n}" for n in random.permutation(count)]
        self.facts = {"Months": random.integers(60, size=count), "depth": random.random(count) * 90}

    def each(self, pattern, values):
        return {
            pattern.format(name): column for name, column in zip(self.names, values.T, strict=True)
        }

    @property
    def one_hot(self):
        return np.eye(len(self.names), dtype=int)[self.codes]

    def numbered(self, codes):
        return [f"{code + 1}:{self.names[code]}" for code in codes]


LAYOUTS = {
    "plain": lambda m: [{"true": m.true, "predicted": m.answer, **m.facts}],
    "probabilities": lambda m: [{"id": m.ids, "true": m.true, **m.each("p:{}", m.p)}],
    "percentages": lambda m: [{"label": m.true, **m.each("prob_{}", 100 * m.p)}],
    "logits": lambda m: [{"y_true": m.true, **m.each("logit:{}", m.logits)}],
    "caret": lambda m: [{"obs": m.true, "pred": m.answer, **m.each("{}", m.p)}],
    "tidymodels": lambda m: [{"Fish": m.true, ".pred_class": m.answer, **m.each(".pred_{}", m.p)}],
    "tidymodels, no class": lambda m: [{"Fish": m.true, **m.each(".pred_{}", m.p)}],
    "pycaret 2": lambda m: [{"Caught": m.true, "Label": m.answer, "Score": m.sure, **m.facts}],
    "pycaret 3": lambda m: [
        {"Caught": m.true, "prediction_label": m.answer, "prediction_score": m.sure, **m.facts}
    ],
    "pycaret 3, raw scores": lambda m: [
        {"Caught": m.true, "prediction_label": m.answer, **m.each("prediction_score_{}", m.p)}
    ],
    "weka": lambda m: [
        {
            "inst#": range(1, len(m.true) + 1),
            "actual": m.numbered(m.codes),
            "predicted": m.numbered(m.best),
            "error": np.where(m.codes == m.best, "", "+"),
            "prediction": m.sure,
        }
    ],
    "transformers": lambda m: [
        {"label": m.codes, "label_text": m.true, "prediction": [f"LABEL_{n}" for n in m.best]}
    ],
    "suffixes": lambda m: [{"fish_true": m.true, "fish_pred": m.answer}],
    "language model": lambda m: [{"label": m.true, "response": [f'"{a}".' for a in m.answer]}],
    "class list": lambda m: [{"true": m.true, "predicted": [f"{n:.2E}" for n in m.best]}],
    "one-hot": lambda m: [{**m.each("true:{}", m.one_hot), **m.each("score:{}", m.p)}],
    "counts": lambda m: [
        pd.DataFrame({"true": m.true, "pred": m.answer})
        .value_counts()
        .reset_index()
        .to_dict("list")
    ],
    "kaggle": lambda m: [{"Id": m.ids, "Label": m.answer}, {"Id": m.ids, "Label": m.true}],
    "kaggle, digits": lambda m: [
        {"ImageId": range(1, len(m.ids) + 1), "Label": m.best},
        {"ImageId": range(1, len(m.ids) + 1), "Label": m.codes},
    ],
    "pycaret 2, target": lambda m: [{"target": m.true, "Label": m.answer, "Score": m.sure}],
    "kaggle, own names": lambda m: [
        {"Fish": m.ids, "Kind": m.answer},
        {"Fish": m.ids, "Kind": m.true, **m.facts},
    ],
    "kaggle, probabilities": lambda m: [
        {"img": m.ids, **m.each("{}", m.p)},
        {"img": m.ids, "Expected": m.true, "Usage": ["Public"] * len(m.ids)},
    ],
    "one-hot, two tables": lambda m: [
        {"image": m.ids, **m.each("{}", m.p)},
        {"image": m.ids, **m.each("{}", m.one_hot.astype(float))},
    ],
    "answers and one-hot": lambda m: [
        {"id": m.ids, "label": m.answer},
        {"id": m.ids, **m.each("{}", m.one_hot)},
    ],
    "yolo": lambda m: [
        {
            "file": [f"val/{i}.jpg" for i in m.ids],
            "name": m.answer,
            "class": m.best,
            "confidence": m.sure,
        },
        {"image_id": m.ids, "species": m.true},
    ],
}
WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "index.csv": lambda table, path: table.to_csv(path, index_label="Unnamed: 0"),
    "eu.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "parquet": lambda table, path: table.to_parquet(path, index=False),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
}


def assert_same(model, found):
    """The confusion matrix, which gives every figure, and each true class's probabilities."""
    names = np.array(found.class_names)
    pairs = Counter(zip(names[found.true], names[found.predicted], strict=True))
    assert pairs == Counter(zip(model.true, model.answer, strict=True))
    if found.probabilities is not None:
        given = found.probabilities[np.arange(len(found)), found.true]
        expected = model.p[np.arange(len(found)), model.codes]
        np.testing.assert_allclose(np.sort(given), np.sort(expected), atol=1e-6)
    assert set(() if found.columns is None else found.columns) <= {*model.facts, "Usage"}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_in_every_format_gives_the_same_cases(tmp_path, layout):
    for seed, (ending, write) in enumerate(WRITERS.items(), list(LAYOUTS).index(layout)):
        model, paths = Model(seed), [tmp_path / f"{name}.{ending}" for name in ("model", "truth")]
        tables = [pd.DataFrame(columns) for columns in LAYOUTS[layout](model)]
        for table, path in zip(tables, paths, strict=False):
            rows, columns = map(model.random.permutation, table.shape)
            write(table.iloc[rows, columns].reset_index(drop=True), path)
        lines = "\n".join(f"{number} {name}" for number, name in enumerate(model.names))
        listed = class_list_from_text(lines) if layout in ("class list", "kaggle, digits") else None
        options = FileOptions(listed, paths[1] if len(tables) > 1 else None)
        found = read_predictions(paths[0], options).test
        assert_same(model, found)
        assert (found.probabilities is not None) == any(model.names[0] in c for c in tables[0])


@pytest.mark.parametrize("seed", range(3))
def test_so_do_arrays_a_matrix_and_a_pipelines_output(tmp_path, seed):
    model = Model(seed)
    np.savez(tmp_path / "keras.npz", y_pred=model.p, y_true=model.one_hot, classes=model.names)
    np.savez(
        tmp_path / "trainer.npz",
        predictions=model.logits,
        label_ids=model.codes,
        classes=model.names,
    )
    matrix = pd.crosstab(model.true, model.answer).sample(frac=1, random_state=seed)
    matrix.to_csv(tmp_path / "matrix.csv", index_label="true \\ predicted")
    rows = (
        {
            "gold": true,
            "output": [{"label": n, "score": s} for n, s in zip(model.names, p, strict=True)],
        }
        for true, p in zip(model.true, model.p, strict=True)
    )
    (tmp_path / "pipeline.jsonl").write_text("\n".join(map(json.dumps, rows)))
    top = (
        {"gold": t, "output": [{"label": a, "score": 0.9}]}
        for t, a in zip(model.true, model.answer, strict=True)
    )
    (tmp_path / "top.jsonl").write_text("\n".join(map(json.dumps, top)))
    lists = pd.DataFrame({"label": model.codes, "logits": list(model.logits)})
    lists.to_parquet(tmp_path / "lists.parquet")
    listed = class_list_from_text("\n".join(model.names))
    for path in tmp_path.glob("*.*"):
        found = read_predictions(path, FileOptions(listed if path.stem == "lists" else None)).test
        assert_same(model, found)
        assert (found.probabilities is None) == (path.stem in ("matrix", "top"))
