"""Vectors that were computed before: those that ship, and the cache."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hierviz.files.archives import stored_arrays
from hierviz.files.atomic import atomic_path

Vectors = NDArray[np.float32]
SHIPPED = Path(__file__).with_name("shipped_vectors.npz")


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
