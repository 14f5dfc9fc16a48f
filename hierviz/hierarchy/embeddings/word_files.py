"""Reading a few words from a word2vec or GloVe file of any size.

gensim's loader holds the whole vocabulary in memory, which is 13 GB for BioWordVec.
"""

import bz2
import gzip
import io
import zlib
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from hierviz.errors import InputError
from hierviz.hierarchy.embeddings.store import Vectors
from hierviz.progress import Progress

_CHUNK = 1 << 20
_MOST_DIMENSIONS = 20_000
_CONCEPTNET_ENGLISH = b"/c/en/"
_REFUSED = {
    b"\x80": "is a pickle, which could run code. Export it with gensim's save_word2vec_format.",
    b"\xba\x16\x4f\x2f": "is a whole fastText model. Give the .vec or word2vec file made from it.",
    b"PK\x03\x04": "is a zip archive. Unpack it and give the vector file inside.",
}
Records = Iterator[tuple[bytes, bytes]]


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
