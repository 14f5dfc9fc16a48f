"""Remove the cached features of images that are about to be deleted."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from hierviz.data.images.sets import ImageFiles, Originals, array_originals
from hierviz.errors import InputError
from hierviz.networks.backbones.store import Store


def forget_features(cache: Path, files: Sequence[Path]) -> None:
    """For every backbone. Other data with one of the same images computes that one again."""
    if stores := list((cache / "features").rglob("*.sqlite")):
        digests = [each.digest(at) for each in _images(cache, files) for at in range(len(each))]
        for path in stores:
            Store(path).erase(digests)


def _images(cache: Path, files: Sequence[Path]) -> Iterator[Originals]:
    yield ImageFiles(files)
    for path in files:
        if path.suffix.lower() == ".npz":
            with suppress(InputError):  # It holds something else, such as saliency maps.
                yield array_originals(path, cache)
