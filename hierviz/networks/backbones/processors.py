"""Read a model's preprocessing from its own library."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hierviz.data.dataset import Pixels
from hierviz.errors import InputError
from hierviz.networks.backbones.contents import ANOTHER
from hierviz.networks.backbones.locating import ModelFiles
from hierviz.networks.backbones.preprocessing import Preprocessing

_TIMM_FITS = {"center": "cover", "squash": "stretch", "border": "contain"}
_IMAGENET_CROP_SHARE = 224 / 256
# Pillow and torchvision round differently; a crop that is one pixel off errs far more.
_TOLERATED_GREY_LEVELS = 1.0


def timm_preprocessing(network: Any) -> Preprocessing:
    """What `timm.data.create_transform` does for a built model."""
    from timm.data import resolve_model_data_config

    settings = resolve_model_data_config(network)
    channels, *crop = settings["input_size"]
    return Preprocessing.model_validate(
        {
            "resize": [int(side / settings["crop_pct"]) for side in crop],
            "fit": _TIMM_FITS[settings["crop_mode"]],
            "crop": crop,
            "interpolation": settings["interpolation"],
            "mean": np.broadcast_to(settings["mean"], channels).tolist(),
            "std": np.broadcast_to(settings["std"], channels).tolist(),
            "crop_rounding": "even",
        }
    )


def transformers_preprocessing(model: ModelFiles) -> Preprocessing:
    """The `Preprocessing` that gives what the model's image processor gives on test images.

    Processors read the same settings in different ways, so each reading is tried against it.
    """
    from transformers import AutoImageProcessor

    processor = AutoImageProcessor.from_pretrained(
        model.folder, local_files_only=True, trust_remote_code=False
    )

    def processed(pixels: Pixels) -> NDArray[np.float64]:
        batch = processor(images=Image.fromarray(pixels), return_tensors="pt")
        return np.asarray(batch["pixel_values"][0], dtype=np.float64)

    black, white = (processed(np.full((48, 48, 3), value, np.uint8)) for value in (0, 255))
    if black.ndim == 3:
        centre = (slice(None), black.shape[1] // 2, black.shape[2] // 2)
        std = 1 / (white[centre] - black[centre])
        noise = np.random.default_rng(0).integers(0, 256, (30, 41, 3), dtype=np.uint8)
        expected = processed(noise)
        for candidate in _readings(processor, black.shape[1:], -black[centre] * std, std):
            actual = candidate.normalised(candidate.pixels(noise))
            if actual.shape == expected.shape:
                error = np.abs(actual - expected).mean(axis=(1, 2)) * std * 255
                if error.max() <= _TOLERATED_GREY_LEVELS:
                    return candidate
    raise InputError(
        f"{model.name} prepares its images by more than resizing, cropping and normalising them "
        f"to one size, which hierviz cannot repeat. {ANOTHER}"
    )


def _readings(
    processor: Any, crop: tuple[int, ...], mean: NDArray[np.float64], std: NDArray[np.float64]
) -> Iterator[Preprocessing]:
    size = getattr(processor, "size", None) or {}
    edge = size.get("shortest_edge")
    stated = [size.get(side) or edge or crop[axis] for axis, side in enumerate(("height", "width"))]
    resample = getattr(processor, "resample", None)
    shared = {
        "crop": crop,
        "interpolation": Image.Resampling(2 if resample is None else resample).name.lower(),
        "mean": (mean.round(6) + 0.0).tolist(),
        "std": std.round(6).tolist(),
        "channel_order": "bgr" if getattr(processor, "do_flip_channel_order", False) else "rgb",
    }
    for share in (1, getattr(processor, "crop_pct", None) or _IMAGENET_CROP_SHARE):
        for fit in ("cover", "stretch"):
            resize = [int(side / share) for side in stated]
            yield Preprocessing.model_validate(shared | {"resize": resize, "fit": fit})
