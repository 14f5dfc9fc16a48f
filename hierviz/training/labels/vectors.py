"""Samples as vectors without any model: a table's columns, or small pictures."""

import numpy as np
from PIL import Image

from hierviz.data.dataset import Dataset, Pixels
from hierviz.data.images.pixels import as_image
from hierviz.training.heads.choosing import Floats

_SIDE = 14


def row_vectors(dataset: Dataset) -> Floats:
    """Each number in units of its column's deviation. A category's 0 or 1 stays as it is."""
    inputs = np.asarray(dataset.inputs, np.float32)
    is_flag = ((inputs == 0) | (inputs == 1)).all(axis=0)
    spreads = inputs.std(axis=0)
    return np.asarray(inputs / np.where(is_flag | (spreads == 0), 1, spreads), np.float32)


def thumbnail_vectors(images: Pixels) -> Floats:
    vectors = np.empty((len(images), _SIDE * _SIDE * images.shape[3]), np.float32)
    for row in range(len(images)):
        pixels = np.asarray(images[row])
        image = as_image(pixels)
        vectors[row] = np.asarray(image.resize((_SIDE, _SIDE), Image.Resampling.BILINEAR)).ravel()
    return vectors


def without_lighting(thumbnails: Floats) -> Floats:
    """At zero mean and unit length, so that brightness and contrast count for nothing."""
    centred = thumbnails - thumbnails.mean(axis=1, keepdims=True)
    return np.asarray(centred / np.linalg.norm(centred, axis=1, keepdims=True).clip(1))
