"""The tree that a tree file or an ontology gives for scoring some classes."""

from collections.abc import Sequence
from contextlib import suppress

from hierviz.errors import InputError, listing
from hierviz.hierarchy.graph import Graph
from hierviz.hierarchy.tree import Hierarchy


def scoring_tree(graph: Graph, class_names: Sequence[str]) -> tuple[Hierarchy, list[str]]:
    """The whole tree where every class is a leaf, else the tree pruned to the classes, and a note.

    Pruning can remove levels and so change every distance, which is why it is the last resort.
    """
    nodes, match = graph.match(class_names)
    match.require_all(graph.source)
    # Two models may spell one class differently.
    classes = list({nodes[name]: name for name in class_names}.values())
    inner = [name for name in classes if name not in match.positions]
    if not inner:
        named = {match.positions[name]: name for name in classes}
        with suppress(InputError):
            leaves = [named.get(position, leaf) for position, leaf in enumerate(match.offered)]
            return graph.hierarchy(leaves), []
    cause = f"has {listing(inner)} among its groups" if inner else "is too large to use whole"
    note = f"{graph.source} {cause}, so it was pruned to the {len(classes):,} classes in use."
    return graph.hierarchy(classes), [note]
