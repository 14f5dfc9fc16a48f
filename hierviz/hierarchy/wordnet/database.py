"""WordNet's nouns as plain values, read through NLTK."""

import io
import re
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hierviz.errors import InputError

_VERSION_OF_IDS = "3.0"


@dataclass(frozen=True, eq=False)
class Sense:
    """One meaning of a noun. There is one object for each, so senses compare by identity."""

    id: str
    words: tuple[str, ...]
    gloss: str
    parents: tuple["Sense", ...]

    @property
    def name(self) -> str:
        return self.words[0]

    @cached_property
    def path(self) -> tuple["Sense", ...]:
        """From `entity` down to this sense, through the deepest parent at each step."""
        return (*max((parent.path for parent in self.parents), key=len, default=()), self)

    @cached_property
    def kinds(self) -> frozenset["Sense"]:
        """Itself, and all that it is a kind of, through any parent."""
        return frozenset({self}.union(*(parent.kinds for parent in self.parents)))


class WordNet:
    """Safe to share between threads."""

    def __init__(self, folder: Path) -> None:
        _require_whole(folder)
        self._folder, self._reader = folder, _reader(folder)
        self._lock = threading.Lock()
        self._senses: dict[int, Sense] = {}
        self.version: str = self._reader.get_version()

    def senses(self, noun: str) -> list[Sense]:
        """Of a noun or its plural, the most frequent first."""
        with self._lock, _reading(self._folder):
            synsets = self._reader.synsets(noun.replace(" ", "_"), "n")
            return list(dict.fromkeys(map(self._sense, synsets)))

    def by_id(self, identifier: str) -> Sense | None:
        """ImageNet's ids are places in the files of one version, and mean nothing in another."""
        if self.version != _VERSION_OF_IDS:
            raise InputError(
                f"Ids such as {identifier} belong to WordNet {_VERSION_OF_IDS}, and this is "
                f"WordNet {self.version}. Give a folder of that version."
            )
        with self._lock, _reading(self._folder):
            synset = self._reader.synset_from_pos_and_offset("n", int(identifier[1:]))
            return synset and self._sense(synset)

    def _sense(self, synset: Any) -> Sense:
        if synset.offset() not in self._senses:
            parents = sorted([*synset.hypernyms(), *synset.instance_hypernyms()])
            self._senses[synset.offset()] = Sense(
                f"n{synset.offset():08d}",
                tuple(word.replace("_", " ") for word in synset.lemma_names()),
                synset.definition(),
                tuple(map(self._sense, parents)),
            )
        return self._senses[synset.offset()]


@cache
def read_wordnet(folder: Path) -> WordNet:
    with _reading(folder):
        return WordNet(folder)


@contextmanager
def _reading(folder: Path) -> Iterator[None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # NLTK warns of each id that it lacks.
            yield
    except (InputError, MemoryError):
        raise
    except Exception as error:  # On a damaged line, NLTK raises almost anything.
        raise InputError(
            f"WordNet's files in {folder} are incomplete or damaged ({error}). Install them again."
        ) from error


def _require_whole(folder: Path) -> None:
    """A file that is cut short would only seem to lack some words."""
    index, senses = ((folder / name).read_bytes() for name in ("index.noun", "data.noun"))
    listed = set(re.findall(rb" (\d{8})\b", index))
    stored = set(re.findall(rb"\n(\d{8}) ", b"\n" + senses))
    if listed - stored or not senses.endswith(b"\n"):
        raise ValueError("data.noun is cut short")
    if stored - listed or not index.endswith(b"\n"):
        raise ValueError("index.noun is cut short")


def _reader(folder: Path) -> Any:
    import nltk
    from nltk.corpus.reader.wordnet import WordNetCorpusReader

    class EnglishReader(WordNetCorpusReader):  # type: ignore[misc]
        """Needs only the files that every copy has: Debian's lacks `lexnames` and `index.sense`."""

        def open(self, file: str) -> Any:
            if file == "lexnames":
                return io.StringIO("".join(f"{number} unused 0\n" for number in range(100)))
            return super().open(file)

        def map_wn(self, version: str = "") -> None:
            """Only other languages need this map."""

    nltk.data.path.append(str(folder))  # NLTK reads only from the folders that are listed there.
    with warnings.catch_warnings(action="ignore"):  # It warns that it has no other languages.
        return EnglishReader(str(folder), None)
