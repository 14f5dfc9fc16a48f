"""Label vectors from all that is known of the classes: names, WordNet's senses and images."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np

from hierviz.hierarchy.embeddings.texts import codes_among
from hierviz.hierarchy.embeddings.vectors import LabelVectors, unit_vectors
from hierviz.hierarchy.names import name_words
from hierviz.hierarchy.wordnet.database import Sense
from hierviz.hierarchy.wordnet.senses import Meanings, kinds_of

Embed = Callable[[Sequence[str], Mapping[str, str]], LabelVectors]
"""From classes and the whole text for each to their vectors."""


def described_by_wordnet(descriptions: Mapping[str, str], meanings: Meanings) -> dict[str, str]:
    """The user's descriptions, and the name of its sense for each class that is only an id."""
    named = {code: meanings.chosen[code].name for code in codes_among(list(meanings.chosen))}
    return named | {name: text for name, text in descriptions.items() if text.strip()}


def sense_texts(meanings: Meanings) -> list[dict[str, str]]:
    """Two texts for each class that has a sense: its gloss, and what it is a kind of."""

    def words(name: str, sense: Sense) -> str:
        return sense.name if codes_among([name]) else " ".join(name_words(name)).lower()

    chosen = [(name, words(name, sense), sense) for name, sense in meanings.chosen.items()]
    return [
        {name: f"{own}: {sense.gloss}" for name, own, sense in chosen},
        {name: ", ".join(dict.fromkeys([own, *kinds_of(sense)])) for name, own, sense in chosen},
    ]


def with_senses(named: LabelVectors, meanings: Meanings, embed: Embed) -> LabelVectors:
    """Add the vectors of each class's `sense_texts` to that of its name, with equal weight."""
    vectors = named.vectors.copy()
    if known := list(meanings.chosen):
        rows = [named.names.index(name) for name in known]
        for texts in sense_texts(meanings):
            vectors[rows] += embed(known, texts).vectors
    return LabelVectors(
        named.names,
        unit_vectors(vectors),
        f"{named.source} + WordNet",
        (*named.notes, *meanings.notes()),
    )


def side_by_side(first: LabelVectors, second: LabelVectors) -> LabelVectors:
    """Vectors whose cosines are the means of the cosines of these two."""
    vectors = np.hstack([first.vectors, second.aligned_to(first.names).vectors])
    return replace(
        first,
        vectors=unit_vectors(vectors),
        source=f"{first.source} + {second.source}",
        notes=(*first.notes, *second.notes),
    )
