"""A model from outside hierviz: reading its logits, and making it a model of the data's classes."""

import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from hierviz.data.images.preprocessing import Preprocessing
from hierviz.errors import InputError
from hierviz.hierarchy.tree import Hierarchy
from hierviz.hierarchy.vague_answers import OTHER_CLASS
from hierviz.networks.architecture import HeadSpec
from hierviz.networks.backbones.backbone import Backbone, running_order
from hierviz.networks.backbones.building import (
    build_timm,
    build_transformers,
    loading,
    timm_preprocessing,
    transformers_preprocessing,
)
from hierviz.networks.backbones.locating import ModelFiles
from hierviz.networks.layers import HeadOutput
from hierviz.networks.model import BackboneWithHead
from hierviz.networks.storage import read_tensors, write_tensors

_AT_ONCE = 256
_NEVER = -1e4  # Finite, so that no gradient is NaN.


def output_scores(output: Any) -> Tensor:
    """The logits in what a model returned: a tensor, a `logits` field, or a tuple's first item."""
    is_mapping = isinstance(output, Mapping)
    scores = output.get("logits") if is_mapping else getattr(output, "logits", output)
    scores = scores[0] if isinstance(scores, tuple) else scores
    if not isinstance(scores, Tensor):
        raise InputError(
            "The model must return a tensor with a column for each class, or an output with such "
            "a `logits` field. Wrap it if not."
        )
    return scores


def pooled(values: Tensor) -> Tensor:
    """A layer's values as one vector a sample. A map is averaged over its height and width."""
    return values.mean((2, 3)) if values.ndim == 4 else values.flatten(1)


class Classifier(Backbone):
    """A timm or transformers network with its own classifier, as its library runs it.

    An image's vector is its logits, followed by its last layer's input at unit length.
    """

    def __init__(self, network: nn.Module, preprocessing: Preprocessing) -> None:
        height, width, channels = preprocessing.shape
        with torch.no_grad():
            order = running_order(network, torch.zeros(1, channels, height, width))
        layers = {name: network.get_submodule(name) for name in order}
        self._last = [n for n, one in layers.items() if isinstance(one, nn.Linear | nn.Conv2d)][-1]
        super().__init__(network, preprocessing.model_copy(update={"is_exact": True}))

    def forward(self, images: Tensor) -> Tensor:
        read, thread = [], threading.get_ident()

        def record(_: nn.Module, inputs: tuple[Any, ...]) -> None:
            if threading.get_ident() == thread:  # Several threads may run one model.
                read.append(inputs[0])

        with self.network.get_submodule(self._last).register_forward_pre_hook(record):
            output = self.network(images)
        features = functional.normalize(pooled(read[-1]).detach())
        return torch.cat([output_scores(output), features], dim=1)


def load_classifier(model: ModelFiles) -> Classifier:
    """Build the model on the CPU, in float32 and in evaluation mode."""
    with loading(model):
        if model.library == "timm":
            network = build_timm(model)
            return Classifier(network, timm_preprocessing(network))
        from transformers import AutoModelForImageClassification

        network = build_transformers(model, AutoModelForImageClassification)
        return Classifier(network, transformers_preprocessing(model))


class MatchedOutputs(nn.Module):
    """From a `Classifier`'s vectors to the logits of the classes. It has nothing to learn.

    A class has the summed probability of its outputs, and a finding the highest of their scores.
    With `has_other`, two logits follow the classes': of the likeliest output that has no class,
    which can be the answer, and of all the rest together, which cannot. The softmax is then the
    model's own.
    """

    places: Tensor
    """C x K: each class's outputs, padded with `count`, the number of outputs."""
    unmatched: Tensor

    def __init__(
        self, places: Tensor, count: int, level: int, multi_label: bool, has_other: bool = False
    ) -> None:
        super().__init__()
        self.register_buffer("places", places)
        self.count, self.level, self.multi_label = count, level, multi_label
        unmatched = sorted(set(range(count)) - set(places.flatten().tolist()))
        self.register_buffer("unmatched", torch.tensor(unmatched, dtype=torch.long), False)
        self.has_other = has_other
        self._lacks_normal = multi_label and int(places[0, 0]) == count

    @classmethod
    def of(
        cls, matches: Sequence[Sequence[int]], count: int, tree: Hierarchy, multi_label: bool
    ) -> Self:
        most = max(map(len, matches))
        places = torch.tensor([[*own, *[count] * (most - len(own))] for own in matches])
        return cls(places, count, tree.depth - 1, multi_label, OTHER_CLASS in tree.classes)

    @classmethod
    def load(cls, path: Path) -> Self:
        tensors, record = read_tensors(path)
        return cls(tensors["places"], **record["matched"])

    def save(self, path: Path) -> None:
        matched = {
            key: getattr(self, key) for key in ("count", "level", "multi_label", "has_other")
        }
        write_tensors(path, self.state_dict(), {"matched": matched})

    def forward(self, vectors: Tensor) -> HeadOutput:
        each = functional.pad(vectors[:, : self.count], (0, 1), value=_NEVER)[:, self.places]
        logits = each.amax(2) if self.multi_label else each.logsumexp(2)
        if self._lacks_normal:  # No Finding is then as likely as the likeliest finding is not.
            logits = torch.cat([-logits[:, 1:].amax(1, keepdim=True), logits[:, 1:]], dim=1)
        if self.has_other:
            others = vectors[:, self.unmatched]
            likeliest, place = others.max(1, keepdim=True)
            rest = others.scatter(1, place, _NEVER).logsumexp(1, keepdim=True)
            logits = torch.cat([logits, likeliest, rest], dim=1)
        return HeadOutput(logits, vectors[:, self.count :])

    def probabilities(self, vectors: NDArray[np.float32]) -> NDArray[np.float32]:
        """Of each answer that it can give, for a `Classifier`'s vectors."""
        parts = torch.from_numpy(vectors).split(_AT_ONCE)
        logits = torch.cat([self(part).logits for part in parts])
        if self.multi_label:
            return logits.sigmoid().numpy()
        return logits.softmax(1)[:, : len(self.places) + self.has_other].numpy()

    @property
    def head_specs(self) -> tuple[HeadSpec, ...]:
        return (HeadSpec(0, self.level, len(self.places) + (2 if self.has_other else 0), 0),)

    def with_random_weights(self, seed: int) -> Self:
        return self


class CollectedModel(BackboneWithHead):
    head: Any

    def outputs(self, batch: Tensor) -> HeadOutput:
        output: HeadOutput = self.head(self.backbone(batch))
        return output
