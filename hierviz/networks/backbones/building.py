"""Build a pretrained network, and read its preprocessing, by the model's own library."""

import re
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from safetensors.torch import load_file

from hierviz.data.dataset import Pixels
from hierviz.data.images.pixels import as_image
from hierviz.data.images.preprocessing import Preprocessing
from hierviz.errors import InputError, listing
from hierviz.files.text import read_json
from hierviz.networks.backbones.contents import ANOTHER, CONFIG, WEIGHTS
from hierviz.networks.backbones.locating import ModelFiles, require_intact

_NUMBERED_LAYER = re.compile(r"\.\d+\.")
# While it builds a model, transformers patches torch for every thread.
_ONE_AT_A_TIME = threading.RLock()
_NEVER_READ = ("mask_token", "num_batches_tracked")
_TIMM_FITS = {"center": "cover", "squash": "stretch", "border": "contain"}
_IMAGENET_CROP_SHARE = 224 / 256
# Pillow and torchvision round differently; a crop that is one pixel off errs far more.
_TOLERATED_GREY_LEVELS = 1.0


def build_timm(model: ModelFiles) -> Any:
    """The whole timm model, with its classifier if it has one."""
    import timm

    # timm's own loading lets some models' weights be missing without a word.
    network = timm.create_model(f"local-dir:{model.folder}", pretrained=False)
    weights = load_file(model.folder / WEIGHTS)
    modernise = getattr(sys.modules[type(network).__module__], "checkpoint_filter_fn", None)
    if modernise and weights.keys() != network.state_dict().keys():
        weights = modernise(weights, network)
    outcome = network.load_state_dict(weights, strict=False)
    _require_exact(model, outcome.missing_keys, outcome.unexpected_keys)
    return network.eval()


def build_transformers(model: ModelFiles, auto_class: Any, unused: tuple[str, ...] = ()) -> Any:
    """Build by `auto_class`, such as `AutoModel`.

    A part of the network named in `unused` may lack its weights, and is then set to None. Weights
    of a head that the class does not have are ignored; those of surplus layers are refused.
    """
    network, outcome = auto_class.from_pretrained(
        model.folder,
        local_files_only=True,
        trust_remote_code=False,
        use_safetensors=True,
        dtype=torch.float32,
        output_loading_info=True,
        ignore_mismatched_sizes=True,  # They are refused below, by name.
    )
    missing = [*outcome["missing_keys"], *(key for key, *_ in outcome["mismatched_keys"])]
    for part in unused:
        if any(key.startswith(f"{part}.") for key in missing):
            setattr(network, part, None)
    parts = {name for owner in (network, network.base_model) for name, _ in owner.named_children()}
    surplus = [
        key
        for key in outcome["unexpected_keys"]
        if _NUMBERED_LAYER.search(key)
        and key.removeprefix(f"{network.base_model_prefix}.").split(".")[0] in parts
    ]
    _require_exact(model, [key for key in missing if key.split(".")[0] not in unused], surplus)
    return network.eval()


@contextmanager
def loading(model: ModelFiles) -> Iterator[None]:
    """Keep the library quiet and torch's seed untouched, and explain whatever goes wrong."""
    if model.library == "transformers":
        from transformers.utils import logging

        logging.set_verbosity_error()
        logging.disable_progress_bar()
    try:
        with _ONE_AT_A_TIME, torch.random.fork_rng(devices=[]):
            yield
        require_intact(model)
    except (InputError, MemoryError):
        raise
    except Exception as error:  # On a model that they cannot build, both raise almost anything.
        cause = " ".join(str(error).split())[:300].rstrip(".") or type(error).__name__
        raise InputError(
            f"{model.library} cannot load {model.name} as a backbone: {cause}. If its files in "
            f"{model.folder} are damaged, replace them; otherwise choose another model."
        ) from error


def _require_exact(model: ModelFiles, missing: Collection[str], surplus: Collection[str]) -> None:
    missing = [key for key in missing if not key.endswith(_NEVER_READ)]
    faults = [
        f"{fault} {listing(sorted(keys), 2)}"
        for fault, keys in (("nothing fits", missing), ("there is no place for", surplus))
        if keys
    ]
    if faults:
        raise InputError(
            f"The weights of {model.name} are not those of the network in its config.json: "
            f"{', and '.join(faults)}. Use the files that were saved together."
        )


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
    config = read_json(model.folder / CONFIG)
    is_grey = (config.get("vision_config") or config).get("num_channels") == 1
    channels = 1 if is_grey else 3

    def processed(pixels: Pixels) -> NDArray[np.float64]:
        try:
            batch = processor(images=as_image(pixels), return_tensors="pt")
        except (ValueError, RuntimeError):  # A grey model's processor may take only colours.
            batch = processor(images=as_image(pixels).convert("RGB"), return_tensors="pt")
        values = np.asarray(batch["pixel_values"][0], dtype=np.float64)
        return values[:1] if is_grey else values

    black, white = (processed(np.full((48, 48, channels), value, np.uint8)) for value in (0, 255))
    if black.ndim == 3:
        centre = (slice(None), black.shape[1] // 2, black.shape[2] // 2)
        std = 1 / (white[centre] - black[centre])
        noise = np.random.default_rng(0).integers(0, 256, (30, 41, channels), dtype=np.uint8)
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
