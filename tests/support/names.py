"""Photos of colours, and a stand-in for a text side that knows what those look like."""

import numpy as np
from PIL import Image

from hierviz.data.images.sets import ImageArrays
from hierviz.networks.backbones.features import image_features

COLOURS = {
    "red": (220, 30, 30),
    "yellow": (220, 220, 30),
    "pink": (220, 30, 220),
    "green": (30, 220, 30),
    "blue": (30, 30, 220),
    "cyan": (30, 220, 220),
}
_WARM = ("red", "yellow", "pink")


def coloured_photos(folder, each=6):
    random = np.random.default_rng(0)
    for split in ("train", "test"):
        for name, colour in COLOURS.items():
            (place := folder / split / ("warm" if name in _WARM else "cool") / name).mkdir(
                parents=True
            )
            for number in range(each if split == "train" else 2 * each):
                blotches = np.kron(random.normal(0, 12, (4, 4, 3)), np.ones((8, 8, 1)))
                pixels = (colour + blotches).clip(0, 255).astype(np.uint8)
                Image.fromarray(pixels).save(place / f"{number}.png")
    return folder


def read_colours(model, phrases, cache, progress=None):
    """In place of `phrase_vectors`: the features of the colour that each phrase mentions."""
    colours = [next(rgb for name, rgb in COLOURS.items() if name in phrase) for phrase in phrases]
    patches = np.array(colours, np.uint8)[:, None, None].repeat(32, 1).repeat(32, 2)
    return image_features(model, ImageArrays(patches), cache)
