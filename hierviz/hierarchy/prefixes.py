"""A tree from the words that names start with, as in `Genus_species`."""

from collections.abc import Sequence

from hierviz.errors import InputError
from hierviz.hierarchy.names import name_key, name_words
from hierviz.hierarchy.tree import Hierarchy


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
