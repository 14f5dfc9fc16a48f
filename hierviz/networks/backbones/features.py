"""A backbone's features, computed once and kept by image content, revision and preprocessing."""

from __future__ import annotations

import random
import time
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from hierviz.data.dataset import fingerprint
from hierviz.data.images.preprocessing import Preprocessing
from hierviz.data.images.sets import ImageFiles, Originals
from hierviz.errors import InputError
from hierviz.files.atomic import write_bytes
from hierviz.files.checksums import sealed_json, unsealed_json
from hierviz.networks.backbones.locating import ModelFiles
from hierviz.networks.backbones.pace import record_pace
from hierviz.networks.backbones.store import Store, unwritable
from hierviz.networks.threads import torch_threads
from hierviz.progress import Progress, no_progress

if TYPE_CHECKING:
    from hierviz.networks.backbones.backbone import Backbone
    from hierviz.networks.backbones.extraction import Extractor

Features = NDArray[np.float32]
_Stamps = list[str | None]

# Raise it when decoding, resizing or pooling changes, so that features are computed again.
_VERSION = 2
_SAVE_EVERY_SECONDS = 1.0
_DIGESTS_AT_ONCE = 256


class Description(BaseModel, frozen=True):
    """What loading a backbone reveals, kept so that it need not be loaded again."""

    preprocessing: Preprocessing
    width: int
    block_names: tuple[str, ...]


def describe(model: ModelFiles, cache: Path) -> Description:
    """Returns the model's description. Only the first call for a revision loads the model."""
    return _kept_description(model, cache) or _load(model, cache)[1]


def image_features(
    model: ModelFiles,
    images: Originals,
    cache: Path,
    *,
    progress: Progress = no_progress,
    device: str | None = None,
    precision: str | None = None,
    threads: int | None = None,
) -> Features:
    """The pooled output of each image at unit length, N x D; or a `Classifier`'s vectors.

    Only those not in `cache` are computed, and torch is imported only then. `progress` counts
    them; if it raises, or the process is killed, the next call goes on from there. By default
    they are computed on a GPU if there is one, and in float32, as a trained model computes them.
    """
    stamps = _stamps(images)
    digests = _digests(images, stamps, cache, progress)
    description = _kept_description(model, cache)
    if description is None or _store(model, description, images, precision, cache).absent(digests):
        progress(0, missing_count(model, images, cache, precision))
        from hierviz.networks.backbones.extraction import Extractor

        with torch_threads(threads):
            backbone, description = _load(model, cache)
            backbone.preprocessing = description.preprocessing.framed(images.whole)
            extractor, started = Extractor(backbone, device, precision), time.monotonic()
            store = _store(model, description, images, precision, cache)
            computed = _compute_absent(extractor, images, stamps, digests, store, progress)
        record_pace(model.name, cache, computed, time.monotonic() - started, extractor.cpu_threads)
    rows: dict[bytes, list[int]] = {}
    for row, digest in enumerate(digests):
        rows.setdefault(digest, []).append(row)
    features = np.empty((len(digests), description.width), dtype=np.float32)
    for digest, vector in _store(model, description, images, precision, cache).get(list(rows)):
        features[rows.pop(digest, [])] = np.frombuffer(vector, dtype="<f4")
    if rows:  # The cache was cleared, or found damaged, meanwhile.
        return image_features(
            model,
            images,
            cache,
            progress=progress,
            device=device,
            precision=precision,
            threads=threads,
        )
    return features


def missing_count(
    model: ModelFiles | None, images: Originals, cache: Path, precision: str | None = None
) -> int:
    """How many images `image_features` would compute: all, for a model that has never run."""
    description = _kept_description(model, cache) if model else None
    if model is None or description is None:
        return len(images)
    digests = _digests(images, _stamps(images), cache, no_progress)
    return len(_store(model, description, images, precision, cache).absent(digests))


def _compute_absent(
    extractor: Extractor,
    images: Originals,
    stamps: _Stamps,
    digests: list[bytes],
    store: Store,
    progress: Progress,
) -> int:
    """Add to `store` what it lacks, and return how many images that took."""
    absent = store.absent(digests)
    positions = list({digest: at for at, digest in enumerate(digests) if digest in absent}.values())
    size = extractor.batch_size
    batches = [positions[start : start + size] for start in range(0, len(positions), size)]
    # Processes that want the same images take them in different orders, and so share the work.
    random.SystemRandom().shuffle(batches)
    skipped = computed = 0

    def still_absent() -> Iterator[list[int]]:
        nonlocal skipped
        for batch in batches:
            if store.absent([digests[at] for at in batch]):
                yield batch
            else:
                skipped += len(batch)

    unsaved: dict[bytes, bytes] = {}
    saved_at = time.monotonic()
    try:
        with closing(extractor.features(images, still_absent())) as results:
            for batch, vectors in results:
                for at, vector in zip(batch, vectors.astype("<f4"), strict=True):
                    _require_unchanged(images, at, stamps)
                    unsaved[digests[at]] = vector.tobytes()
                if time.monotonic() - saved_at > _SAVE_EVERY_SECONDS:
                    store.add(unsaved.items())
                    unsaved, saved_at = {}, time.monotonic()
                computed += len(batch)
                progress(skipped + computed, len(positions))
    finally:
        store.add(unsaved.items())
    progress(len(positions), len(positions))
    return computed


def _stamps(images: Originals) -> _Stamps:
    return [images.stamp(at) for at in range(len(images))]


def _require_unchanged(images: Originals, at: int, stamps: _Stamps) -> None:
    """Refuses a file that changed while it was read: its features may be of either content."""
    if isinstance(images, ImageFiles) and images.stamp(at) != stamps[at]:
        raise InputError(
            f"{images.paths[at]} changed while features were being computed. Wait until nothing is "
            "writing to the images, and start again: the features computed so far are kept."
        )


def _digests(images: Originals, stamps: _Stamps, cache: Path, progress: Progress) -> list[bytes]:
    """Each image's digest. A file is read for it only if it is new, moved or changed."""
    known, digests = Store(cache / "features" / "files.sqlite"), []
    for start in range(0, len(images), _DIGESTS_AT_ONCE):
        positions = range(start, min(start + _DIGESTS_AT_ONCE, len(images)))
        some = stamps[start : positions.stop]
        keys = [stamp and bytes.fromhex(fingerprint([stamp])[:32]) for stamp in some]
        found = dict(known.get([key for key in keys if key]))
        fresh = {}
        for at, key in zip(positions, keys, strict=True):
            digests.append(found[key] if key and key in found else images.digest(at))
            if key and key not in found:
                _require_unchanged(images, at, stamps)
                fresh[key] = digests[-1]
        if fresh:
            known.add(fresh.items())
            progress(0, len(images))
    return digests


def _folder(model: ModelFiles, cache: Path) -> Path:
    parts = [model.revision, str(_VERSION)]
    if model.as_classifier:
        parts.append("classifier")
    return cache / "features" / fingerprint(parts)[:16]


def _store(
    model: ModelFiles,
    description: Description,
    images: Originals,
    precision: str | None,
    cache: Path,
) -> Store:
    steps = description.preprocessing.framed(images.whole)
    version = images.rules.version if isinstance(images, ImageFiles) else None
    key = fingerprint([steps.model_dump_json(), str(version)])[:16]
    return Store(_folder(model, cache) / f"{key}-{precision or 'float32'}.sqlite")


def _kept_description(model: ModelFiles, cache: Path) -> Description | None:
    with suppress(OSError, ValueError):
        record, _ = unsealed_json((_folder(model, cache) / "model.json").read_bytes())
        return Description.model_validate(record)
    return None


def _load(model: ModelFiles, cache: Path) -> tuple[Backbone, Description]:
    from hierviz.networks.backbones.backbone import load_backbone

    backbone = load_backbone(model)
    description = Description(
        preprocessing=backbone.preprocessing, width=backbone.width, block_names=backbone.block_names
    )
    try:
        write_bytes(_folder(model, cache) / "model.json", sealed_json(description.model_dump()))
    except OSError as error:
        raise unwritable(_folder(model, cache), error) from error
    return backbone, description
