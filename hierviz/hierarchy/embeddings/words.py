"""Word vectors: gensim's named models, and the average over a label's words."""

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

import numpy as np

from hierviz.errors import InputError, listing
from hierviz.files.paths import user_path
from hierviz.hierarchy.embeddings.sources import Source
from hierviz.hierarchy.embeddings.store import Vectors
from hierviz.hierarchy.names import name_words

_RELEASES = "https://github.com/RaRe-Technologies/gensim-data/releases"
_REMEDY = "Describe those classes in commoner words, or use a sentence model, which reads any word."


def word_file(source: Source) -> Path:
    """The user's file, or where gensim keeps its download, found without importing gensim."""
    home = user_path(os.environ.get("GENSIM_DATA_DIR", "~/gensim-data"))
    return source.path or home / source.name / f"{source.name}.gz"


def fetch_word_file(source: Source, *, download: bool) -> Path:
    if not word_file(source).exists():
        if find_spec("gensim") is None:
            raise InputError(
                f"Downloading {source.name} needs gensim, which is not installed; it has no release"
                f" for Python 3.14 or later. Save {source.name}.gz from {_RELEASES} and give its"
                " path, or use a sentence model."
            )
        if not download:
            raise source.not_downloaded()
        import gensim.downloader

        try:
            with contextlib.redirect_stdout(sys.stderr):  # Its progress would spoil --json.
                gensim.downloader.load(source.name, return_path=True)
        except Exception as error:  # gensim raises a bare Exception for a bad checksum.
            raise source.download_failed() from error
    return word_file(source)


def words_to_look_up(texts: Sequence[str]) -> list[str]:
    """Each whole phrase, its words, and the parts of hyphenated words."""
    forms: list[str] = []
    for words in map(_words, texts):
        forms += ["_".join(words), *words, *(part for word in words for part in word.split("-"))]
    return list(dict.fromkeys(forms))


def average_words(
    source: Source, class_names: Sequence[str], texts: Sequence[str], found: Mapping[str, Vectors]
) -> tuple[Vectors, tuple[str, ...]]:
    """A vector per text, and a note of any words that had to be left out."""
    known = {word for word, row in found.items() if np.isfinite(row).all() and row.any()}
    rows, unknown, wordless = [], [], []
    for name, words in zip(class_names, map(_words, texts), strict=True):
        parts = [part for word in words for part in ([word] if word in known else word.split("-"))]
        if "_".join(words) in known:
            parts = ["_".join(words)]
        unknown += [part for part in parts if part not in known]
        if used := [found[part] for part in parts if part in known]:
            rows.append(np.mean(used, axis=0))
        else:
            wordless.append(name)
    lacks = f"{source.name} lacks the words {listing(dict.fromkeys(unknown), 30)}"
    if wordless:
        raise InputError(f"{lacks}, which leaves nothing of {listing(wordless, 30)}. {_REMEDY}")
    notes = (f"{lacks}; their classes rest on their other words. {_REMEDY}",) if unknown else ()
    return np.stack(rows), notes


def _words(text: str) -> list[str]:
    return [word.lower() for word in name_words(text)]
