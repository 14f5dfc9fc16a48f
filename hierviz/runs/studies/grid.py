"""A study's axes: the ready-made ones, and the variants that any axes give."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice, product
from typing import Any

from hierviz.errors import InputError, listing
from hierviz.runs.studies.spec import CLUSTERED, RANDOM, REFERENCE, StudySpec, Variant
from hierviz.training.methods import method_named
from hierviz.training.settings import Recipe
from hierviz.workspace.tree_references import FLAT

MOST_TRIALS = 5000
# The grid of the nested-cascade paper.
_ALPHA_BETA = [(alpha, round(1 - alpha, 1)) for alpha in (0, 0.2, 0.4, 0.5, 0.6, 0.8)] + [
    (alpha, 1) for alpha in range(1, 9)
]


def check_size(spec: StudySpec, variants: int = 1) -> None:
    """Refuse too large a study from the lengths of its axes, before any of it is built."""
    shift = spec.shift
    draws = len(set(shift.draws)) if shift and not shift.unseen else 1
    swaps = len(set(shift.swap)) if shift else 1
    repeats = (spec.folds or 1) * draws * swaps * len(set(spec.seeds))
    if (count := repeats * (len(set(spec.per_class)) or 1) * variants) > MOST_TRIALS:
        raise InputError(
            f"The study has at least {count:,} runs; the limit is {MOST_TRIALS:,}. Split it."
        )


def study_variants(spec: StudySpec, recipe: Recipe) -> list[Variant]:
    """Leaves out combinations that would train the same run."""
    grid = (
        variant
        for method in dict.fromkeys(spec.methods)
        for variant in _method_variants(spec, method, recipe)
    )
    variants = [*islice(grid, MOST_TRIALS + 1), *spec.variants]
    check_size(spec, len(variants))
    if repeated := [name for name, n in Counter(v.name for v in variants).items() if n > 1]:
        raise InputError(f"The study has {listing(repeated)} twice. Name each variant differently.")
    return variants


def _method_variants(spec: StudySpec, name: str, recipe: Recipe) -> Iterator[Variant]:
    method = method_named(name)
    criterion = spec.options.get("criterion") or recipe.loss.criterion
    uses_tree = method.uses_tree or criterion != "cross-entropy"
    trees = dict.fromkeys(spec.trees if uses_tree else [REFERENCE])
    levels = dict.fromkeys(spec.levels if uses_tree and spec.levels else [None])
    weights = islice(_loss_weights(spec), MOST_TRIALS + 1) if method.uses_vectors else [{}]
    for tree, kept, options in product(trees, levels, weights):
        notes = [f"{_short_name(tree)} tree"] if len(trees) > 1 or tree != REFERENCE else []
        notes += [] if kept is None else [f"levels {'+'.join([*map(str, kept), 'classes'])}"]
        notes += [f"{key} {value:g}" for key, value in options.items()]
        label = ", ".join([name, *notes])
        yield Variant(name=label, method=name, tree=tree, levels=kept, options=options)


def _loss_weights(spec: StudySpec) -> Iterator[dict[str, float]]:
    listed = dict.fromkeys(spec.alpha_beta)
    alphas, betas = (dict.fromkeys(axis or [None]) for axis in (spec.alpha, spec.beta))
    crossed = product(alphas, betas) if spec.alpha or spec.beta or not listed else ()
    for pair in chain(listed, (pair for pair in crossed if pair not in listed)):
        named = zip(("alpha", "beta"), pair, strict=True)
        yield {key: value for key, value in named if value is not None}


def _short_name(tree: str) -> str:
    return tree.replace("\\", "/").rpartition("/")[2]


@dataclass(frozen=True)
class ReadyMade:
    title: str
    question: str
    axes: dict[str, Any]


def ready_made_studies(depth: int) -> dict[str, ReadyMade]:
    """The questions that people ask most, by name, for a tree with this many levels."""
    return {
        "methods": ReadyMade(
            "The methods side by side",
            "Which method makes the mildest mistakes for the same compute?",
            {"methods": ["e2e", "scl", "nscl"]},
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
