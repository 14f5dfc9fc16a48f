"""New images, listed and then read a few at a time as a model takes them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from hierviz.data.dataset import Pixels
from hierviz.data.images.arrays import ArrayFile
from hierviz.data.images.cache import unpacked_zip
from hierviz.data.images.files import decode_image, is_image, may_be_dicom, visible_files
from hierviz.data.images.paths import locate_images, path_column
from hierviz.data.images.pixels import as_image, fitted
from hierviz.errors import InputError, listing
from hierviz.files.tables.reading import read_table
from hierviz.networks.backbones.originals import ImageArrays, ImageFiles, Originals
from hierviz.progress import Progress
from hierviz.runs.answering.card import Card
from hierviz.workspace.migrations.readings import rules_of


@dataclass(frozen=True, eq=False)
class NewImages:
    ids: Sequence[str]
    originals: Originals
    warnings: tuple[str, ...] = ()

    def read_for(self, card: Card) -> "NewImages":
        """A model that learned from an earlier release's DICOM pixels goes on getting those."""
        now = self.originals
        if card.dicom_release is None or not isinstance(now, ImageFiles):
            return self
        then, odd = replace(now, rules=rules_of(card.dicom_release)), []
        for at, path in enumerate(now.paths):
            with suppress(InputError):  # It is named when it is answered.
                if may_be_dicom(str(path)) and not np.array_equal(then.read(at), now.read(at)):
                    odd.append(self.ids[at])
        warning = (
            f"This model learned from an earlier hierviz, which showed {listing(odd, 3)} wrongly, "
            "and it is still shown them so. Train it again to have them read rightly."
        )
        return NewImages(self.ids, then, (*self.warnings, warning) if odd else self.warnings)

    def pixels(self, position: int, card: Card) -> Pixels:
        """One image as the model takes it, by the same steps as in training."""
        originals, steps = self.originals, card.preprocessing
        if steps is not None:
            return steps.pixels(originals.read(position, steps.needed_side))
        height, width, channels = card.input_shape
        if isinstance(originals, ImageFiles):
            path = Path(originals.paths[position])
            return decode_image(path, (height, width), channels, rules=originals.rules).pixels
        return fitted(as_image(originals.read(position)), (height, width), channels)


def list_images(source: object, cache: Path, progress: Progress) -> NewImages:
    """From a path (an image, folder, zip, .npz or table of paths), several paths, or an array."""
    if isinstance(source, Path):
        return _at_path(source, cache, progress)
    if isinstance(source, np.ndarray) and source.dtype == np.uint8 and source.ndim in (3, 4):
        pixels = source if source.ndim == 4 else source[..., None]
        if len(pixels) and pixels.shape[3] in (1, 3) and pixels.shape[2] > 3:
            return NewImages([str(row + 1) for row in range(len(pixels))], ImageArrays(pixels))
    elif not hasattr(source, "keys") or getattr(source, "ndim", 2) == 1:
        given = list(source) if hasattr(source, "__iter__") else []
        if given and all(isinstance(path, str | os.PathLike) for path in given):
            return NewImages(list(map(str, given)), ImageFiles([Path(p).absolute() for p in given]))
    raise InputError(
        "This model was trained on images. Give a path, a list of paths, or a uint8 array "
        "N x H x W (grey) or N x H x W x 3."
    )


def _at_path(source: Path, cache: Path, progress: Progress) -> NewImages:
    if not source.exists():
        raise InputError(f"There is no file or folder '{source}'. Check the path.")
    name, source, notes = source.name, source.resolve(), []
    if source.suffix.lower() == ".npz":
        file = ArrayFile.open(source)
        pixels = file.load(file.original_shape, cache, progress).pixels
        return NewImages(file.ids.tolist(), ImageArrays(pixels))
    if source.suffix.lower() == ".zip":
        source = unpacked_zip(source, cache, progress)
    if source.is_dir():
        found = {path: is_image(path) for path in visible_files(source)}
        paths = [path for path, wanted in found.items() if wanted]
        ids = [path.relative_to(source).as_posix() for path in paths]
        if others := [path.name for path, wanted in found.items() if not wanted]:
            notes = [f"Left out, as not in an image format that hierviz reads: {listing(others)}."]
    elif is_image(source):
        ids, paths = [name], [source]
    else:
        table = read_table(source)
        column = path_column(table, source.parent)
        ids = [] if column is None else [path for path in table[column].tolist() if path]
        paths, notes = list(map(Path, locate_images(ids, source.parent))), table.attrs["notes"]
    if not paths:
        raise InputError(
            f"{name} holds no images, and this model was trained on images. Give an image, "
            "a folder or zip of them, an .npz file or a table of paths."
        )
    return NewImages(ids, ImageFiles(paths), tuple(notes))
