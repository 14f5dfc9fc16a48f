"""Word vectors: gensim's named models, files of any size, and the average over a label's words.

Only the wanted words are read. gensim's loader holds them all, which is 13 GB for BioWordVec.
"""

import bz2
import contextlib
import gzip
import io
import os
import sys
import zlib
from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from itertools import chain
from pathlib import Path

import numpy as np

from hierviz.errors import InputError, listing
from hierviz.files.paths import user_path
from hierviz.hierarchy.embeddings.sources import Source, Vectors
from hierviz.hierarchy.names import name_words
from hierviz.progress import Progress

_RELEASES = "https://github.com/RaRe-Technologies/gensim-data/releases"
_REMEDY = "Describe those classes in commoner words, or use a sentence model, which reads any word."
_CHUNK = 1 << 20
_MOST_DIMENSIONS = 20_000
_CONCEPTNET_ENGLISH = b"/c/en/"
_REFUSED = {
    b"\x80": "is a pickle, which could run code. Export it with gensim's save_word2vec_format.",
    b"\xba\x16\x4f\x2f": "is a whole fastText model. Give the .vec or word2vec file made from it.",
    b"PK\x03\x04": "is a zip archive. Unpack it and give the vector file inside.",
}
Records = Iterator[tuple[bytes, bytes]]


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


def read_words(path: Path, words: Sequence[str], progress: Progress) -> Vectors:
    """A row for each lower-case word: NaN if absent, its first other casing if need be."""
    try:
        with path.open("rb") as raw:
            records, width, binary = _open_records(_unpacked(raw), path.name)
            size = path.stat().st_size
            rows = {word: row for row, word in enumerate(words)}
            vectors = np.full((len(words), width), np.nan, dtype=np.float32)
            filled: set[str] = set()
            for number, (spelled, values) in enumerate(records):
                if number % 50_000 == 0:
                    progress(raw.tell(), size)
                word = spelled.removeprefix(_CONCEPTNET_ENGLISH).decode("utf-8", "replace")
                key = word.lower()
                if key in rows and (key not in filled or word == key):
                    vector = np.frombuffer(values, "<f4") if binary else _numbers(values)
                    if len(vector) == width:  # Some GloVe entries are several words.
                        vectors[rows[key]] = vector
                        filled.add(key)
            return vectors
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path.name}: {error}. Download it again.") from error


def _unpacked(raw: io.BufferedReader) -> io.BufferedIOBase:
    start = raw.peek(3)
    if start.startswith(b"\x1f\x8b"):
        return gzip.GzipFile(fileobj=raw)
    return bz2.BZ2File(raw) if start.startswith(b"BZh") else raw


def _open_records(file: io.BufferedIOBase, name: str) -> tuple[Records, int, bool]:
    """The records, their width, and whether their numbers are binary."""
    first = file.readline(_CHUNK).removeprefix(b"\xef\xbb\xbf")
    for magic, problem in _REFUSED.items():
        if first.startswith(magic):
            raise InputError(f"{name} {problem}")
    header = first.split()
    if len(header) == 2 and all(field.isdigit() and len(field) < 12 for field in header):
        count, width = map(int, header)
        first = file.readline(_CHUNK)
        if _width(first) != width and 2 <= width <= _MOST_DIMENSIONS:
            return _binary_records(file, first, count, width), width, True
    if (width := _width(first)) < 2:
        raise InputError(
            f"{name} is not a word2vec or GloVe file: it should hold a word and its numbers "
            "on each line, or be word2vec's binary format."
        )
    return _text_records(file, first), width, False


def _numbers(text: bytes) -> Vectors:
    try:
        return np.array(text.split(), dtype=np.float32)
    except ValueError:
        return np.empty(0, dtype=np.float32)


def _width(line: bytes) -> int:
    return len(_numbers(b"".join(line.split(None, 1)[1:])))


def _text_records(file: io.BufferedIOBase, first: bytes) -> Records:
    for line in chain([first], iter(lambda: file.readline(_CHUNK), b"")):
        if len(fields := line.split(None, 1)) == 2:
            yield fields[0], fields[1]


def _binary_records(file: io.BufferedIOBase, buffer: bytes, count: int, width: int) -> Records:
    start = 0
    for _ in range(count):
        space = buffer.find(b" ", start)
        while space < 0 or space + 4 * width >= len(buffer):
            more = file.read(_CHUNK)
            if not more or len(buffer) - start > _CHUNK:
                raise EOFError("it is cut short or damaged")
            buffer, start = buffer[start:] + more, 0
            space = buffer.find(b" ")
        end = space + 1 + 4 * width
        yield buffer[start:space].lstrip(b"\n"), buffer[space + 1 : end]
        start = end
