"""From a study's axes to its variants, leaving out combinations that would train the same run."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice, product

from hierviz.errors import InputError, listing
from hierviz.runs.studies.spec import REFERENCE, StudySpec, Variant
from hierviz.training.methods import method_named
from hierviz.training.settings import Recipe

MOST_TRIALS = 5000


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
