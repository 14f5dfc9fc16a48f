"""Find a network's blocks: the units that it repeats, such as residual or transformer layers."""

from collections.abc import Iterator

from torch import Tensor, nn

_LISTS = (nn.ModuleList, nn.Sequential)


def running_order(network: nn.Module, example: Tensor) -> list[str]:
    """The names of the modules that run on `example`, in the order in which they start."""
    started: dict[str, None] = {}
    hooks = [
        module.register_forward_pre_hook(lambda *_, name=name: started.setdefault(name))
        for name, module in network.named_modules()
    ]
    try:
        network(example)
    finally:
        for hook in hooks:
            hook.remove()
    return list(started)


def block_names(network: nn.Module, order: list[str]) -> tuple[str, ...]:
    """The blocks in `order`. A network without any, such as VGG, has one for each weight matrix."""
    found = set(_blocks(network, "")) or {
        name for name, part in network.named_modules() if isinstance(part, nn.Conv2d | nn.Linear)
    }
    return tuple(name for name in order if name in found)


def _blocks(module: nn.Module, prefix: str) -> Iterator[str]:
    """The outermost members of lists that have layers of their own and are not whole stages."""
    holds_blocks = isinstance(module, _LISTS) or _is_stage(module)
    for name, child in module.named_children():
        if "downsampl" in name or next(child.parameters(), None) is None:
            continue
        if holds_blocks and not isinstance(child, _LISTS) and not _is_stage(child):
            if next(child.children(), None) is not None:
                yield prefix + name
        else:
            yield from _blocks(child, f"{prefix}{name}.")


def _is_stage(module: nn.Module) -> bool:
    return "Stage" in type(module).__name__ or isinstance(module, nn.ModuleDict)
