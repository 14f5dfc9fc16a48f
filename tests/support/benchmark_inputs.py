"""Toy stand-ins for the data and the backbone that the benchmarks are run on."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from hierviz.hierarchy.builtin import builtin_tree
from hierviz.networks.backbones.catalog import DEFAULT_BACKBONE
from tests.support.backbones import tiny_dual, tiny_vit
from tests.support.runs import write_photos, write_recipe
from tests.support.sentences import write_messages, write_model


def write_inputs(folder: Path) -> Path:
    random, tree = np.random.default_rng(0), builtin_tree("cifar100")
    for name in ("hierarchies", "predictions", "label-errors", "chest"):
        (folder / name).mkdir()
    tree.write(folder / "hierarchies" / "cifar100_5level.csv")
    _images(folder / "cifar100.npz", tree.classes, random, side=8, train=4, test=1)
    _images(folder / "cifar10.npz", builtin_tree("cifar10").classes, random, 32, train=1, test=10)
    _word_vectors(folder / "words.vec", tree.classes, random)
    _probabilities(folder, tree.classes, random)
    _chest(folder / "chest", random)
    _hub_cache(folder / "hub")
    tiny_dual(folder / "dual")
    write_photos(folder / "photos", each=80)
    write_recipe(folder)
    _texts(folder / "texts")
    return folder


def _images(path, names, random, side, train, test):
    """Noise around a colour for each class, with so many images a class."""
    colours, arrays = random.integers(0, 190, (len(names), 1, 1, 3)), {}
    for part, each in (("train", train), ("test", test)):
        labels = np.tile(np.arange(len(names)), each)
        pixels = colours[labels] + random.integers(0, 60, (len(labels), side, side, 3))
        arrays |= {f"x_{part}": pixels.astype(np.uint8), f"y_{part}": labels}
    np.savez(path, class_names=names, **arrays)


def _texts(folder):
    write_model(folder)
    write_messages(folder).rename(folder / "queries.csv")
    (folder / "out_of_scope.csv").write_text("message\nqq qq\nthe the\n", encoding="utf-8")


def _word_vectors(path, names, random):
    words = sorted({word for name in names for word in re.findall("[a-z]+", name)})
    lines = [" ".join([word, *map(str, random.normal(size=8).round(3))]) for word in words]
    path.write_text("\n".join([f"{len(words)} 8", *lines, ""]), encoding="utf-8")


def _probabilities(folder, names, random):
    def answers(classes):
        true = np.arange(300) % classes
        odds = np.exp(random.normal(size=(300, classes)) + 5 * np.eye(classes)[true])
        return true, odds / odds.sum(axis=1, keepdims=True)

    true, shares = answers(len(names))
    table = pd.DataFrame(shares, columns=[f"p:{name}" for name in names])
    table = table.assign(true=np.array(names)[true])
    for method in ("e2e", "nscl"):
        table.to_csv(folder / "predictions" / f"cifar100_{method}.csv.gz", index=False)
    news = folder / "label-errors"
    (news / "20news_classes.txt").write_text("sci.med\nsci.space\nrec.autos\n", encoding="utf-8")
    for name, values in zip(("labels", "probabilities"), answers(3), strict=True):
        np.save(news / f"20news_{name}.npy", values)


def _chest(folder, random):
    findings = np.array(["Atelectasis", "Edema"])
    films = pd.Index([f"{number:08}_000.png" for number in range(200)], name="Image Index")
    present = random.random((len(films), 2)) < [0.4, 0.2]
    scores = 1 / (1 + np.exp(1 - 1.5 * present - random.normal(size=present.shape)))
    pd.DataFrame(scores, films, [f"prob_{name}" for name in findings]).to_csv(
        folder / "scores.csv.gz"
    )
    truth = {
        "Finding Labels": ["|".join(findings[row]) or "No Finding" for row in present],
        "Patient ID": np.arange(len(films)) // 2,
        "View Position": np.resize(["AP", "PA", "PA"], len(films)),
    }
    pd.DataFrame(truth, films).to_csv(folder / "truth.csv.gz")


def _hub_cache(folder):
    """A Hugging Face cache that holds a tiny ViT under the default backbone's name."""
    model, commit = folder / f"models--{DEFAULT_BACKBONE.replace('/', '--')}", "0" * 40
    tiny_vit(model / "snapshots" / commit)
    (model / "refs").mkdir()
    (model / "refs" / "main").write_text(commit, encoding="utf-8")
