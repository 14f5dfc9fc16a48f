"""Which of a model's files are needed, and whether they make a backbone that is safe to load.

The same rules judge a folder and, before its weights are fetched, a repository on the hub.
"""

from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, Literal

from hierviz.errors import InputError
from hierviz.files.text import read_json
from hierviz.networks.backbones.catalog import DEFAULT_BACKBONE

Library = Literal["timm", "transformers", "sentence-transformers"]
Fetch = Callable[[str], Path]
"""Gives the local path of one of the model's files."""

CONFIG = "config.json"
WEIGHTS = "model.safetensors"
TOKENIZER = "tokenizer.json"
SENTENCE_SETTINGS = "sentence_bert_config.json"
_MODULES = "modules.json"
_SHARD_INDEX = "model.safetensors.index.json"
_PROCESSORS = ("preprocessor_config.json", "processor_config.json")
_WITH_TEXT = ("clip", "siglip")
_VOCABULARIES = ("tokenizer.json", "spiece.model", "tokenizer.model", "vocab.json")
_TOKENIZER_SETTINGS = ("tokenizer_config.json", "special_tokens_map.json", "merges.txt")
_PICKLES = (".bin", ".pth", ".pt", ".ckpt", ".pkl")
ANOTHER = f"Choose an image model such as {DEFAULT_BACKBONE}."


class MissingFileError(InputError):
    """A model lacks a file. In the hub's cache, that may be an unfinished download."""


def needed_files(name: str, present: Collection[str], fetch: Fetch) -> tuple[Library, list[str]]:
    """The model's library and the files that it reads. Only small JSON files are fetched."""
    if CONFIG not in present:
        raise MissingFileError(
            f"{name} has no {CONFIG}. Give a model saved by transformers' save_pretrained or "
            "timm's save_for_hf."
        )
    config = _json_object(fetch(CONFIG), name)
    if _takes_texts(config, present):
        return "sentence-transformers", _sentence_files(name, config, present, fetch)
    library = _library(name, config)
    processors = [] if library == "timm" else [file for file in _PROCESSORS if file in present]
    if library == "transformers" and not processors:
        raise MissingFileError(
            f"{name} has no {_PROCESSORS[0]}, so its input size and normalisation are unknown. "
            "Save its image processor beside it, or choose another model."
        )
    for file in processors:
        _refuse_remote_code(name, _json_object(fetch(file), name))
    return library, [CONFIG, *processors, *_weight_files(name, library, present, fetch)]


def tokenizer_files(name: str, present: Collection[str], fetch: Fetch) -> tuple[str, ...] | None:
    """The files that its text side reads, which may be lacking. None if it has no text side."""
    config = _json_object(fetch(CONFIG), name)
    is_dual = config.get("model_type") in _WITH_TEXT and not is_tuned_dual(config)
    if not is_dual and not _takes_texts(config, present):
        return None
    if not any(file in present for file in _VOCABULARIES):
        return ()
    return tuple(file for file in (*_TOKENIZER_SETTINGS, *_VOCABULARIES) if file in present)


def is_tuned_dual(config: dict[str, Any]) -> bool:
    """Whether it is a classifier made of CLIP's or SigLIP's image side, saved without the other."""
    built_as = str(config.get("architectures"))
    return "vision_config" in config and "ForImageClassification" in built_as


def _takes_texts(config: dict[str, Any], present: Collection[str]) -> bool:
    sees = "vision_config" in config or any(file in present for file in _PROCESSORS)
    return not sees and any(file in present for file in (_MODULES, TOKENIZER))


def _sentence_files(
    name: str, config: dict[str, Any], present: Collection[str], fetch: Fetch
) -> list[str]:
    """A plain text model lists no modules, and then gives the mean of its tokens."""
    _refuse_remote_code(name, config)
    modules = read_json(fetch(_MODULES)) if _MODULES in present else []
    try:
        own = all(each["type"].startswith("sentence_transformers.") for each in modules)
        folders = [each["path"] for each in modules if not each["type"].endswith("Normalize")]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"The {_MODULES} of {name} is damaged. Copy the model again.") from error
    _refuse_remote_code(name, {"auto_map": not own})
    needed = [TOKENIZER, *(f"{folder}/{CONFIG}" for folder in folders if folder)]
    if lacking := [file for file in needed if file not in present]:
        raise MissingFileError(f"{name} has no {lacking[0]}. Save the whole sentence model again.")
    others = (_MODULES, SENTENCE_SETTINGS, *(f"{each}/{WEIGHTS}" for each in folders if each))
    weights = _weight_files(name, "transformers", present, fetch)
    return [CONFIG, *needed, *(file for file in others if file in present), *weights]


def _library(name: str, config: dict[str, Any]) -> Library:
    _refuse_remote_code(name, config)
    if "architecture" in config:
        return "timm"
    if "model_type" not in config:
        raise InputError(f"{name} is neither a timm nor a transformers model. {ANOTHER}")
    # BEiT has a vocabulary too, of the picture tokens that it was pretrained to guess.
    if "vocab_size" in config and not {"vision_config", "image_size"} & config.keys():
        raise InputError(f"{name} is a model of text or speech, not of images. {ANOTHER}")
    # Building one of these may fetch the model inside it.
    if any(config.get(part) for part in ("backbone", "backbone_config", "decoder")):
        raise InputError(
            f"{name} detects, segments or describes, and gives no one vector an image. {ANOTHER}"
        )
    return "transformers"


def _weight_files(name: str, library: Library, present: Collection[str], fetch: Fetch) -> list[str]:
    if WEIGHTS in present:
        return [WEIGHTS]
    if library == "transformers" and _SHARD_INDEX in present:
        listed = _json_object(fetch(_SHARD_INDEX), name).get("weight_map")
        shards = sorted(set(map(str, listed.values()))) if isinstance(listed, dict) else []
        if shards and all(shard in present and shard.endswith(".safetensors") for shard in shards):
            return [_SHARD_INDEX, *shards]
        raise MissingFileError(f"{name} lacks weights that {_SHARD_INDEX} lists. Copy it again.")
    if any(file.endswith(_PICKLES) for file in present):
        raise MissingFileError(
            f"{name} has only pickled weights, which could run code when they are read. "
            f"Use a copy that is saved as {WEIGHTS}."
        )
    raise MissingFileError(f"{name} has no {WEIGHTS}. Save its weights under that name.")


def _refuse_remote_code(name: str, settings: dict[str, Any]) -> None:
    if settings.get("auto_map"):
        raise InputError(f"{name} comes with code of its own, which hierviz never runs. {ANOTHER}")


def _json_object(path: Path, name: str) -> dict[str, Any]:
    settings = read_json(path)
    if not isinstance(settings, dict):
        raise InputError(f"The {path.name} of {name} holds no settings. Copy the model again.")
    return settings
