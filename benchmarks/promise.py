"""Whether promises of correctness are kept, and how far the answers reach beside abstaining.

Each split sets the threshold on some cases and judges it on all the others. Abstaining is the same
rule on the same splits with no groups to answer with: a class or nothing.
"""

from pathlib import Path

import numpy as np
from harness import argument_parser, report

from hierviz.hierarchy.formats.reading import read_class_list
from hierviz.hierarchy.tree import Hierarchy
from hierviz.metrics.decisions.back_off import promised_back_off
from hierviz.predictions.files.opening import FileOptions
from hierviz.workspace.home import Workspace
from hierviz.workspace.scoring import open_on_tree

PROMISES = (0.9, 0.95, 0.99)


def models(data: Path):
    workspace, tree = Workspace.open(), str(data / "hierarchies/cifar100_5level.csv")
    news = data / "label-errors"
    beside = FileOptions(read_class_list(news / "20news_classes.txt"), news / "20news_labels.npy")
    sources = {
        "CIFAR-100 e2e": (data / "predictions/cifar100_e2e.csv.gz", tree),
        "CIFAR-100 nscl": (data / "predictions/cifar100_nscl.csv.gz", tree),
        "20 Newsgroups": (news / "20news_probabilities.npy", "dotted", beside),
    }
    for name, (path, *options) in sources.items():
        (result,), named = open_on_tree(workspace, [str(path)], *options)
        yield name, result.predictions().on(named.hierarchy), named.hierarchy


def measure(cases, tree, splits, calibration_cases):
    """By promise, arrays over the splits: correctness and reach, then both when abstaining."""
    random, trees = np.random.default_rng(0), (tree, Hierarchy.flat(tree.classes))
    found = {promise: [] for promise in PROMISES}
    for _ in range(splits):
        order = random.permutation(len(cases))
        calibration, test = map(cases.subset, np.split(order, [calibration_cases]))
        for promise, rows in found.items():
            both = (promised_back_off(test, calibration, each, promise) for each in trees)
            rows.append([figure for one in both for figure in (one.correct.value, one.reach)])
    return {promise: np.array(rows).T for promise, rows in found.items()}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("data", type=Path, help="holds predictions/, hierarchies/, label-errors/")
    parser.add_argument("--splits", type=int, default=200)
    parser.add_argument("--calibration-cases", type=int, default=1000)
    arguments = parser.parse_args()
    results = {}
    for name, cases, tree in models(arguments.data):
        results[f"{name}, accuracy"] = float(np.mean(cases.true == cases.predicted))
        measured = measure(cases, tree, arguments.splits, arguments.calibration_cases)
        for promise, (correct, reach, flat_correct, flat_reach) in measured.items():
            figures = {
                "correctness": correct.mean(),
                "its deviation": correct.std(),
                "reach": reach.mean(),
                "correctness abstaining": flat_correct.mean(),
                "reach abstaining": flat_reach.mean(),
            }
            results[f"{name}, {promise:.0%}"] = {k: round(float(v), 4) for k, v in figures.items()}
    report(results, arguments.json)


if __name__ == "__main__":
    main()
