"""ResNet-18 as four blocks, and its pretrained weights."""

from collections import OrderedDict
from collections.abc import Collection
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from hierviz.errors import InputError
from hierviz.networks.architecture import RESNET_WIDTHS, MeasuredBlock, NetworkSpec
from hierviz.networks.backbones.contents import WEIGHTS
from hierviz.networks.backbones.locating import locate
from hierviz.networks.geometry import Convolution
from hierviz.networks.layers import Dropout, convolution
from hierviz.networks.measuring import measure

_OTHER_NETWORKS = "For another network, use it as a backbone: --backbone NAME --fine-tune BLOCKS."


def resnet_blocks(spec: NetworkSpec) -> list[nn.Module]:
    """The four residual groups, the stem with the first. Layers keep timm's names."""
    from torchvision.models import resnet18

    whole = resnet18()
    kernel, stride = (3, 1) if spec.has_small_stem else (7, 2)
    stem = Convolution(spec.channels, RESNET_WIDTHS[0], (kernel, kernel), stride)
    blocks = []
    for number in range(1, len(spec.architecture.widths) + 1):
        parts: OrderedDict[str, nn.Module] = OrderedDict()
        if number == 1:
            parts.update(conv1=convolution(stem), bn1=whole.bn1, relu=whole.relu)
            if not spec.has_small_stem:
                parts["maxpool"] = whole.maxpool
        parts[f"layer{number}"] = whole.get_submodule(f"layer{number}")
        if spec.architecture.dropout:
            parts["dropout"] = Dropout(spec.architecture.dropout)
        blocks.append(nn.Sequential(parts))
    return list(blocks)


def measure_resnet(spec: NetworkSpec) -> tuple[MeasuredBlock, ...]:
    with torch.device("meta"):
        blocks = [block.eval() for block in resnet_blocks(spec)]
        return measure(blocks, torch.empty(1, spec.channels, *spec.input_shape[:2]))


def load_pretrained(blocks: nn.ModuleList, source: str) -> None:
    """A recipe that names weights on the hub asks for their download."""
    is_file = source.endswith(".safetensors")
    path = Path(source) if is_file else locate(source, download=True).folder / WEIGHTS
    try:
        weights = load_file(path)
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"Cannot read the weights in {path}. Give a safetensors file of a ResNet-18."
        ) from error
    if (depth := _depth(weights)) not in (None, 18):
        raise InputError(f"{source} is a ResNet-{depth}, not a ResNet-18. {_OTHER_NETWORKS}")
    shapes = {key: value.shape for block in blocks for key, value in block.state_dict().items()}
    if shapes != {key: value.shape for key, value in weights.items() if not key.startswith("fc.")}:
        raise InputError(
            f"{source} is not a ResNet-18 with timm's or torchvision's layer names. "
            f"{_OTHER_NETWORKS}"
        )
    for block in blocks:
        block.load_state_dict({key: weights[key] for key in block.state_dict()})


def _depth(names: Collection[str]) -> int | None:
    """The number in a ResNet's name: its groups' convolutions, the stem and the classifier."""
    inner = [n for n in names if n.startswith("layer") and ".conv" in n and n.endswith(".weight")]
    return len(inner) + 2 if inner else None
