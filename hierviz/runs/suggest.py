"""The likeliest best model for some data, and what a set of runs will cost."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hierviz.data.dataset import Dataset
from hierviz.data.splits import VALIDATION_SHARE
from hierviz.networks.backbones.catalog import DEFAULT_BACKBONE
from hierviz.networks.backbones.features import missing_count
from hierviz.networks.backbones.locating import download_bytes, find_model
from hierviz.networks.backbones.originals import originals_of
from hierviz.networks.backbones.pace import estimate_seconds as feature_seconds
from hierviz.networks.backbones.pace import seconds_per_image
from hierviz.networks.threads import all_cores
from hierviz.training.estimate import estimate_seconds
from hierviz.training.options import TrainingOptions
from hierviz.training.plans import Plan, sample_flops

FEW_A_CLASS = 30
PLENTY_A_CLASS = 500
"""With this many small images a class, a network of one's own does well and is far quicker."""
_SMALL_SIDE = 64
_IMPORT_SECONDS = 5.0


def best_options(dataset: Dataset, *, backbones: bool = True) -> TrainingOptions:
    """A rule of thumb, for the default recipe. `backbones` says whether one may be used."""
    each = len(dataset.split.train) / len(dataset.class_names)
    if not dataset.modality.has_pictures:
        return TrainingOptions("prior" if each < FEW_A_CLASS else "e2e")
    if backbones and (each < PLENTY_A_CLASS or max(dataset.input_shape[:2]) > _SMALL_SIDE):
        head = "linear" if dataset.spec.multi_label else "prior"
        return TrainingOptions(head, backbone=DEFAULT_BACKBONE)
    return TrainingOptions("e2e")


@dataclass(frozen=True)
class BackboneCost:
    """What comes before training, once for all runs on the same images."""

    download_bytes: int = 0
    seconds: float = 0.0
    new_images: int = 0
    seconds_per_image: float = 0.0


def backbone_cost(
    name: str, fine_tune: bool, dataset: Dataset, cache: Path, threads: int
) -> BackboneCost:
    """The hub is asked only about a backbone that is neither at hand nor on the short list."""
    new = 0 if fine_tune else missing_count(find_model(name), originals_of(dataset, cache), cache)
    seconds = feature_seconds(name, 1 if fine_tune else new, cache, threads)
    return BackboneCost(download_bytes(name), seconds, new, seconds_per_image(name, cache, threads))


def total_seconds(plans: Sequence[Plan], samples: int, cost: BackboneCost, threads: int) -> float:
    """On this CPU, for `plans` on data of so many `samples`, a download aside."""
    imports = "torch" not in sys.modules and any(plan.method.iterates for plan in plans)
    training = sum(training_seconds(plan, samples, cost, threads) for plan in plans)
    return max(cost.seconds, _IMPORT_SECONDS * imports) + training


def training_seconds(plan: Plan, samples: int, cost: BackboneCost, threads: int) -> float:
    facts = plan.network.backbone
    if not plan.method.iterates:
        return 2.0
    if facts is None or not facts.blocks:
        return estimate_seconds(plan) * all_cores() / threads
    # In whole passes through the backbone, whose pace is known.
    whole, trunk = sum(block.flops for block in facts.blocks), facts.blocks[0].flops
    passes = (samples - plan.n_train) + plan.epochs * plan.n_train * VALIDATION_SHARE
    for stage in plan.stages:
        seen, flops = stage.steps * plan.batch_size, sample_flops(plan.network, stage)
        passes += (
            seen * (flops - trunk * stage.cached) + plan.n_train * trunk * stage.cached
        ) / whole
    return passes * cost.seconds_per_image
