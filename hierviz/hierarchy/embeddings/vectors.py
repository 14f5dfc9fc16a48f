"""A unit vector for each class: from its name, from a tree, or from a model's confusions."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hierviz import limits
from hierviz.errors import InputError
from hierviz.files.archives import stored_arrays
from hierviz.files.atomic import atomic_path
from hierviz.hierarchy.embeddings.sentences import encode_sentences, model_folder
from hierviz.hierarchy.embeddings.sources import DEFAULT_SOURCE, Source, Vectors, find_source
from hierviz.hierarchy.embeddings.texts import codes_among, label_texts
from hierviz.hierarchy.embeddings.words import (
    average_words,
    fetch_word_file,
    read_words,
    word_file,
    words_to_look_up,
)
from hierviz.hierarchy.names import match_names
from hierviz.hierarchy.tree import Hierarchy
from hierviz.progress import Progress, no_progress

FROM_TREE = "tree"
_TREE_WIDTH = 384
SHIPPED = Path(__file__).with_name("shipped_vectors.npz")


@dataclass(frozen=True, eq=False)
class LabelVectors:
    names: tuple[str, ...]
    vectors: Vectors
    """C x D, each of length 1."""
    source: str
    notes: tuple[str, ...] = ()
    """What the user should know, such as words that were left out."""

    def aligned_to(self, class_names: Sequence[str]) -> "LabelVectors":
        """The vectors of exactly these classes, in their order and spelling."""
        match = match_names(class_names, self.names)
        match.require_all("The set of label vectors")
        rows = [match.positions[name] for name in class_names]
        return replace(self, names=tuple(class_names), vectors=self.vectors[rows])


def embed_labels(
    class_names: Sequence[str],
    source: str | None = None,
    *,
    cache: Path,
    descriptions: Mapping[str, str] | None = None,
    template: str | None = None,
    download: bool = False,
    progress: Progress = no_progress,
) -> LabelVectors:
    """Embed each class's description or name. `source` is a model's name or a path.

    A model is loaded only for text that neither ships nor is cached, and is fetched only with
    `download`.
    """
    chosen = find_source(source)
    texts = label_texts(class_names, descriptions or {}, template or chosen.template)
    keys = texts if chosen.kind == "sentence" else words_to_look_up(texts)
    # Named first, so that what is read of a file being replaced is not kept as the new file's.
    file, found = _cache_file(chosen, cache), _stored(chosen, cache)
    if missing := [key for key in dict.fromkeys(keys) if key not in found]:
        if chosen.kind == "sentence":
            rows = encode_sentences(chosen, missing, download=download, progress=progress)
        else:
            rows = read_words(fetch_word_file(chosen, download=download), missing, progress)
        found.update(zip(missing, rows, strict=True))
        write_store(file, found)
    notes: tuple[str, ...] = ()
    if chosen.kind == "sentence":
        vectors = np.stack([found[text] for text in texts])
    else:
        vectors, notes = average_words(chosen, class_names, texts, found)
    return LabelVectors(tuple(class_names), unit_vectors(vectors), chosen.name, notes)


def is_stored(
    class_names: Sequence[str],
    source: str | None = None,
    *,
    cache: Path,
    descriptions: Mapping[str, str] | None = None,
    template: str | None = None,
) -> bool:
    """Whether `embed_labels` would answer at once, with no model or file to read."""
    chosen = find_source(source)
    texts = label_texts(class_names, descriptions or {}, template or chosen.template)
    keys = texts if chosen.kind == "sentence" else words_to_look_up(texts)
    return set(keys) <= _stored(chosen, cache).keys()


def ships(class_names: Sequence[str]) -> bool:
    """Whether the default model's vectors of these names come with hierviz."""
    if codes_among(class_names):
        return False
    return set(label_texts(class_names, {}, "{}")) <= read_store(SHIPPED).keys()


def forget_vectors(cache: Path, file: Path) -> None:
    """Remove what was cached from a file of word vectors, while that file is still there."""
    _cache_file(find_source(str(file)), cache).unlink(missing_ok=True)


def needs_download(source: str | None) -> bool:
    """Whether the model has yet to be fetched; `find_source(source).size` says how large it is."""
    chosen = find_source(source)
    if chosen.kind == "sentence":
        return model_folder(chosen) is None
    return not word_file(chosen).exists()


def default_vectors(hierarchy: Hierarchy, *, cache: Path) -> LabelVectors:
    """Text vectors if the names are words and need no download; otherwise the tree's."""
    try:
        return embed_labels(hierarchy.classes, cache=cache)
    except InputError:
        return vectors_from_tree(hierarchy)


def vectors_from_tree(hierarchy: Hierarchy) -> LabelVectors:
    """Vectors whose cosines are 1 - d / L: exactly up to 384 groups in all, and roughly beyond.

    Each group has a direction, and a class is the sum of the directions on its path.
    """
    total = sum(hierarchy.group_counts)
    directions = np.random.default_rng(0).standard_normal((total, _TREE_WIDTH), dtype=np.float32)
    if total <= _TREE_WIDTH:
        directions = np.linalg.qr(directions.T).Q.T.astype(np.float32)
    vectors = np.zeros((len(hierarchy.classes), _TREE_WIDTH), dtype=np.float32)
    offset = 0
    for groups, count in zip(hierarchy.group_index, hierarchy.group_counts, strict=True):
        vectors += directions[offset + groups]
        offset += count
    return LabelVectors(hierarchy.classes, unit_vectors(vectors), FROM_TREE)


def vectors_from_confusions(
    class_names: Sequence[str], true: NDArray[np.integer[Any]], predicted: NDArray[np.integer[Any]]
) -> LabelVectors:
    """Vectors that are close for classes that a model mistakes for each other."""
    size = len(class_names)
    limits.CLUSTERED_CLASSES.check(size, "The result")
    counts = np.eye(size, dtype=np.float32)  # So that a class with no cases still has a direction.
    np.add.at(counts, (true, predicted), 1)
    shares = counts / counts.sum(axis=1, keepdims=True)
    return LabelVectors(tuple(class_names), unit_vectors(np.sqrt(shares + shares.T)), "confusions")


def _stored(source: Source, cache: Path) -> dict[str, Vectors]:
    shipped = read_store(SHIPPED) if source.identity == DEFAULT_SOURCE else {}
    cached = read_store(_cache_file(source, cache))
    # Where no word was ever found, the fault may have been the reader's.
    return (cached if any(np.isfinite(row).all() for row in cached.values()) else {}) | shipped


def _cache_file(source: Source, cache: Path) -> Path:
    digest = hashlib.sha256(source.identity.encode()).hexdigest()[:16]
    return cache / "label-vectors" / f"{digest}.npz"


def unit_vectors(vectors: NDArray[np.floating[Any]]) -> Vectors:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), dtype=np.float32)


def read_store(path: Path) -> dict[str, Vectors]:
    """A missing or damaged store is empty, since it can be computed again."""
    try:
        stored = stored_arrays(path)
        return dict(zip(stored["texts"].tolist(), stored["vectors"], strict=True))
    except (OSError, ValueError, KeyError):
        return {}


def write_store(path: Path, vectors: dict[str, Vectors]) -> None:
    with atomic_path(path) as draft:
        np.savez(draft, texts=np.array(list(vectors)), vectors=np.stack(list(vectors.values())))
