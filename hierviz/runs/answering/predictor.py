"""A model that answers new samples, whether it comes from a run or from a file."""

import os
import tempfile
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from hierviz.errors import InputError
from hierviz.files.paths import user_path
from hierviz.predictions.classes import Floats
from hierviz.progress import Progress, no_progress
from hierviz.runs.answering.answers import Answers
from hierviz.runs.answering.card import Card

_VALUES_AT_ONCE, _MOST_AT_ONCE = 2**20, 256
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
    card = predictor.card
    if isinstance(source, str | os.PathLike):
        source = user_path(Path(source))
    samples = card.modality.read_new(source, card.input, cache, progress)
    count, size = len(samples.ids), _VALUES_AT_ONCE // prod(card.input_shape)
    size, scores, failures = min(max(size, 1), _MOST_AT_ONCE), [], dict[int, str]()
    for start in range(0, count, size):
        progress(start, count)
        batch, causes = samples.read(range(start, min(start + size, count)))
        failures.update(causes)
        if len(batch):
            scores.append(predictor.score(batch))
    if not scores:
        raise InputError(f"None of the {count:,} {card.modality.noun}s can be read. {failures[0]}")
    notes = [f"{samples.ids[at]} was left out: {cause}" for at, cause in failures.items()]
    if not card.knows_familiar:
        notes.append(NO_FAMILIAR)
    places = [at for at in range(count) if at not in failures]
    ids, warned = [samples.ids[at] for at in places], (*samples.warnings, *notes)
    probabilities, distances = map(np.concatenate, zip(*scores, strict=True))
    return Answers(card, ids, probabilities, distances, warned, samples.originals, places)
