"""Accuracy and severity of `prior` and its controls on CIFAR-100, from a few images a class.

Of each class, the first `--pool` training images are drawn from, the next five are validation
images, and the first 20 test images are scored. Every method is tuned by the same rule on the same
rows: by cross-validation on its training images alone, or with `--validation` on those 500.
"""

import time
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from harness import argument_parser, report
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from hierviz import Hierarchy
from hierviz.networks.backbones.catalog import DEFAULT_BACKBONE
from hierviz.networks.backbones.features import image_features
from hierviz.networks.backbones.locating import locate
from hierviz.networks.backbones.originals import ImageArrays
from hierviz.training.heads import LinearHead, choose_head
from hierviz.training.prior import prior_candidates
from hierviz.workspace.home import Workspace

CONTROLS = ("flat", "random")


def logistic_candidates(features: np.ndarray, labels: np.ndarray, classes: int) -> Iterator:
    """scikit-learn's own fits. `choose_head` adds the class frequencies back if they help."""
    for inverse_penalty in (10, 1, 100, 1000):
        model = LogisticRegression(C=inverse_penalty, class_weight="balanced", max_iter=1000)
        model.fit(features, labels)
        weights, bias = np.zeros((classes, features.shape[1])), np.zeros(classes)
        weights[model.classes_], bias[model.classes_] = model.coef_, model.intercept_
        yield LinearHead(weights, bias, {"C": inverse_penalty})


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--data", type=Path, required=True, help="cifar100.npz")
    parser.add_argument("--tree", type=Path, required=True)
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE)
    parser.add_argument("--pool", type=int, default=30)
    parser.add_argument("--draws", type=int, default=5)
    parser.add_argument("--sizes", nargs="+", default=["1", "2", "10", "tail"])
    parser.add_argument("--validation", action="store_true")
    arguments = parser.parse_args()
    warnings.filterwarnings("ignore", "The number of unique classes")

    data, model = np.load(arguments.data), locate(arguments.backbone)
    tree = Hierarchy.read(arguments.tree).aligned_to(data["class_names"])
    classes = len(tree.classes)

    def first_of_each_class(part: str, count: int) -> np.ndarray:
        labels = data[f"y_{part}"]
        rows = np.concatenate([np.flatnonzero(labels == one)[:count] for one in range(classes)])
        images = ImageArrays(data[f"x_{part}"][rows])
        return image_features(model, images, Workspace.open().cache).reshape(classes, count, -1)

    def labelled(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.concatenate(features), np.arange(classes).repeat(list(map(len, features)))

    training = first_of_each_class("train", arguments.pool + 5 * arguments.validation)
    validation = labelled(training[:, arguments.pool :]) if arguments.validation else None
    test, truth = labelled(first_of_each_class("test", 20))

    distances = tree.distance(np.arange(classes)[:, None], np.arange(classes))

    def scores(head: LinearHead, min_risk: bool = False) -> tuple[float, float]:
        logits = head.logits(test)
        answers = (-softmax(logits, axis=1) @ distances if min_risk else logits).argmax(axis=1)
        return 100 * (answers == truth).mean(), tree.distance(truth, answers).mean() / tree.depth

    def one_draw(size: str, seed: int) -> dict[str, tuple[float, float]]:
        random = np.random.default_rng(seed)
        tail = random.permutation(np.geomspace(1, arguments.pool, classes).round().astype(int))
        counts = tail if size == "tail" else [int(size)] * classes
        pools = zip(training[:, : arguments.pool], counts, strict=True)
        drawn = labelled([random.permutation(pool)[:count] for pool, count in pools])
        methods = {
            "logistic": partial(logistic_candidates, classes=classes),
            "flat": partial(prior_candidates, tree=Hierarchy.flat(tree.classes)),
            "random": partial(prior_candidates, tree=tree.shuffled(seed)),
            "tree": partial(prior_candidates, tree=tree),
        }
        row = {}
        for name, candidates in methods.items():
            start = time.process_time()
            head = choose_head(candidates, *drawn, tree, validation=validation, seed=seed)
            fit_seconds[name] = max(fit_seconds.get(name, 0), time.process_time() - start)
            row[name] = scores(head)
            if name == "flat":  # The tree, used only to decide.
                row["flat_min_risk"] = scores(head, min_risk=True)
        for name in CONTROLS:  # A bound on what any tuning could do for a control.
            tried = map(scores, methods[name](*drawn))
            row[f"{name}_tuned_on_test"] = min(tried, key=lambda pair: pair[1])
        return row

    results, fit_seconds = {}, {}
    for size in arguments.sizes:
        draws = [one_draw(size, seed) for seed in range(arguments.draws)]
        table = {name: np.array([row[name] for row in draws]) for name in draws[0]}
        for name, values in table.items():
            accuracy, severity = values.mean(axis=0)
            gains = 100 * (1 - table["tree"][:, 1] / values[:, 1])
            results[f"{size} {name}"] = {
                "accuracy": round(float(accuracy), 1),
                "severity": round(float(severity), 4),
                "tree_lower_by_percent": round(float(gains.mean()), 1),
                "standard_error": round(float(gains.std() / max(len(gains) - 1, 1) ** 0.5), 1),
            }
    report(results | {"longest_fit_cpu_seconds": fit_seconds}, arguments.json)


if __name__ == "__main__":
    main()
