"""Making a tree: by cutting the dendrogram of a vector per class, or by the names' prefixes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz import limits
from hierviz.errors import InputError, listing
from hierviz.hierarchy.levelling import levelled_paths
from hierviz.hierarchy.names import name_key, name_words
from hierviz.hierarchy.naming import Naming
from hierviz.hierarchy.tree import Hierarchy, Indices

LINKAGES = ("ward", "average", "complete", "single")
_MOST_SUGGESTED_LEVELS = 4


@dataclass(frozen=True, eq=False)
class Dendrogram:
    names: tuple[str, ...]
    vectors: NDArray[np.float64]
    merges: NDArray[np.float64]
    """SciPy's linkage matrix."""

    @classmethod
    def of(
        cls, class_names: Sequence[str], vectors: NDArray[np.floating[Any]], linkage: str = "ward"
    ) -> "Dendrogram":
        """Ward merges by Euclidean distance between unit vectors, the others by cosine."""
        from scipy.cluster import hierarchy

        if linkage not in LINKAGES:
            raise InputError(f"There is no linkage '{linkage}'. Choose from {listing(LINKAGES)}.")
        limits.CLUSTERED_CLASSES.check(len(class_names), "The list")
        names = Hierarchy.flat(class_names).classes
        unit = vectors / np.linalg.norm(vectors.astype(np.float64), axis=1, keepdims=True)
        metric = "euclidean" if linkage == "ward" else "cosine"
        return cls(names, unit, hierarchy.linkage(unit, linkage, metric))

    def cut(
        self, group_counts: Iterable[int] | None = None, naming: Naming | None = None
    ) -> Hierarchy:
        """A level for each count; the classes are always the last level."""
        counts = self.suggested_counts() if group_counts is None else sorted(set(group_counts))
        size = len(self.names)
        if wrong := [count for count in counts if not 1 <= count <= size]:
            raise InputError(
                f"{size} classes cannot be cut into {wrong[0]} groups. Use counts from 2 to {size}."
            )
        counts = [count for count in counts if 1 < count < size]
        limits.TREE_DEPTH.check(len(counts) + 1, "The tree")
        partitions = [self._partition(count) for count in counts]
        chains = [
            [(level, int(partition[label])) for level, partition in enumerate(partitions)]
            for label in range(size)
        ]
        groups = {
            (level, group): self._most_central_first(np.flatnonzero(partition == group))
            for level, partition in enumerate(partitions)
            for group in np.unique(partition).tolist()
        }
        names = (naming or Naming()).names(groups)
        return Hierarchy(levelled_paths(self.names, chains, names.__getitem__))

    def suggested_counts(self) -> list[int]:
        """In each of a few geometric ranges of counts, the cut with the widest gap."""
        size = len(self.names)
        if size < 3:
            return []
        levels = min(_MOST_SUGGESTED_LEVELS, max(1, round(math.log(size, 4))))
        edges = np.unique(np.geomspace(2, max(3, 0.7 * size), levels + 1).round().astype(int))
        heights = self.merges[::-1, 2]
        counts: list[int] = []
        for low, high in pairwise(edges.tolist()):
            # Neighbouring cuts would make two nearly equal levels.
            low = min(max(low, 2 * max(counts, default=0)), high - 1)
            counts.append(max(range(low, high), key=lambda k: heights[k - 2] - heights[k - 1]))
        return counts

    def leaf_order(self) -> Indices:
        from scipy.cluster import hierarchy

        return np.asarray(hierarchy.leaves_list(self.merges), dtype=np.int64)

    def _partition(self, count: int) -> Indices:
        from scipy.cluster import hierarchy

        # Cut by the order of merging, so that tied heights still give exactly `count` groups.
        ranked = self.merges.copy()
        ranked[:, 2] = np.arange(1, len(ranked) + 1)
        groups = hierarchy.fcluster(ranked, len(self.names) - count, "distance")
        return np.asarray(groups, dtype=np.int64)

    def _most_central_first(self, members: Indices) -> list[str]:
        centrality = self.vectors[members] @ self.vectors[members].mean(axis=0)
        ranked = members[np.argsort(-centrality.round(6), kind="stable")]
        return [self.names[member] for member in ranked]


def cluster(
    class_names: Sequence[str],
    vectors: NDArray[np.floating[Any]],
    group_counts: Iterable[int] | None = None,
    linkage: str = "ward",
) -> Hierarchy:
    """Cluster the vectors and cut at `group_counts`, or at the suggested counts."""
    return Dendrogram.of(class_names, vectors, linkage).cut(group_counts)


def parse_counts(text: str) -> list[int]:
    counts = text.replace(",", " ").split()
    if not counts or not all(count.isdecimal() and len(count) < 10 for count in counts):
        raise InputError(f"Give the groups per level as whole numbers such as 2,3,8, not '{text}'.")
    return [int(count) for count in counts]


def group_by_prefix(class_names: Sequence[str], separator: str | None = None) -> Hierarchy:
    """A level for each leading word, or part before `separator`, that groups some classes."""
    spelling: dict[str, str] = {}
    paths = []
    for name in class_names:
        parts = [part.strip() for part in name.split(separator)] if separator else name_words(name)
        parts = [spelling.setdefault(name_key(part), part) for part in parts if part]
        prefixes = [(separator or " ").join(parts[:end]) for end in range(1, len(parts) + 1)]
        paths.append([*prefixes, name])
    # Prefixes are counted from the left, so shorter names are filled at the fine end.
    depth = max(map(len, paths))
    filled = [path + path[-1:] * (depth - len(path)) for path in paths]
    tree = Hierarchy.from_paths(filled).without_repeated_levels()
    if tree.depth == 1:
        raise InputError(
            "The starts of these names do not sort them into groups. Name the separator, "
            "or cluster the names instead."
        )
    return tree
