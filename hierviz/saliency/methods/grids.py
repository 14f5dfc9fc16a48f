"""Find the layers whose values are a grid over the image, as Grad-CAM needs.

No architecture is known by name, and a shape proves nothing: 7 x 7 x 768 and 12 x 197 x 64 both
look like feature maps. So two corners of a test image are changed in turn, and a way of reading a
layer counts only if the cells that change most are in those corners.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Literal

import torch
from torch import Tensor, nn
from torch.nn import functional

from hierviz.errors import InputError, listing
from hierviz.networks.backbones.tuning import main_tensor

_PROBES = 3
_MOST_OTHER_TOKENS = 17  # a class token and up to 16 registers
_LEAST_EVIDENCE = 0.6  # a grid gives about 1.5, and any other reading about 0
_KEEP_POSITIONS = (nn.Conv2d, nn.MaxPool2d, nn.AvgPool2d)
# A projection inside attention carries one of its three paths. The others only repeat a layer.
_NOT_BY_DEFAULT = (nn.Linear, nn.Sequential, nn.Identity)


@dataclass(frozen=True)
class Grid:
    """A layer, and how to read its output as cells of the image."""

    layer: str
    layout: Literal["channels-first", "channels-last", "tokens", "tokens-first"]
    rows: int
    columns: int
    start: int = 0
    """How many tokens, such as a class token and registers, come before the patches."""

    def cells(self, values: Tensor) -> Tensor:
        """N x C x rows x columns."""
        if self.layout == "channels-first":
            return values
        if self.layout == "channels-last":
            return values.movedim(-1, 1)
        tokens = values if self.layout == "tokens" else values.transpose(0, 1)
        patches = tokens[:, self.start : self.start + self.rows * self.columns]
        return torch.unflatten(patches.mT, 2, (self.rows, self.columns))


@dataclass(frozen=True)
class _Output:
    layer: str
    module: nn.Module
    grid: Grid | None
    has_positions: bool
    gradient: torch.autograd.graph.GradientEdge | None


def find_grid(
    model: nn.Module,
    forward: Callable[[Tensor], Tensor],
    like: Tensor,
    *,
    layer: str | None = None,
    up_to: str | None = None,
) -> Grid:
    """The last grid that the logits depend on, for inputs shaped `like` a batch.

    `layer` names the only one to consider, and `up_to` the last. The patch tokens that leave a
    ViT's last block are a grid but never reach its class token, so there an earlier one is taken.
    """
    with torch.enable_grad():
        logits, outputs = _probe(model, forward, like)
        names = [output.layer for output in outputs]
        calls = Counter(names)
        considered = outputs[: names.index(up_to) + 1] if up_to in names else outputs
        usable = (
            output.grid
            for output in reversed(considered)
            if output.grid and calls[output.layer] == 1 and layer in (None, output.layer)
            if layer or not isinstance(output.module, _NOT_BY_DEFAULT)
            if _reaches(logits, output)
        )
        grid = next(usable, None)
    grids = [output.layer for output in outputs if output.grid and calls[output.layer] == 1]
    if grid is None:
        which = f"'{layer}' is not one" if layer else "This model has none"
        raise InputError(
            "Grad-CAM needs a layer that runs once, gives a feature map or patch tokens, and "
            f"affects the answer. {which}. "
            + (f"Try {listing(grids[::-1])}, or" if layer and grids else "Please")
            + " use another method."
        )
    if layer is None and (unread := _unread(considered)):
        raise InputError(
            f"Grad-CAM cannot tell how the values of '{unread}' lie over the image, and the last "
            f"grid before it, '{grid.layer}', may be too early to mean anything. Use another "
            "method, or name that layer to accept it."
        )
    return grid


def _probe(
    model: nn.Module, forward: Callable[[Tensor], Tensor], like: Tensor
) -> tuple[Tensor, list[_Output]]:
    """The logits of the test images, and each module's output in the order in which they end."""
    outputs: list[_Output] = []
    convolved: set[torch.Size] = set()
    settled: dict[int, Grid] = {}

    def note(name: str, module: nn.Module, inputs: object, output: Any) -> None:
        values = main_tensor(output)
        if not isinstance(values, Tensor) or not values.is_floating_point():
            return
        if isinstance(module, _KEEP_POSITIONS):
            convolved.add(values.shape)
        grid = _best_reading(name, values.detach(), like, values.shape in convolved, settled)
        # An edge, since a later layer may overwrite the values in place.
        edge = torch.autograd.graph.get_gradient_edge(values) if values.requires_grad else None
        outputs.append(_Output(name, module, grid, sum(n > 1 for n in values.shape) > 2, edge))

    with ExitStack() as hooks:
        for name, part in model.named_modules():
            hooks.enter_context(part.register_forward_hook(partial(note, name)))
        return forward(_test_images(like).requires_grad_().clone()), outputs


def _test_images(like: Tensor) -> Tensor:
    """Blotches; then the same with others at the top right; then with others at the bottom left."""
    channels, height, width = like.shape[1:]
    noise = torch.randn(2, channels, 16, 16, generator=torch.Generator().manual_seed(0))
    plain, other = functional.interpolate(noise, (height, width), mode="bilinear").to(like)
    images = plain.repeat(_PROBES, 1, 1, 1)
    down, across = max(height // 3, 1), max(width // 3, 1)
    images[1, :, :down, -across:] = other[:, :down, -across:]
    images[2, :, -down:, :across] = other[:, -down:, :across]
    return torch.as_tensor(images)


def _best_reading(
    name: str, values: Tensor, like: Tensor, is_convolved: bool, settled: dict[int, Grid]
) -> Grid | None:
    """`settled` holds how each number of tokens was first read, where changes were still local."""
    readings = list(_readings(name, values.shape, like.shape[3] / like.shape[2]))
    tokens = values.shape[1 if len(values) == _PROBES else 0] if values.ndim == 3 else 0
    if readings and tokens in settled:
        readings = [replace(settled[tokens], layer=name, layout=readings[0].layout)]
    # Deep in a small network every cell sees the whole image, so a convolution is believed.
    is_map = is_convolved and values.ndim == 4 and min(values.shape[2:]) > 1
    believed = Grid(name, "channels-first", *values.shape[2:]) if is_map else None
    if readings == [believed]:
        return believed
    evidence = {grid: _evidence(grid.cells(values)) for grid in readings}
    best = max(evidence, key=evidence.__getitem__, default=None)
    if best is None or not evidence[best] > _LEAST_EVIDENCE:
        return believed
    if tokens:
        settled.setdefault(tokens, best)
    return best


def _readings(name: str, shape: torch.Size, aspect: float) -> Iterator[Grid]:
    if len(shape) == 4 and shape[0] == _PROBES:
        if min(shape[2:]) > 1 and abs(shape[3] - aspect * shape[2]) <= max(aspect, 1):
            yield Grid(name, "channels-first", shape[2], shape[3])
        if min(shape[1:3]) > 1 and abs(shape[2] - aspect * shape[1]) <= max(aspect, 1):
            yield Grid(name, "channels-last", shape[1], shape[2])
    elif len(shape) == 3 and _PROBES in shape[:2]:
        layout: Any = "tokens" if shape[0] == _PROBES else "tokens-first"
        tokens = shape[1] if shape[0] == _PROBES else shape[0]
        for rows in range(2, math.isqrt(int(tokens / aspect)) + 2):
            for columns in {math.floor(rows * aspect), math.ceil(rows * aspect)} - {0, 1}:
                others = tokens - rows * columns
                if 0 <= others <= min(_MOST_OTHER_TOKENS, tokens // 3):
                    yield from (Grid(name, layout, rows, columns, start) for start in (others, 0))


def _evidence(cells: Tensor) -> float:
    """How far each change stays on its own side, in standard deviations, on the weaker axis.

    A ratio of the two changes cancels cells that always change much, as some of a ViT's do.
    """
    changes = (cells[1:] - cells[:1]).float().abs().mean(dim=1)
    changes = changes + 1e-2 * changes.mean() + 1e-30
    towards_first = (changes[0] / changes[1]).log()
    down, across = (_fall(towards_first.mean(dim=axis)) for axis in (1, 0))
    return min(down, -across) / (float(towards_first.std()) + 1e-6)


def _fall(line: Tensor) -> float:
    third = max(len(line) // 3, 1)
    return float(line[:third].mean() - line[-third:].mean())


def _reaches(logits: Tensor, output: _Output) -> bool:
    if output.gradient is None or output.grid is None or not logits.requires_grad:
        return False
    # Unequal weights, since the outputs of a softmax always have the same sum.
    weights = torch.arange(1, logits.shape[1] + 1).to(logits).expand_as(logits)
    (slopes,) = torch.autograd.grad(
        logits, [output.gradient], weights, retain_graph=True, allow_unused=True
    )
    return slopes is not None and bool(output.grid.cells(slopes).any())


def _unread(outputs: list[_Output]) -> str | None:
    """A layer with weights, after the last grid, that still keeps positions of some kind."""
    for output in reversed(outputs):
        if output.grid:
            break
        if output.has_positions and next(output.module.parameters(), None) is not None:
            return output.layer
    return None
