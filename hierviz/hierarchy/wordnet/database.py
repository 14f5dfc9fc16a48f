"""WordNet's nouns as plain values: finding or fetching its files, and reading them by NLTK."""

import io
import os
import tempfile
import threading
import warnings
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from hierviz.errors import InputError
from hierviz.files.archives import extract_zip
from hierviz.files.atomic import move
from hierviz.files.fetching import fetch
from hierviz.files.paths import existing_path
from hierviz.progress import Progress, no_progress

_VERSION_OF_IDS = "3.0"
# WordNet 3.0 as NLTK distributes it.
URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages/corpora/wordnet.zip"
CHECKSUM = "sha256:cbda5ea6eef7f36a97a43d4a75f85e07fccbb4f23657d27b4ccbc93e2646ab59"
SIZE = "11 MB"
FOLDER_VARIABLE = "WNSEARCHDIR"
"""WordNet's own variable for the folder of its files."""
SYSTEM_FOLDER = Path("/usr/share/wordnet")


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
        self._reader = _reader(folder)
        self._lock = threading.Lock()
        self._senses: dict[int, Sense] = {}
        self.version: str = self._reader.get_version()

    def senses(self, noun: str) -> list[Sense]:
        """Of a noun or its plural, the most frequent first."""
        with self._lock:
            synsets = self._reader.synsets(noun.replace(" ", "_"), "n")
            return list(dict.fromkeys(map(self._sense, synsets)))

    def by_id(self, identifier: str) -> Sense | None:
        """ImageNet's ids are places in the files of one version, and mean nothing in another."""
        if self.version != _VERSION_OF_IDS:
            raise InputError(
                f"Ids such as {identifier} belong to WordNet {_VERSION_OF_IDS}, and this is "
                f"WordNet {self.version}. Give a folder of that version."
            )
        with self._lock, warnings.catch_warnings(action="ignore"):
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
    from nltk.corpus.reader.wordnet import WordNetError

    try:
        return WordNet(folder)
    except (OSError, ValueError, IndexError, StopIteration, WordNetError) as error:
        raise InputError(
            f"WordNet's files in {folder} are incomplete or damaged ({error}). Install them again."
        ) from error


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


def find_wordnet(cache: Path, folder: str | None = None) -> Path | None:
    """The given folder, else the variable's, else a downloaded or installed copy, if any."""
    if folder := folder or os.environ.get(FOLDER_VARIABLE):
        path = existing_path(folder)
        if path is None or (found := _with_nouns(path, path / "dict", path / "wordnet")) is None:
            raise InputError(f"'{folder}' is not WordNet's folder, which holds data.noun.")
        return found
    return _with_nouns(cache / "wordnet", SYSTEM_FOLDER)


def open_wordnet(
    cache: Path,
    folder: str | None = None,
    *,
    download: bool = False,
    progress: Progress = no_progress,
) -> WordNet:
    """With `download`, it is fetched if it is not at hand."""
    found = find_wordnet(cache, folder)
    if found is None and download:
        found = _download(cache, progress)
    if found is None:
        raise InputError(
            f"WordNet is not here. Fetch it ({SIZE}) on the Hierarchy page or with 'hierviz tree "
            f"--wordnet --download', or set {FOLDER_VARIABLE} to its folder."
        )
    return read_wordnet(found)


def _with_nouns(*folders: Path) -> Path | None:
    return next((each.resolve() for each in folders if (each / "data.noun").is_file()), None)


def _download(cache: Path, progress: Progress) -> Path:
    cache.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=cache, ignore_cleanup_errors=True) as scratch:
        archive = Path(scratch, "wordnet.zip")
        fetch(URL, CHECKSUM, archive, progress, "Or give the folder of a copy of WordNet.")
        extract_zip(archive, Path(scratch))
        move(Path(scratch, "wordnet"), cache / "wordnet")
    return (cache / "wordnet").resolve()
