"""How well clustered class names agree with published groupings, by the adjusted Rand index.

CIFAR-100 is built in. Give other trees with --tree, and other vectors with --vectors; sentence
models are downloaded if need be. Each tree is cut at the size of its finest level of groups.
"""

import statistics
import tempfile
from pathlib import Path

from harness import argument_parser, report

from hierviz.embeddings.sources import DEFAULT_SOURCE, find_source
from hierviz.embeddings.vectors import embed_labels
from hierviz.errors import InputError
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.clustering import LINKAGES, cluster
from hierviz.hierarchy.comparison import adjusted_rand
from hierviz.hierarchy.tree import Hierarchy


def agreement(published: Hierarchy, found: Hierarchy) -> float:
    return adjusted_rand(published.group_index[-2], found.group_index[-2])


def measure(published: Hierarchy, source: str, cache: Path) -> dict[str, object]:
    names, counts = published.classes, [published.group_counts[-2]]
    figures: dict[str, object] = {}
    usual = find_source(source).template
    for template in dict.fromkeys([usual, "{}"]):
        try:
            embedded = embed_labels(names, source, cache=cache, template=template, download=True)
        except InputError as error:
            return {"refused": str(error)}
        for linkage in LINKAGES if template == usual else ["ward"]:
            found = cluster(names, embedded.vectors, counts, linkage)
            figures[f"'{template}', {linkage}"] = agreement(published, found)
    return figures


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--vectors", nargs="+", default=[DEFAULT_SOURCE, "all-mpnet-base-v2"])
    parser.add_argument("--tree", nargs="*", type=Path, default=[])
    arguments = parser.parse_args()
    trees = {"cifar100": builtin_tree("cifar100")}
    trees |= {path.stem: Hierarchy.read(path) for path in arguments.tree}
    results: dict[str, object] = {}
    with tempfile.TemporaryDirectory() as cache:
        for name, tree in trees.items():
            chance = (agreement(tree, tree.shuffled(seed)) for seed in range(20))
            results[f"{name}, random trees"] = statistics.mean(chance)
            for source in arguments.vectors:
                for setting, figure in measure(tree, source, Path(cache)).items():
                    results[f"{name}, {find_source(source).name}, {setting}"] = figure
    report(results, arguments.json)


if __name__ == "__main__":
    main()
