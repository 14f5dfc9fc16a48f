"""Build a pretrained network by its own library, with every weight from its files."""

import re
import sys
import threading
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from safetensors.torch import load_file

from hierviz.errors import InputError, listing
from hierviz.networks.backbones.contents import WEIGHTS
from hierviz.networks.backbones.locating import ModelFiles, require_intact

_NUMBERED_LAYER = re.compile(r"\.\d+\.")
# While it builds a model, transformers patches torch for every thread.
_ONE_AT_A_TIME = threading.RLock()
_NEVER_READ = ("mask_token", "num_batches_tracked")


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
            f"{model.library} cannot load {model.name} as an image model: {cause}. If its files in "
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
