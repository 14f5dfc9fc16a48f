"""A file of heatmaps from any model: one .npz with a 2-D array per "IMAGE ID|FINDING"."""

import math
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from hierviz import limits
from hierviz.errors import InputError
from hierviz.files.archives import array_headers, open_zip, read_member
from hierviz.hierarchy.names import finding_key
from hierviz.saliency.masks import Heatmap
from hierviz.saliency.regions.index import ImageIndex

_FORM = "Save one 2-D array of numbers per 'IMAGE ID|FINDING' with numpy.savez."
# Past this, the difference of two values could overflow in single precision.
_LARGEST_VALUE = 1e37


class MapFile:
    """Checks every map's form at once, but reads a map only when asked, and never unpickles."""

    def __init__(self, path: Path) -> None:
        if not zipfile.is_zipfile(path):
            problem = "is damaged or not an .npz file" if path.exists() else "does not exist"
            raise InputError(f"{path.name} {problem}. {_FORM}")
        self.path = path
        self.cases: dict[str, tuple[str, str]] = {}
        """The image and the finding that each key names."""
        self._frames: dict[str, tuple[int, ...]] = {}
        self._index = ImageIndex()
        self._keys: dict[tuple[str, str], str] = {}
        for key, header in array_headers(path).items():
            image, _, finding = key.rpartition("|")
            if not image.strip() or not finding.strip():
                raise InputError(f"{path.name} has a map named '{key}'. {_FORM}")
            frame = list(header.shape)
            while len(frame) > 2 and 1 in frame:  # Captum leaves batch and channel axes in.
                frame.remove(1)
            if len(frame) != 2 or 0 in frame or header.dtype.kind not in "biuf":
                raise InputError(
                    f"'{key}' in {path.name} is {header.dtype} of shape {header.shape}. {_FORM}"
                )
            limits.IMAGE_PIXELS.check(math.prod(frame), f"'{key}' in {path.name}")
            self.cases[key], self._frames[key] = (image, finding), tuple(frame)
            self._keys[self._index.add(image), finding_key(finding)] = key
        if not self.cases:
            raise InputError(f"{path.name} holds no maps. {_FORM}")

    def key_for(self, image: str, finding: str) -> str | None:
        places = ((match, finding_key(finding)) for match in self._index.matches(image))
        return next((self._keys[place] for place in places if place in self._keys), None)

    def read(self, keys: Iterable[str]) -> Iterator[Heatmap]:
        with open_zip(self.path) as archive:
            for key in keys:
                values = read_member(archive, key)
                if not (np.abs(values.astype(np.float64)) < _LARGEST_VALUE).all():
                    raise InputError(
                        f"'{key}' in {self.path.name} holds NaN or infinity. Make that map again."
                    )
                yield values.astype(np.float32).reshape(self._frames[key])
