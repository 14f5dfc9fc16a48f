"""How well clustered class names agree with published groupings, by the adjusted Rand index.

CIFAR-100 is built in. Give other trees with --tree, and other vectors with --vectors; sentence
models are downloaded if need be. Each tree is cut at the size of its finest level of groups.

--wordnet adds the figures with WordNet. --cifar100 FILE.npz adds those with that data's images.
"""

import statistics
import tempfile
from functools import partial
from pathlib import Path

from harness import argument_parser, report

from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.clustering import LINKAGES, cluster
from hierviz.hierarchy.comparison import adjusted_rand
from hierviz.hierarchy.embeddings.joined import side_by_side, with_senses
from hierviz.hierarchy.embeddings.sources import DEFAULT_SOURCE, find_source
from hierviz.hierarchy.embeddings.vectors import LabelVectors, embed_labels
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.wordnet.locating import open_wordnet
from hierviz.hierarchy.wordnet.senses import look_up
from hierviz.networks.backbones.catalog import DEFAULT_BACKBONE
from hierviz.runs.class_images import image_vectors
from hierviz.workspace.home import Workspace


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


def measure_joined(
    published: Hierarchy, source: str, cache: Path, images: LabelVectors | None
) -> dict[str, object]:
    """With the usual template and Ward linkage."""
    names, counts = published.classes, [published.group_counts[-2]]
    embed = partial(embed_labels, source=source, cache=cache, download=True)
    meanings = look_up(open_wordnet(cache, download=True), names)
    joined = with_senses(
        embed(names), meanings, lambda some, own: embed(some, descriptions=own, template="{}")
    )
    vectors = {"WordNet": joined}
    if images:
        vectors["WordNet and images"] = side_by_side(joined, images)
        vectors["names and images"] = side_by_side(embed(names), images)
        vectors["images alone"] = images.aligned_to(names)
    return {
        setting: agreement(published, cluster(names, each.vectors, counts))
        for setting, each in vectors.items()
    }


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--vectors", nargs="+", default=[DEFAULT_SOURCE, "all-mpnet-base-v2"])
    parser.add_argument("--tree", nargs="*", type=Path, default=[])
    parser.add_argument("--wordnet", action="store_true")
    parser.add_argument("--cifar100", metavar="FILE.npz")
    arguments = parser.parse_args()
    trees = {"cifar100": builtin_tree("cifar100")}
    trees |= {path.stem: Hierarchy.read(path) for path in arguments.tree}
    results: dict[str, object] = {}
    images = {}
    if arguments.cifar100:
        kept = Workspace.open().cache  # So that the features are computed only once.
        dataset = load_dataset(DataSpec(source=arguments.cifar100), cache=kept)
        images["cifar100"] = image_vectors(dataset, DEFAULT_BACKBONE, kept, download=True)
    with tempfile.TemporaryDirectory() as cache:
        for name, tree in trees.items():
            chance = (agreement(tree, tree.shuffled(seed)) for seed in range(20))
            results[f"{name}, random trees"] = statistics.mean(chance)
            for source in arguments.vectors:
                figures = measure(tree, source, Path(cache))
                if arguments.wordnet and "refused" not in figures:
                    figures |= measure_joined(tree, source, Path(cache), images.get(name))
                for setting, figure in figures.items():
                    results[f"{name}, {find_source(source).name}, {setting}"] = figure
    report(results, arguments.json)


if __name__ == "__main__":
    main()
