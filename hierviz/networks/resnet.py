"""ResNet-18 as four blocks."""

from collections import OrderedDict

import torch
from torch import nn

from hierviz.networks.architecture import RESNET_WIDTHS, MeasuredBlock, NetworkSpec
from hierviz.networks.geometry import Convolution
from hierviz.networks.layers import Dropout, convolution
from hierviz.networks.measuring import measure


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
