"""The shape and cost of every block and head.

They follow from the recipe, so planning needs no torch. Only a backbone's blocks are measured.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from hierviz.networks.architecture import (
    RESNET_WIDTHS,
    BlockLayout,
    MeasuredBlock,
    NetworkSpec,
    Shape,
    block_layout,
)


@dataclass(frozen=True)
class Convolution:
    """A layer's sizes. A table is a map one pixel high; a dense layer has a 1x1 map."""

    inputs: int
    outputs: int
    kernel: tuple[int, int]
    stride: int = 1

    @property
    def padding(self) -> tuple[int, int]:
        return (self.kernel[0] - 1) // 2, (self.kernel[1] - 1) // 2

    def output_size(self, size: Shape) -> Shape:
        axes = zip(size, self.kernel, self.padding, strict=True)
        return tuple((side + 2 * pad - kernel) // self.stride + 1 for side, kernel, pad in axes)

    def flops(self, output_size: Shape) -> int:
        return 2 * self.inputs * self.outputs * math.prod(self.kernel) * math.prod(output_size)


@dataclass(frozen=True)
class BlockGeometry:
    width: int
    size: Shape  # (height, width) of its output
    flops: int  # of one sample's forward pass
    convolutions: tuple[Convolution, ...] = ()
    pool: tuple[int, int] = (1, 1)
    whitening: Convolution | None = None
    layout: BlockLayout = "map"

    @property
    def values(self) -> int:
        return self.width * math.prod(self.size)


@dataclass(frozen=True)
class HeadGeometry:
    window: tuple[int, int]
    inputs: int
    flops: int
    layout: BlockLayout = "map"


def block_geometry(spec: NetworkSpec) -> list[BlockGeometry]:
    kind = spec.architecture.kind
    if kind == "resnet18":
        return list(map(_from_measured, _resnet_sizes(spec)))
    if spec.backbone and spec.backbone.blocks:
        return list(map(_from_measured, spec.backbone.blocks))
    if kind == "linear":
        return [BlockGeometry(spec.channels, (1, 1), 0)]
    channels, size = spec.channels, spec.input_shape[:2]
    if kind != "blocks":
        channels, size = (1, (1, channels)) if kind == "conv1d" else (channels, (1, 1))
    blocks = []
    for index in range(len(spec.architecture.widths)):
        blocks.append(_plain_block(spec, index, channels, size))
        channels, size = blocks[-1].width, blocks[-1].size
    return blocks


def head_geometry(spec: NetworkSpec) -> list[HeadGeometry]:
    blocks, grid = block_geometry(spec), spec.architecture.head_grid
    hidden = spec.architecture.head_width
    heads = []
    for head in spec.heads:
        block = blocks[head.block]
        window = math.ceil(block.size[0] / grid), math.ceil(block.size[1] / grid)
        inputs = block.width * math.prod(_pooled(block.size, window))
        if block.layout == "tokens":
            window, inputs = (1, 1), 2 * block.width
        products = (inputs + head.groups) * hidden if hidden else inputs * head.groups
        heads.append(HeadGeometry(window, inputs, 2 * products, block.layout))
    return heads


def _pooled(size: Shape, window: tuple[int, int]) -> Shape:
    # Rounding up keeps the last row of an odd map, and a table's last column.
    return tuple(math.ceil(side / step) for side, step in zip(size, window, strict=True))


def _plain_block(spec: NetworkSpec, index: int, channels: int, size: Shape) -> BlockGeometry:
    network = spec.architecture
    width, flops, whitening = network.widths[index], 0, None
    kernel = {"blocks": (3, 3), "conv1d": (1, 3), "mlp": (1, 1)}[network.kind]
    first = Convolution(channels, width, kernel)
    if index == 0 and (patch := network.whitening):
        # Each component and its negative, so that the ReLU after them loses nothing.
        whitening = Convolution(channels, 2 * channels * patch**2, (patch, patch), network.stride)
        size = whitening.output_size(size)
        flops += whitening.flops(size)
        first = Convolution(whitening.outputs, width, kernel)
    elif index == 0 and network.stride > 1:
        side = network.stride // 2 * 2 + 1
        first = Convolution(channels, width, (side, side), network.stride)
    size = first.output_size(size)
    flops += first.flops(size)

    pools = index + 1 not in network.unpooled
    pool = (2 if pools and size[0] > 2 else 1, 2 if pools and size[1] > 2 else 1)
    size = _pooled(size, pool)
    extra = (Convolution(width, width, kernel),) * (network.convolutions_in(index) - 1)
    flops += sum(layer.flops(size) for layer in extra)
    return BlockGeometry(width, size, flops, (first, *extra), pool, whitening)


def resnet_stem(spec: NetworkSpec) -> Convolution:
    kernel, stride = (3, 1) if spec.has_small_stem else (7, 2)
    return Convolution(spec.channels, RESNET_WIDTHS[0], (kernel, kernel), stride)


def _resnet_sizes(spec: NetworkSpec) -> Iterator[MeasuredBlock]:
    """Each group has four 3x3 convolutions, and a 1x1 shortcut where it halves the map."""
    stem = resnet_stem(spec)
    channels, size = stem.outputs, stem.output_size(spec.input_shape[:2])
    flops = stem.flops(size)
    if not spec.has_small_stem:
        size = _pooled(size, (2, 2))
    for width in RESNET_WIDTHS:
        layers = [Convolution(inputs, width, (3, 3)) for inputs in (channels, width, width, width)]
        if width != channels:
            size = _pooled(size, (2, 2))
            layers.append(Convolution(channels, width, (1, 1)))
        yield MeasuredBlock((width, *size), flops + sum(layer.flops(size) for layer in layers))
        channels, flops = width, 0


def _from_measured(block: MeasuredBlock) -> BlockGeometry:
    layout = block_layout(block.shape)
    width, *size = block.shape if layout == "map" else (block.shape[-1], *block.shape[:-1], 1)
    return BlockGeometry(width, tuple(size[:2]), block.flops, layout=layout)
