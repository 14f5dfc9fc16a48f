"""WordNet's own tree over some classes."""

from collections import Counter
from collections.abc import Mapping, Sequence

from hierviz.errors import InputError, listing
from hierviz.hierarchy.levelling import levelled_paths
from hierviz.hierarchy.names import wordnet_id
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.wordnet.senses import Meanings


def are_ids(class_names: Sequence[str], ids: Mapping[str, str] | None = None) -> bool:
    """Whether every class has a WordNet id, in its name or in `ids`."""
    return all(name in (ids or {}) or wordnet_id(name) for name in class_names)


def own_tree(meanings: Meanings) -> Hierarchy:
    """Its groups are the ancestors at which the classes part.

    A bare id becomes `tench (n01440764)`, which still matches it.
    """
    if meanings.lacking:
        raise InputError(
            f"WordNet has no noun {listing(meanings.lacking)}, so it has no tree for these "
            "classes. Correct them, or cluster the names."
        )
    senses = [meanings.chosen[name] for name in meanings.options]
    below = Counter(kind for sense in senses for kind in sense.path)
    chains = []
    for sense in senses:
        sizes_below = [*(below[kind] for kind in sense.path[1:]), 1]
        steps = zip(sense.path, sizes_below, strict=True)
        chains.append([kind for kind, size in steps if below[kind] > size])
    names = [
        f"{sense.name} ({name})" if name == sense.id else name
        for name, sense in zip(meanings.options, senses, strict=True)
    ]
    return Hierarchy(levelled_paths(names, chains, lambda kind: kind.name))
