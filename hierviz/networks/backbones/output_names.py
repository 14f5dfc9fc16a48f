"""What a classifier's config.json says of its outputs."""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any

from hierviz import limits
from hierviz.errors import InputError
from hierviz.files.text import read_json
from hierviz.networks.backbones.contents import CONFIG
from hierviz.networks.backbones.locating import ModelFiles

_PLACEHOLDER = re.compile(r"LABEL_(?=\d+$)")
_PROBLEMS = {"single_label_classification": False, "multi_label_classification": True}
_IMAGENET_SIZES = (1_000, 11_221, 11_821, 21_841, 21_842, 21_843)
_TRANSFORMERS_DEFAULT = {"0": "LABEL_0", "1": "LABEL_1"}  # It is left out of a saved config.


@dataclass(frozen=True)
class OutputNames:
    names: tuple[str, ...]
    """In the model's order. An output without a name has its number, from 0."""
    codes: tuple[str, ...] = ()
    """Another name for each, if there is one, such as ImageNet's `n01440764`."""
    multi_label: bool | None = None
    """Whether each is scored on its own. None if the model does not say."""

    @property
    def are_unnamed(self) -> bool:
        return self.names == _numbers(len(self.names))


def read_output_names(model: ModelFiles) -> OutputNames:
    config = read_json(model.folder / CONFIG)
    try:
        found = (_of_timm if model.library == "timm" else _of_transformers)(config)
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(
            f"The {CONFIG} of {model.name} does not give one name for each output, numbered from "
            "0. Correct its id2label or label_names."
        ) from error
    if not found.names:
        raise InputError(
            f"{model.name} has no classifier: it gives features, not classes. Train a head on it, "
            "on the Train page or with `hierviz train --backbone`."
        )
    if config.get("problem_type") == "regression":
        raise InputError(f"{model.name} predicts numbers, not classes. Choose a classifier.")
    return found


def _of_transformers(config: dict[str, Any]) -> OutputNames:
    built_as = config.get("architectures") or ["ForImageClassification"]
    if not any("ForImageClassification" in name for name in built_as):
        return OutputNames(())
    labels = config.get("id2label") or _TRANSFORMERS_DEFAULT
    names = tuple(_PLACEHOLDER.sub("", str(labels[number])) for number in _numbers(len(labels)))
    is_imagenet = len(names) == _IMAGENET_SIZES[0] and names[0].startswith("tench")
    codes = _imagenet(len(names)).codes if is_imagenet else ()
    return OutputNames(names, codes, _PROBLEMS.get(config.get("problem_type", "")))


def _of_timm(config: dict[str, Any]) -> OutputNames:
    settings = config.get("pretrained_cfg", {}) | config
    count = settings["num_classes"]
    limits.CLASSES.check(count, "The model")
    labels = settings.get("label_names") or settings.get("labels")
    if not labels:
        return _imagenet(count) if count in _IMAGENET_SIZES else OutputNames(_numbers(count))
    if isinstance(labels, list):
        labels = dict(zip(_numbers(len(labels)), labels, strict=True))
    codes = tuple(str(labels[number]) for number in _numbers(max(count, len(labels))))
    described = settings.get("label_descriptions") or {}
    return OutputNames(tuple(str(described.get(code, code)) for code in codes), codes)


@cache
def _imagenet(count: int) -> OutputNames:
    """timm, too, takes a model of these sizes without names for ImageNet's."""
    from timm.data import ImageNetInfo, infer_imagenet_subset

    info = ImageNetInfo(infer_imagenet_subset({"num_classes": count}))
    return OutputNames(tuple(info.label_descriptions()), tuple(info.label_names()))


def _numbers(count: int) -> tuple[str, ...]:
    return tuple(map(str, range(count)))
