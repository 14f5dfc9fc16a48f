"""The classes as a backbone's text side reads them: by name or description, and by group."""

import re
from collections.abc import Mapping
from itertools import chain
from pathlib import Path

import numpy as np

from hierviz.hierarchy.embeddings.texts import codes_among
from hierviz.hierarchy.levelling import NamePath
from hierviz.hierarchy.names import name_words
from hierviz.hierarchy.tree import Hierarchy
from hierviz.networks.backbones.features import Features
from hierviz.networks.backbones.locating import ModelFiles
from hierviz.networks.backbones.phrases import phrase_vectors
from hierviz.progress import Progress, no_progress

# A class's vector is the mean of its bare words and of one of these, the second if it has a group.
_OF_IMAGES = ("a photo of a {}.", "a photo of a {}, a type of {}.")
_OF_TEXTS = ("{}", "{} ({})")
# About the factors from cosines to logits that such models are trained with.
_IMAGE_SHARPNESS, _TEXT_SHARPNESS = 100.0, 20.0
# Clustering names groups "mostly mammal", "mammal: cat & dog" or, with no word, "cat & dog +3".
_NO_KIND = re.compile(r"^(other|mostly) |:.*|^[^:]* & .*")


def group_above(path: NamePath) -> NamePath:
    """A class's finest group. Levelling repeats the name of a class that hangs high in the tree."""
    while len(path) > 1 and path[-2] == path[-1]:
        path = path[:-1]
    return path[:-1]


def class_phrases(
    tree: Hierarchy, descriptions: Mapping[str, str], of_texts: bool
) -> list[tuple[str, ...]]:
    """What stands for each class. A code such as `A17` with no description has nothing."""
    alone, in_group = _OF_TEXTS if of_texts else _OF_IMAGES
    phrases: list[tuple[str, ...]] = []
    for path in tree.paths:
        words = descriptions.get(path[-1], "").strip().rstrip(".") or _words(path[-1])
        group = _words(_NO_KIND.sub("", "".join(group_above(path)[-1:])))
        caption = in_group.format(words, group) if group else alone.format(words)
        phrases.append((words, caption) if words else ())
    return phrases


def _words(name: str) -> str:
    """SigLIP drops hyphens, and would read `Granny-Smith` as one word."""
    return "" if codes_among([name]) else " ".join(name_words(name)).replace("-", " ")


def class_vectors(
    model: ModelFiles,
    tree: Hierarchy,
    descriptions: Mapping[str, str],
    cache: Path,
    progress: Progress = no_progress,
) -> Features:
    """C x D, whose products with a sample's features are its logits. A code's row is 0."""
    phrases = class_phrases(tree, descriptions, model.takes_texts)
    read = phrase_vectors(model, list(chain(*phrases)), cache, progress)
    pairs = read.reshape(-1, 2, read.shape[1])
    means, lengths = pairs.mean(axis=1), np.linalg.norm(pairs, axis=2).mean(axis=1)
    sharpness = _TEXT_SHARPNESS if model.takes_texts else _IMAGE_SHARPNESS
    vectors = np.zeros((len(phrases), read.shape[1]), np.float32)
    # Averaging shortens two phrases that differ, which would count against their class.
    factors = sharpness * lengths / np.linalg.norm(means, axis=1)
    vectors[[bool(own) for own in phrases]] = means * factors[:, None]
    return vectors
