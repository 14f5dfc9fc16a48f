"""A data set's samples as a backbone takes them, images or texts, and their features."""

from pathlib import Path
from typing import Any

from hierviz.data.dataset import Dataset, Indices
from hierviz.data.images.sets import Originals
from hierviz.errors import InputError
from hierviz.networks.backbones.catalog import listed, short_list, title_of
from hierviz.networks.backbones.features import Features, image_features, missing_count
from hierviz.networks.backbones.locating import ModelFiles, canonical_name, find_model
from hierviz.networks.backbones.originals import originals_of
from hierviz.networks.backbones.phrases import missing_phrases, phrase_vectors
from hierviz.progress import Progress, no_progress

Samples = Originals | list[str]


def samples_of(dataset: Dataset, cache: Path, rows: Indices | None = None) -> Samples:
    """A dataset's `rows`, or all: its texts, or its images at their original size."""
    if (texts := dataset.texts) is None:
        return originals_of(dataset, cache, rows)
    return list(texts if rows is None else texts[rows])


def sample_features(
    model: ModelFiles,
    samples: Samples,
    cache: Path,
    *,
    progress: Progress = no_progress,
    precision: str | None = None,
    **machine: Any,
) -> Features:
    """N x D at unit length, computed once. `machine` is the `device` and the `threads`.

    Texts are quick, and are always read in float32.
    """
    if isinstance(samples, list):
        return phrase_vectors(model, samples, cache, progress, **machine)
    return image_features(model, samples, cache, progress=progress, precision=precision, **machine)


def missing_samples(model: ModelFiles | None, samples: Samples, cache: Path) -> int:
    """How many `sample_features` would compute: all, for a model that is not here."""
    if isinstance(samples, list):
        return missing_phrases(model, samples, cache) if model else len(samples)
    return missing_count(model, samples, cache)


def require_suited(name: str, dataset: Dataset) -> None:
    """Refuse a backbone that takes other samples, as far as that is known before a download."""
    modality = dataset.modality
    if not (offered := short_list(modality)):
        raise InputError(
            f"A backbone takes images or texts, and {dataset.name} is {modality.phrase}. "
            "Leave it out."
        )
    known = find_model(name) or listed(canonical_name(name))
    if known and known.takes_texts != modality.has_texts:
        raise InputError(
            f"{title_of(name)} is a model of {'texts' if known.takes_texts else 'images'}, and "
            f"{dataset.name} is {modality.phrase}. Choose one such as {offered[0].name}."
        )
