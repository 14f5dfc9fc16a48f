"""Ways to run a frozen backbone more quickly that leave its output as it is.

Those that assume something of the network are tried on a test image, and undone if it differs.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from hierviz.networks.backbones.backbone import Backbone

# The layers that follow attention, as transformers and timm name them.
_PER_TOKEN_LAYERS = ("attention.o_proj", "attn.proj", "mlp")
_DINOV2_EMBEDDINGS = ("Dinov2Embeddings", "Dinov2WithRegistersEmbeddings")
_TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 0.05}
_MOST_PACKED_WEIGHTS = 150_000_000  # Packing keeps a second copy of them.
_USUAL_ROWS = 512  # Tokens in a batch: a hint for the layout.


def hastened(backbone: Backbone, device: str, dtype: torch.dtype) -> Backbone:
    """Move, cast and change a float32 backbone, which then only gives features at its own size."""
    backbone.requires_grad_(False).to(device)
    for module in backbone.modules():
        if type(module).__name__ in _DINOV2_EMBEDDINGS:
            _resize_positions_once(module)
    _keep_if_harmless(_finish_only_the_class_token, backbone)
    backbone.to(dtype)
    is_x86 = device == "cpu" and torch.backends.cpu.get_cpu_capability().startswith("AVX")
    if is_x86 and sum(map(torch.numel, backbone.parameters())) <= _MOST_PACKED_WEIGHTS:
        _keep_if_harmless(_pack_linear_layers, backbone)
    return backbone


def _keep_if_harmless(change: Callable[[Backbone, ExitStack], None], backbone: Backbone) -> None:
    shape, generator = (1, *backbone.preprocessing.shape), torch.Generator().manual_seed(0)
    like = next(backbone.parameters())
    noise = backbone.normalise(torch.randint(256, shape, generator=generator)).to(like)
    expected = backbone(noise).float()
    with ExitStack() as undo, suppress(RuntimeError, ValueError, TypeError, AttributeError):
        change(backbone, undo)
        if (backbone(noise).float() - expected).norm() <= _TOLERANCES[like.dtype] * expected.norm():
            undo.pop_all()


def _resize_positions_once(embeddings: Any) -> None:
    """DINOv2 would resize its position embeddings from 518 pixels for every batch."""
    resize, resized = embeddings.interpolate_pos_encoding, {}

    def remembered(tokens: Tensor, *size: Any, **options: Any) -> Any:
        if tokens.dtype not in resized:
            resized[tokens.dtype] = resize(tokens, *size, **options)
        return resized[tokens.dtype]

    embeddings.interpolate_pos_encoding = remembered


def _finish_only_the_class_token(backbone: Backbone, undo: ExitStack) -> None:
    """After the last attention no token reaches another, so only the pooled one matters.

    Adding the residual broadcasts its update over the other tokens, which go unread.
    """
    for block in backbone.blocks[-1:]:
        for name, layer in block.named_modules():
            if name in _PER_TOKEN_LAYERS:
                hook = layer.register_forward_pre_hook(lambda _, given: given[0][:, :1])
                undo.callback(hook.remove)


def _pack_linear_layers(backbone: Backbone, undo: ExitStack) -> None:
    """Lay weights out for oneDNN once, and apply GELU inside the product, as compiling would."""
    operators = torch.ops.mkldnn

    def replace(module: nn.Module, forward: Callable[..., Tensor]) -> None:
        vars(module)["forward"] = forward
        undo.callback(vars(module).pop, "forward", None)

    for owner in backbone.modules():
        children = dict(owner.named_children())
        gelu = next(filter(_is_exact_gelu, children.values()), None) if "fc1" in children else None
        for name, layer in children.items():
            if type(layer) is nn.Linear:
                weight = operators._reorder_linear_weight(layer.weight, _USUAL_ROWS)
                product = partial(operators._linear_pointwise, W=weight, B=layer.bias, scalars=[])
                if name == "fc1" and gelu is not None:
                    replace(layer, partial(product, attr="gelu", algorithm="none"))
                    replace(gelu, nn.Identity().forward)
                else:
                    replace(layer, partial(product, attr="none", algorithm=""))


def _is_exact_gelu(module: nn.Module) -> bool:
    is_gelu = type(module).__name__ in ("GELU", "GELUActivation")
    return is_gelu and getattr(module, "approximate", "none") == "none"
