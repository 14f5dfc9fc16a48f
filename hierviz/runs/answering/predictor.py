"""A model that answers new images or rows, whether it comes from a run or from a file."""

import os
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.data.dataset import Pixels
from hierviz.errors import InputError
from hierviz.files.paths import user_path
from hierviz.predictions.classes import Floats
from hierviz.progress import Progress, no_progress
from hierviz.runs.answering.answers import Answers
from hierviz.runs.answering.card import Card
from hierviz.runs.answering.images import NewImages, list_images
from hierviz.runs.answering.rows import read_rows

_VALUES_AT_ONCE, _MOST_AT_ONCE, _DECODING_THREADS = 2**20, 256, 4
NO_FAMILIAR = (
    "This model had too few training or validation cases to tell what is unfamiliar, so that "
    "column is empty. Train it on more."
)


@dataclass(frozen=True, eq=False)
class Predictor:
    """What `hierviz.load` returns."""

    card: Card
    score: Callable[[NDArray[Any]], tuple[Floats, Floats]]
    """From a batch to its probabilities and its distances from what is familiar."""

    def predict(self, paths_or_rows: Any) -> pd.DataFrame:
        """Answer new images or rows. What is left out or filled in is named in a warning.

        Parameters
        ----------
        paths_or_rows : path, list of paths, array, data frame, dict or list of dicts
            For a model of images: the path of an image, a folder, a zip, an .npz file or a table
            of paths; a list of images' paths; or a uint8 array N x H x W (x 3). For a model of
            rows: the path of a table, a data frame, or a dict for each row.

        Returns
        -------
        pandas.DataFrame
            The columns of `hierviz predict`, with a row for each case that could be read.
        """
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
            answers = answer(self, paths_or_rows, Path(scratch))
        for warning in answers.warnings:
            warnings.warn(warning, stacklevel=2)
        return answers.table


def answer(
    predictor: Predictor, source: object, cache: Path, progress: Progress = no_progress
) -> Answers:
    """`cache` takes what a zip or a large .npz file holds."""
    card, notes = predictor.card, list[str]()
    if isinstance(source, str | os.PathLike):
        source = user_path(Path(source))
    if card.encoder is not None:
        rows = read_rows(source, card.encoder)
        batches = (rows.values[span] for span in _spans(len(rows.ids), card, progress))
        scores = [predictor.score(batch) for batch in batches]
        ids, images, places = rows.ids, None, list(range(len(rows.ids)))
        notes += rows.warnings
    else:
        images = list_images(source, cache, progress).read_for(card)
        failures: dict[int, str] = {}
        scores = [predictor.score(batch) for batch in _pixels(images, card, failures, progress)]
        if not scores:
            raise InputError(f"None of the {len(images.ids):,} images can be read. {failures[0]}")
        places = [at for at in range(len(images.ids)) if at not in failures]
        ids = [images.ids[at] for at in places]
        notes += images.warnings
        notes += [f"{images.ids[at]} was left out: {cause}" for at, cause in failures.items()]
    probabilities, distances = map(np.concatenate, zip(*scores, strict=True))
    notes += [NO_FAMILIAR] * (not card.knows_familiar)
    return Answers(card, ids, probabilities, distances, tuple(notes), images, places)


def _spans(count: int, card: Card, progress: Progress) -> Iterator[slice]:
    size = min(max(_VALUES_AT_ONCE // prod(card.input_shape), 1), _MOST_AT_ONCE)
    for start in range(0, count, size):
        progress(start, count)
        yield slice(start, start + size)


def _pixels(
    images: NewImages, card: Card, failures: dict[int, str], progress: Progress
) -> Iterator[Pixels]:
    """Batches of the images that can be read. The causes for the others go into `failures`."""
    with ThreadPoolExecutor(_DECODING_THREADS) as pool:
        for span in _spans(len(images.ids), card, progress):
            places = range(len(images.ids))[span]
            read = dict(zip(places, pool.map(partial(_attempt, images, card), places), strict=True))
            failures |= {at: each for at, each in read.items() if isinstance(each, str)}
            if batch := [each for each in read.values() if not isinstance(each, str)]:
                yield np.stack(batch)


def _attempt(images: NewImages, card: Card, position: int) -> Pixels | str:
    try:
        return images.pixels(position, card)
    except InputError as error:
        return str(error)
