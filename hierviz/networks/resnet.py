"""ResNet-18 as four blocks, and its pretrained weights."""

from collections import OrderedDict
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import nn

from hierviz.errors import InputError
from hierviz.networks.architecture import NetworkSpec
from hierviz.networks.geometry import resnet_stem
from hierviz.networks.layers import Dropout, convolution


def resnet_blocks(spec: NetworkSpec) -> list[nn.Module]:
    """The four residual groups, the stem with the first. Layers keep timm's names."""
    from torchvision.models import resnet18

    whole = resnet18()
    blocks = []
    for number in range(1, len(spec.architecture.widths) + 1):
        parts: OrderedDict[str, nn.Module] = OrderedDict()
        if number == 1:
            parts.update(conv1=convolution(resnet_stem(spec)), bn1=whole.bn1, relu=whole.relu)
            if not spec.has_small_stem:
                parts["maxpool"] = whole.maxpool
        parts[f"layer{number}"] = whole.get_submodule(f"layer{number}")
        if spec.architecture.dropout:
            parts["dropout"] = Dropout(spec.architecture.dropout)
        blocks.append(nn.Sequential(parts))
    return list(blocks)


def load_pretrained(blocks: nn.ModuleList, source: str) -> None:
    path = Path(source) if source.endswith(".safetensors") else _fetch(source)
    try:
        weights = load_file(path)
        for block in blocks:
            block.load_state_dict({key: weights[key] for key in block.state_dict()})
    except (OSError, SafetensorError) as error:
        raise InputError(
            f"Cannot read the weights in {path}. Give a safetensors file of a ResNet-18."
        ) from error
    except (KeyError, RuntimeError) as error:
        raise InputError(
            f"{source} is not a ResNet-18 with timm's or torchvision's layer names."
        ) from error


def _fetch(model: str) -> Path:
    """From the hub's cache if it is there, with no request; otherwise downloaded."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(model, "model.safetensors")
        return Path(
            cached if isinstance(cached, str) else hf_hub_download(model, "model.safetensors")
        )
    except Exception as error:  # the hub's client shares no base class among its errors
        raise InputError(
            f"Could not download the weights '{model}'. Check the name and the connection, or set "
            "`pretrained` in a recipe to a .safetensors file. The other recipes need no download."
        ) from error
