"""What a network is made of, as plain data. No torch."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from hierviz.errors import InputError

Shape = tuple[int, ...]

RESNET_WIDTHS = (64, 128, 256, 512)
DEFAULT_HEAD_WIDTH = 384


def require(condition: bool, message: str) -> None:
    if not condition:
        raise InputError(message)


class Settings:
    """A dataclass that pydantic reads strictly, so that a misspelt key is never ignored."""

    __pydantic_config__: ClassVar[dict[str, object]] = {"extra": "forbid", "allow_inf_nan": False}


@dataclass(frozen=True)
class Architecture(Settings):
    """The `[network]` table of a recipe. Blocks are numbered from 1 here, as people count."""

    kind: Literal["blocks", "resnet18", "conv1d", "mlp"] = "blocks"
    widths: tuple[int, ...] = RESNET_WIDTHS
    convolutions: tuple[int, ...] = ()  # per block; one where not given
    residual: bool = False  # a shortcut around each block's extra convolutions
    unpooled: tuple[int, ...] = ()  # blocks that keep the size of their map
    stride: int = 1  # of the very first convolution
    whitening: int = 0  # side of the patches that a frozen first layer whitens
    identity: bool = False  # convolutions start by passing their input on
    batch_norm: bool = True
    column_scales: bool = False  # a learned factor on each column of a table
    dropout: float = 0.0
    normalisation: Literal["standard", "imagenet", "unit-range"] = "standard"
    pretrained: str | None = None  # a timm model on the hub, or a safetensors file
    head_width: int = DEFAULT_HEAD_WIDTH  # 0 for no hidden layer
    head_pool: Literal["average", "max"] = "average"
    head_norm: bool = False  # batch norm on what a head has pooled
    head_grid: int = 1  # a head pools its map to at most this many cells a side

    def __post_init__(self) -> None:
        require(bool(self.widths), "widths is empty. Give one width for each block.")
        require(
            min(*self.widths, *self.convolutions, self.stride, self.head_grid) >= 1,
            "widths, convolutions, stride and head_grid must be 1 or more.",
        )
        require(
            min(self.whitening, self.head_width) >= 0,
            "whitening and head_width must be 0 or more.",
        )
        require(0 <= self.dropout < 1, "dropout must be at least 0 and below 1.")
        require(
            len(self.convolutions) <= len(self.widths),
            "convolutions has more entries than widths. Give one for each block.",
        )
        require(
            self.kind != "resnet18" or self.widths == RESNET_WIDTHS,
            "ResNet-18 has fixed widths. Leave widths out.",
        )
        require(
            self.kind == "blocks" or (self.stride, self.whitening) == (1, 0),
            "stride and whitening need kind = 'blocks'.",
        )
        require(
            self.kind == "mlp" or (self.batch_norm and not self.column_scales),
            "column_scales and batch_norm = false need kind = 'mlp'.",
        )
        require(
            not self.pretrained or (self.kind, self.normalisation) == ("resnet18", "imagenet"),
            "Pretrained weights need kind = 'resnet18' and normalisation = 'imagenet'.",
        )
        require(
            self.takes_images or self.normalisation != "imagenet",
            "normalisation = 'imagenet' is for images. Use 'standard' or 'unit-range'.",
        )

    @property
    def takes_images(self) -> bool:
        return self.kind in ("blocks", "resnet18")

    def convolutions_in(self, block: int) -> int:
        return self.convolutions[block] if block < len(self.convolutions) else 1


@dataclass(frozen=True)
class HeadSpec:
    """A head reads the output of `block` and names one of the `groups` of `level`. All from 0."""

    block: int
    level: int
    groups: int
    stage: int


@dataclass(frozen=True)
class NetworkSpec:
    """Everything needed to build a network. Its last head predicts the classes."""

    architecture: Architecture
    input_shape: Shape  # (height, width, channels) or (features,)
    heads: tuple[HeadSpec, ...]
    random_tree: bool = False  # the earlier heads name groups of a shuffled tree

    @property
    def channels(self) -> int:
        """Of a prepared batch: ImageNet's statistics turn grey into three channels."""
        return 3 if self.architecture.normalisation == "imagenet" else self.input_shape[-1]

    @property
    def has_small_stem(self) -> bool:
        """ResNet's usual stem would shrink a thumbnail to a few pixels before the first group."""
        return not self.architecture.pretrained and max(self.input_shape[:2]) <= 64
