"""A recipe and its tables. No torch."""

import math
from dataclasses import dataclass, field
from typing import Literal, get_args

from hierviz.networks.architecture import Architecture, Settings, require
from hierviz.training.methods import Criterion, method_named


def require_positive(**values: float | tuple[float, ...] | None) -> None:
    for name, value in values.items():
        numbers = () if value is None else value if isinstance(value, tuple) else (value,)
        require(all(0 < one < math.inf for one in numbers), f"{name} must be a number above 0.")


def _not_negative(**values: float) -> None:
    for name, value in values.items():
        require(0 <= value < math.inf, f"{name} must be a number, 0 or more.")


def _shares(**values: float) -> None:
    for name, value in values.items():
        require(0 <= value < 1, f"{name} must be at least 0 and below 1.")


@dataclass(frozen=True)
class Schedule(Settings):
    """How long and how fast to train. Every stage starts the rate's curve afresh."""

    epochs: float = 10.0  # of a flat model: the compute that every method gets
    equal_compute: bool = True
    stage_epochs: tuple[float, ...] = ()  # a cascade's, when compute is not equal
    last_stage_share: float = 0.8  # of a nested cascade's compute
    batch_size: int = 128
    optimiser: Literal["adam", "sgd", "muon"] = "adam"
    learning_rate: float = 0.003  # with Muon, the rate of Adam on the heads and norms
    momentum: float = 0.9  # of SGD and Muon
    weight_decay: float = 0.0
    column_penalty: float = 0.0  # an L1 pull on the network's column scales
    muon_rate: float = 0.05
    muon_iterations: int = 3
    decay: Literal["linear", "cosine", "steps", "constant"] = "linear"
    warmup: float = 0.0  # share of a stage
    plateaus: int = 3  # with decay in steps: equal spans, each at a tenth of the last one's rate
    cache_frozen: bool = True
    cache_megabytes: int = 1500
    cuda_graph: bool = True  # on an NVIDIA GPU, replay each step as one recorded graph
    pretrained_rate_share: float = 1.0  # of the learning rate, for a fine-tuned backbone's blocks

    def __post_init__(self) -> None:
        require_positive(
            epochs=self.epochs,
            stage_epochs=self.stage_epochs,
            last_stage_share=self.last_stage_share,
            learning_rate=self.learning_rate,
            muon_rate=self.muon_rate,
            muon_iterations=self.muon_iterations,
            plateaus=self.plateaus,
            pretrained_rate_share=self.pretrained_rate_share,
        )
        _not_negative(
            weight_decay=self.weight_decay,
            column_penalty=self.column_penalty,
            cache_megabytes=self.cache_megabytes,
        )
        _shares(last_stage_share=self.last_stage_share, momentum=self.momentum, warmup=self.warmup)
        require(
            self.batch_size >= 2,
            "batch_size must be 2 or more, since batch norm compares the samples of a batch.",
        )
        require(
            not (self.stage_epochs and self.equal_compute),
            "stage_epochs fixes the length of each stage, so it needs equal_compute = false.",
        )

    def rate_factor(self, step: int, steps: int) -> float:
        """The share of the peak rate at a step of a stage."""
        done = step / steps
        rise = min(1.0, (step + 1) / (self.warmup * steps)) if self.warmup else 1.0
        fallen = max(0.0, done - self.warmup) / (1 - self.warmup)
        curves = {
            "linear": 1 - fallen,
            "cosine": (1 + math.cos(math.pi * fallen)) / 2,
            "steps": 0.1 ** (step * self.plateaus // steps),
            "constant": 1.0,
        }
        return rise * curves[self.decay]


@dataclass(frozen=True)
class Augmentation(Settings):
    flip: Literal["none", "random", "alternate"] = "none"
    shift: float = 0.0  # the most that a random crop moves, as a share of the side

    def __post_init__(self) -> None:
        _shares(shift=self.shift)


@dataclass(frozen=True)
class LossSettings(Settings):
    criterion: Criterion = "cross-entropy"  # for every method that does not name its own
    alpha: float = 4.0  # alpha and beta weigh the two terms, in methods that use label vectors
    beta: float = 1.0
    centre_vectors: bool = False  # take away the direction that all label vectors share
    hxe_strength: float = 0.3
    soft_strength: float = 10.0
    label_smoothing: float = 0.0
    class_weights: bool = True

    def __post_init__(self) -> None:
        require(
            self.criterion in get_args(Criterion),
            f"There is no criterion '{self.criterion}'. Choose {', '.join(get_args(Criterion))}.",
        )
        _not_negative(alpha=self.alpha, hxe_strength=self.hxe_strength)
        require_positive(beta=self.beta, soft_strength=self.soft_strength)
        _shares(label_smoothing=self.label_smoothing)


@dataclass(frozen=True)
class StageSettings(Settings):
    """How stages and heads are laid over the blocks, which are numbered from 1."""

    attach: tuple[int, ...] | None = None  # the block that each coarse head reads
    step_per_head: bool = False  # `conditional` takes an optimiser step for each head
    frozen_random: bool = False  # `rhcl` freezes earlier blocks, as `scl` does
    semantic_blocks: int | None = None  # coarse-to-fine cascades use only this many blocks

    def __post_init__(self) -> None:
        require_positive(attach=self.attach, semantic_blocks=self.semantic_blocks)


@dataclass(frozen=True)
class Recipe(Settings):
    name: str = "custom"
    description: str = ""
    method: str = "nscl"  # the method to offer when the user names none
    levels: tuple[int, ...] | None = None  # group counts, for when the names must be clustered
    network: Architecture = field(default_factory=Architecture)
    schedule: Schedule = field(default_factory=Schedule)
    augmentation: Augmentation = field(default_factory=Augmentation)
    loss: LossSettings = field(default_factory=LossSettings)
    stages: StageSettings = field(default_factory=StageSettings)

    def __post_init__(self) -> None:
        method_named(self.method)
        require_positive(levels=self.levels)
        require(
            self.network.batch_norm or self.schedule.optimiser != "muon",
            "Muon needs batch norm. Choose another optimiser.",
        )
        require(
            self.network.takes_images or self.augmentation == Augmentation(),
            "A table or a frozen backbone's features cannot be flipped or shifted. "
            "Leave [augmentation] out.",
        )
        require(
            not self.network.fine_tune
            or not (self.schedule.optimiser == "muon" or self.stages.semantic_blocks),
            "A fine-tuned backbone takes neither Muon nor semantic_blocks. Leave them out.",
        )

    @property
    def for_pictures(self) -> bool:
        """Otherwise it takes vectors, such as a table's encoded rows."""
        return self.network.takes_images or bool(self.network.backbone)
