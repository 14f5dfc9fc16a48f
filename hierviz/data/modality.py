"""What differs between kinds of data: how a sample is read, encoded, shown and compared.

Code outside a modality's own folder asks what the data has (pictures, texts, an encoder,
columns), and never which modality it is. A new one is a folder with a `modality.py`, a line in
`MODALITIES`, and a line in `sources.FORMATS` for each kind of file that holds it.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import AfterValidator

if TYPE_CHECKING:
    from hierviz.data.dataset import Dataset, Pixels
    from hierviz.data.encoding import Encoder, Features
    from hierviz.data.images.preprocessing import Preprocessing
    from hierviz.data.images.sets import Originals
    from hierviz.data.spec import ReadingRules
    from hierviz.progress import Progress

MODALITIES = {
    "images": "hierviz.data.images.modality",
    "table": "hierviz.data.tables.modality",
    "texts": "hierviz.data.texts.modality",
}
"""By the name that runs store, the module whose `MODALITY` it is. Each is imported when needed."""


def known_kind(kind: str) -> str:
    if kind not in MODALITIES:
        raise ValueError(f"there is no kind of data '{kind}'")
    return kind


ModalityName = Annotated[str, AfterValidator(known_kind)]


def modality_named(kind: str) -> Modality:
    modality: Modality = import_module(MODALITIES[kind]).MODALITY
    return modality


class Likeness(NamedTuple):
    """Samples as vectors that need no model, for checking their labels."""

    judged: Features
    """What a label is predicted from."""
    compared: Features
    """What distances between samples are measured in."""
    near: float
    """The share of the usual distance below which two samples are near-duplicates."""


class ModelInput(NamedTuple):
    """How a trained model takes a sample."""

    shape: tuple[int, ...]
    encoder: Encoder | None
    preprocessing: Preprocessing | None
    rules: ReadingRules


@dataclass(frozen=True, eq=False)
class NewSamples:
    """Samples for a trained model to answer, which are read a batch at a time."""

    ids: Sequence[object]
    read: Callable[[range], tuple[NDArray[Any], Mapping[int, str]]]
    """Returns the inputs at these positions, and the cause for each that had to be left out."""
    warnings: tuple[str, ...] = ()
    originals: Originals | None = None
    """Their pictures, if they have any."""
    texts: Sequence[str] | None = None
    """Their texts, if they have any."""

    @classmethod
    def held(
        cls, ids: Sequence[object], inputs: NDArray[Any], warnings: Sequence[str] = ()
    ) -> NewSamples:
        """From inputs that are all in memory."""
        return cls(ids, lambda places: (inputs[places.start : places.stop], {}), tuple(warnings))


class Modality(ABC):
    """The defaults suit samples that an `Encoder` turns into vectors.

    Such samples are trained on by the recipes for vectors, shown by their `Dataset.columns`, and
    explained by the encoder's `source_columns`.
    """

    noun: str
    """One sample, such as "row"."""
    phrase: str
    """The data as a whole, such as "a table"."""
    contents: str
    """What samples are compared by without a backbone, such as "the columns"."""
    asked_for: str
    """What the Predict page takes."""
    example: str
    """A path that `Predictor.predict` might be given."""
    input_type = "float32"
    """Of the inputs that `read_new` gives, and so of an exported model's."""
    encoder_type: type[Encoder] | None = None
    has_pictures = False
    """Whether samples can be drawn, given to a backbone, and explained by a map."""
    has_texts = False
    """Whether the inputs are strings, which people read and only a backbone makes vectors of."""
    equals_are_copies = False
    """Whether equal samples are one sample twice, and not two that happen to agree."""

    @abstractmethod
    def describe(self, dataset: Dataset, classes: str) -> str:
        """One sentence on the data. `classes` is such as "in 10 classes"."""

    @abstractmethod
    def read_new(
        self, source: object, model: ModelInput, cache: Path, progress: Progress
    ) -> NewSamples:
        """List the samples in a path or a Python value. `cache` takes what must be unpacked."""

    def encoder(self, stored: object) -> Encoder | None:
        """Returns the encoder whose fields a run or an exported file stored, if it has one."""
        if stored is None or self.encoder_type is None:
            return None
        return self.encoder_type.model_validate(stored)

    def picture(self, dataset: Dataset, row: int) -> Path | Pixels | None:
        """A sample's image file, else its pixels."""
        return None

    def likeness(self, dataset: Dataset) -> Likeness:
        """Each number in units of its deviation. A 0 or 1 for a category stays as it is."""
        inputs = np.asarray(dataset.inputs, np.float32)
        is_flag = ((inputs == 0) | (inputs == 1)).all(axis=0)
        spreads = inputs.std(axis=0)
        scaled = np.asarray(inputs / np.where(is_flag | (spreads == 0), 1, spreads), np.float32)
        return Likeness(scaled, scaled, near=0.02)
