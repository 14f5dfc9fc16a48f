"""Where label vectors can come from, and what each source costs to download."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hierviz.errors import InputError, listing
from hierviz.files.paths import existing_path, path_stamp, user_path

DEFAULT_SOURCE = "all-MiniLM-L6-v2"
PHOTO_TEMPLATE = "a photo of a {}"
WORKS_OFFLINE = (
    "Without it you can use a word2vec or GloVe file, a sentence model's folder, a tree file, "
    "a built-in tree, or grouping by prefix."
)
Vectors = NDArray[np.float32]


@dataclass(frozen=True)
class Source:
    name: str
    kind: Literal["sentence", "gensim", "file"]
    about: str = ""
    megabytes: int | None = None
    path: Path | None = None

    @property
    def template(self) -> str:
        """Word vectors are averaged, so a template would only blur them."""
        return PHOTO_TEMPLATE if self.kind == "sentence" else "{}"

    @property
    def size(self) -> str:
        return f"about {self.megabytes:,} MB" if self.megabytes else "size unknown"

    @property
    def identity(self) -> str:
        """Changes when the vectors may have."""
        if self.path is None:
            return self.name
        # A model's vocabulary, pooling and later layers shape its vectors as its weights do.
        files = [self.path, *sorted([*self.path.glob("*"), *self.path.glob("*/*")])]
        return " ".join([str(self.path), *(path_stamp(file) for file in files if file.is_file())])

    def not_downloaded(self) -> InputError:
        return InputError(f"{self.name} ({self.size}) has not been downloaded. {WORKS_OFFLINE}")

    def download_failed(self) -> InputError:
        return InputError(
            f"Could not download {self.name} ({self.size}). Check the name and the connection. "
            + WORKS_OFFLINE
        )


SOURCES = {
    source.name: source
    for source in (
        Source(DEFAULT_SOURCE, "sentence", "small and quick", 90),
        Source("all-mpnet-base-v2", "sentence", "larger, better on names alone", 440),
        Source("paraphrase-multilingual-MiniLM-L12-v2", "sentence", "many languages", 480),
        Source("word2vec-google-news-300", "gensim", "Word2Vec, Google News", 1660),
        Source("glove-wiki-gigaword-100", "gensim", "GloVe, 100 dimensions", 130),
        Source("glove-wiki-gigaword-300", "gensim", "GloVe, 300 dimensions", 380),
        Source("fasttext-wiki-news-subwords-300", "gensim", "fastText, Wikipedia and news", 960),
    )
}
_GENSIM_NAME = re.compile(r"(word2vec|glove|fasttext|conceptnet)-[a-z0-9-]+")
_MODEL_NAME = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_FILE_ENDINGS = {".bin", ".txt", ".vec", ".gz", ".bz2", ".zip", ".kv", ".model", ".npy", ".pkl"}


def find_source(name: str | None) -> Source:
    """A listed name, a vector file, a model's folder, or any gensim or sentence model's name."""
    name = (name or DEFAULT_SOURCE).strip().removeprefix("sentence-transformers/")
    if name in SOURCES:
        return SOURCES[name]
    path = user_path(name)
    if existing_path(name):
        return Source(path.name, "sentence" if path.is_dir() else "file", path=path.resolve())
    if _GENSIM_NAME.fullmatch(name):
        return Source(name, "gensim")
    if _MODEL_NAME.fullmatch(name) and path.suffix.lower() not in _FILE_ENDINGS:
        return Source(name, "sentence")
    raise InputError(
        f"There is no vector file at '{name}'. Check the path, or name a model such as "
        f"{listing(list(SOURCES)[:2])}."
    )
