"""Whether a run starts from its classes' names, and their vectors if it does. No torch."""

from collections.abc import Mapping, Sequence

import numpy as np

from hierviz.errors import InputError, listing
from hierviz.hierarchy.tree import Hierarchy
from hierviz.networks.backbones.catalog import READING_BACKBONE, listed, title_of
from hierviz.networks.backbones.class_names import class_phrases, class_vectors
from hierviz.networks.backbones.features import Features
from hierviz.networks.backbones.locating import canonical_name, find_model, has_text_side
from hierviz.networks.backbones.pretrained import Pretrained
from hierviz.progress import Progress, no_progress
from hierviz.training.methods import METHODS
from hierviz.training.options import TrainingOptions


def wants_names(options: TrainingOptions) -> bool:
    return METHODS[options.method].uses_names and options.names is not False


def wordless(tree: Hierarchy, descriptions: Mapping[str, str]) -> list[str]:
    """The classes that are known only by a code."""
    phrases = class_phrases(tree, descriptions, of_texts=False)
    return [name for name, own in zip(tree.classes, phrases, strict=True) if not own]


def require_readable_names(
    options: TrainingOptions,
    backbones: Sequence[str],
    tree: Hierarchy,
    descriptions: Mapping[str, str],
) -> None:
    """Refuse a run that asks for the names and cannot have them, before anything is downloaded."""
    method = METHODS[options.method]
    if descriptions and not wants_names(options):
        raise InputError(
            "Descriptions stand in for the classes' names, which this run does not use. Choose "
            "the method prior or names, without --no-names, or leave them out."
        )
    if not wants_names(options) or not (options.names or descriptions or not method.learns):
        return
    is_known = all(find_model(name) or listed(canonical_name(name)) for name in backbones)
    if is_known and not (any if method.learns else all)(map(has_text_side, backbones)):
        blind = [title_of(name) for name in backbones if not has_text_side(name)]
        raise InputError(
            f"{listing(blind) if blind else 'A run with no backbone'} cannot read the classes' "
            f"names. For images, use a whole SigLIP or CLIP model: --backbone {READING_BACKBONE}."
        )
    codes = wordless(tree, descriptions)
    if len(codes) == len(tree.classes) or (codes and not method.learns):
        raise InputError(
            f"The classes {listing(codes)} are codes, which say nothing of their samples. Give "
            "each a description with --descriptions, or train the method prior on samples alone."
        )


def names_for(
    options: TrainingOptions,
    backbone: Pretrained | None,
    tree: Hierarchy,
    descriptions: Mapping[str, str],
    progress: Progress = no_progress,
) -> Features | None:
    """Each class in the space of the backbones' features, or None if the run goes without."""
    if backbone is None or not wants_names(options):
        return None
    require_readable_names(options, [model.name for model in backbone.models], tree, descriptions)
    can_read = any(model.has_text_side for model in backbone.models)
    if not can_read or len(wordless(tree, descriptions)) == len(tree.classes):
        return None
    return np.hstack(
        [
            class_vectors(model, tree, descriptions, backbone.cache, progress)
            if model.has_text_side
            else np.zeros((len(tree.classes), width), np.float32)
            for model, width in zip(backbone.models, backbone.widths, strict=True)
        ]
    )
