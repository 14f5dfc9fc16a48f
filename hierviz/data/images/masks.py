"""Segmentation masks that lie among the images they outline."""

import re

import numpy as np
from numpy.typing import NDArray

from hierviz.data.dataset import Texts

_WORD = r"(?<![a-z])(?:{})s?(?![a-z])"
_MASK = re.compile(
    _WORD.format(r"mask|seg|segmentation|gt|ground.?truth|label|annotation|superpixel")
)
_IMAGE = re.compile(_WORD.format("image|img"))
_NUMBERED = re.compile(rf"({_MASK.pattern})[\W_]*\d+$")
_GAPS = re.compile(r"[\W_]+")


def are_masks(ids: Texts, labels: Texts) -> NDArray[np.bool_]:
    """Which paths are those of an image of their class, but for a word such as `mask`.

    That covers `7_mask.png`, `7_mask_2.png`, `mask_7.png`, and `masks/7.png` beside `images/7.jpg`.
    """
    stems = [re.sub(r"\.\w+$", "", path).lower() for path in ids.tolist()]
    words = np.array([len(_MASK.findall(stem)) for stem in stems])
    if len(set(words)) < 2:
        return np.zeros(len(stems), bool)
    fewest: dict[tuple[str, str], int] = {}
    for label, stem, count in zip(labels, stems, words, strict=True):
        key = label, _bare(stem)
        fewest[key] = min(count, fewest.get(key, count))
    return np.array(
        [
            any(
                fewest.get((label, _bare(name)), count) < count
                for name in {stem, _NUMBERED.sub(r"\1", stem)}
            )
            for label, stem, count in zip(labels, stems, words, strict=True)
        ]
    )


def _bare(stem: str) -> str:
    return _GAPS.sub(" ", _IMAGE.sub("", _MASK.sub("", stem))).strip()
