"""Vectors that were computed before: those that ship, and the cache."""

import zipfile
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hierviz.files.atomic import atomic_path

Vectors = NDArray[np.float32]
SHIPPED = Path(__file__).with_name("shipped_vectors.npz")


def read_store(path: Path) -> dict[str, Vectors]:
    """A missing or damaged store is empty, since it can be computed again."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
            return dict(zip(stored["texts"].tolist(), stored["vectors"], strict=True))
    except (OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile):
        return {}


def write_store(path: Path, vectors: dict[str, Vectors]) -> None:
    with atomic_path(path) as draft:
        np.savez(draft, texts=np.array(list(vectors)), vectors=np.stack(list(vectors.values())))
