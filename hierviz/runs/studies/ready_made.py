"""The questions that people ask most, as the axes of a study."""

from dataclasses import dataclass
from typing import Any

from hierviz.runs.studies.spec import CLUSTERED, RANDOM, REFERENCE
from hierviz.training.methods import NETWORK_METHODS
from hierviz.workspace.tree_references import FLAT

# The grid of the nested-cascade paper.
_ALPHA_BETA = [(alpha, round(1 - alpha, 1)) for alpha in (0, 0.2, 0.4, 0.5, 0.6, 0.8)] + [
    (alpha, 1) for alpha in range(1, 9)
]


@dataclass(frozen=True)
class ReadyMade:
    title: str
    question: str
    axes: dict[str, Any]


def ready_made_studies(depth: int) -> dict[str, ReadyMade]:
    """By name, for a tree with this many levels."""
    return {
        "methods": ReadyMade(
            "The methods side by side",
            "Which method makes the mildest mistakes for the same compute?",
            {"methods": list(NETWORK_METHODS)},
        ),
        "semantics": ReadyMade(
            "With and without semantics",
            "Do label vectors and the tree help a flat network, a cascade and a nested cascade?",
            {"methods": ["e2e", "he2e", "cl", "scl", "ncl", "nscl"]},
        ),
        "alpha-beta": ReadyMade(
            "The alpha and beta grid",
            "How much should the label vectors weigh against cross-entropy?",
            {"methods": ["e2e", "nscl"], "alpha_beta": _ALPHA_BETA},
        ),
        "trees": ReadyMade(
            "Clustered, expert and random trees",
            "Does it matter which tree a cascade is trained on?",
            {"methods": ["e2e", "nscl"], "trees": [REFERENCE, CLUSTERED, RANDOM]},
        ),
        "levels": ReadyMade(
            "Number of levels",
            "Does a cascade gain from each further level of the tree?",
            {"methods": ["e2e", "nscl"], "levels": [list(range(1, n + 1)) for n in range(depth)]},
        ),
        "scarce": ReadyMade(
            "Does the tree help with few samples?",
            "Is the tree prior milder on this tree than on a random one, or on none?",
            {
                "methods": ["linear", "prior"],
                "trees": [REFERENCE, RANDOM, FLAT],
                "per_class": [1, 2, 5, 10, 30, "tail"],
            },
        ),
        "shift": ReadyMade(
            "Subpopulation shift",
            "How well does each method cope with kinds of a class that it never saw?",
            {"methods": ["e2e", "bcnn", "conditional"], "shift": {}},
        ),
    }
