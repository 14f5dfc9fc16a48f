"""Someone else's network with its own classifier, as its library runs it."""

import threading
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from hierviz.networks.backbones.backbone import Backbone
from hierviz.networks.backbones.blocks import running_order
from hierviz.networks.backbones.building import build_timm, build_transformers, loading
from hierviz.networks.backbones.locating import ModelFiles
from hierviz.networks.backbones.preprocessing import Preprocessing
from hierviz.networks.backbones.processors import timm_preprocessing, transformers_preprocessing


class Classifier(Backbone):
    """An image's vector is its logits, and then what its last layer reads, at unit length."""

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
        logits = output if isinstance(output, Tensor) else output.logits
        features = read[-1].mean((2, 3)) if read[-1].ndim == 4 else read[-1].flatten(1)
        return torch.cat([logits, functional.normalize(features.detach())], dim=1)


def load_classifier(model: ModelFiles) -> Classifier:
    """Build the model on the CPU, in float32 and in evaluation mode."""
    with loading(model):
        if model.library == "timm":
            network = build_timm(model)
            return Classifier(network, timm_preprocessing(network))
        from transformers import AutoModelForImageClassification

        network = build_transformers(model, AutoModelForImageClassification)
        return Classifier(network, transformers_preprocessing(model))
