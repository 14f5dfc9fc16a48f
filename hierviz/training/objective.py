"""The loss of one stage of a plan, put together from `losses.py`."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from hierviz.errors import InputError
from hierviz.networks.layers import HeadOutput
from hierviz.training import losses
from hierviz.training.data import TrainingData
from hierviz.training.plans import Plan, Stage


class Objective(nn.Module):
    """Takes the outputs of a stage's heads, coarse to fine, and the samples' class labels."""

    group_index: Tensor

    def __init__(self, plan: Plan, stage: Stage, data: TrainingData) -> None:
        super().__init__()
        self.stage = stage
        self.register_buffer("group_index", torch.tensor(plan.hierarchy.group_index))
        self.follower_levels = [plan.network.heads[head].level for head in stage.followers]
        self.follower_criteria = nn.ModuleList(
            _criterion(plan, data, level) for level in self.follower_levels
        )
        self.loss = self.build(plan, data, [_criterion(plan, data, one) for one in stage.levels])

    def build(
        self, plan: Plan, data: TrainingData, criteria: list[losses.CrossEntropyLoss]
    ) -> nn.Module:
        return criteria[0]

    def forward(self, outputs: Sequence[HeadOutput], labels: Tensor, progress: Tensor) -> Tensor:
        loss: Tensor = self.loss(outputs[0].logits, self.targets(labels)[0])
        return loss

    def targets(self, labels: Tensor) -> list[Tensor]:
        return [self.group_index[level][labels] for level in self.stage.levels]

    def shares(self, outputs: Sequence[HeadOutput], labels: Tensor) -> list[Tensor]:
        """Per-sample truths to average over an epoch, the first being "the last head is right"."""
        return [outputs[-1].logits.argmax(1) == self.group_index[self.stage.level][labels]]

    @property
    def share_count(self) -> int:
        return 1

    def follower_losses(self, outputs: Sequence[HeadOutput], labels: Tensor) -> list[Tensor]:
        terms = zip(self.follower_criteria, outputs, self.follower_levels, strict=True)
        return [loss(out.logits, self.group_index[level][labels]) for loss, out, level in terms]


class _SemanticObjective(Objective):
    def build(
        self, plan: Plan, data: TrainingData, criteria: list[losses.CrossEntropyLoss]
    ) -> nn.Module:
        if data.class_vectors is None or len(data.class_vectors) != len(plan.hierarchy.classes):
            raise InputError(f"{plan.method.label} needs one label vector for each class.")
        settings = plan.recipe.loss
        fitted = fit_to_width(data.class_vectors, plan.network.architecture.head_width)
        if settings.centre_vectors:
            # Otherwise coarse groups' vectors are nearly equal, and the loss rewards a constant.
            fitted = fitted - fitted.mean(0)
        vectors = losses.group_vectors(fitted, plan.hierarchy, self.stage.level)
        return losses.CombinedLoss(vectors, criteria[0], alpha=settings.alpha, beta=settings.beta)

    def forward(self, outputs: Sequence[HeadOutput], labels: Tensor, progress: Tensor) -> Tensor:
        loss: Tensor = self.loss(*outputs[0], self.targets(labels)[0])
        return loss


class _ConditionalObjective(Objective):
    loss: losses.ConditionalLoss

    def build(
        self, plan: Plan, data: TrainingData, criteria: list[losses.CrossEntropyLoss]
    ) -> nn.Module:
        return losses.ConditionalLoss(criteria)

    def forward(self, outputs: Sequence[HeadOutput], labels: Tensor, progress: Tensor) -> Tensor:
        terms = self.loss.finest if self.stage.step_per_head else self.loss.forward
        return terms([output.logits for output in outputs], self.targets(labels))

    def shares(self, outputs: Sequence[HeadOutput], labels: Tensor) -> list[Tensor]:
        reached = self.loss.reached([output.logits for output in outputs], self.targets(labels))
        return [*super().shares(outputs, labels), *reached]

    @property
    def share_count(self) -> int:
        return 1 + len(self.stage.heads)


class _BranchObjective(Objective):
    def build(
        self, plan: Plan, data: TrainingData, criteria: list[losses.CrossEntropyLoss]
    ) -> nn.Module:
        return losses.BranchLoss(criteria)

    def forward(self, outputs: Sequence[HeadOutput], labels: Tensor, progress: Tensor) -> Tensor:
        logits = [output.logits for output in outputs]
        loss: Tensor = self.loss(logits, self.targets(labels), progress)
        return loss


class _FindingObjective(Objective):
    """Several findings a sample: `labels` are rows of presence. A sample is right if all are."""

    def build(
        self, plan: Plan, data: TrainingData, criteria: list[losses.CrossEntropyLoss]
    ) -> nn.Module:
        presence, settings = torch.tensor(data.truth[data.train_rows]), plan.recipe.loss
        prevalence = ((presence > 0).sum(0) + 0.5) / ((presence >= 0).sum(0) + 1)
        return FindingLoss(prevalence, settings.class_weights, settings.label_smoothing)

    def forward(self, outputs: Sequence[HeadOutput], labels: Tensor, progress: Tensor) -> Tensor:
        loss: Tensor = self.loss(outputs[0].logits, labels)
        return loss

    def shares(self, outputs: Sequence[HeadOutput], labels: Tensor) -> list[Tensor]:
        return [(((outputs[-1].logits >= 0) == (labels > 0)) | (labels < 0))[:, 1:].all(1)]

    def follower_losses(self, outputs: Sequence[HeadOutput], labels: Tensor) -> list[Tensor]:
        return [self.loss(output.logits, labels) for output in outputs]


def build_objective(plan: Plan, stage: Stage, data: TrainingData) -> Objective:
    if data.presence is not None:
        return _FindingObjective(plan, stage, data)
    several_heads = {"conditional": _ConditionalObjective, "branch": _BranchObjective}
    one_head = _SemanticObjective if plan.method.uses_vectors else Objective
    return several_heads.get(plan.method.layout, one_head)(plan, stage, data)


def fit_to_width(class_vectors: NDArray[np.float32], width: int) -> Tensor:
    """Vectors as wide as the head, so that every method and vector source trains one network.

    Their cosines are unchanged, unless there are more classes than `width` and the vectors are
    wider too: then the leading principal axes are kept.
    """
    vectors = functional.normalize(torch.tensor(class_vectors, dtype=torch.float32))
    if vectors.shape[1] > width:
        vectors = vectors @ torch.linalg.svd(vectors, full_matrices=False).Vh[:width].T
    return functional.pad(vectors, (0, width - vectors.shape[1]))


def _criterion(plan: Plan, data: TrainingData, level: int) -> losses.CrossEntropyLoss:
    tree, settings = plan.hierarchy, plan.recipe.loss
    weight, smoothing = None, settings.label_smoothing
    if settings.class_weights:
        targets = tree.group_index[level][data.labels[data.train_rows]]
        weight = losses.class_weights(targets, tree.group_counts[level])
    name = plan.method.criterion or settings.criterion
    if name == "cross-entropy":
        return losses.CrossEntropyLoss(weight=weight, label_smoothing=smoothing)
    loss, strength = {
        "hxe": (losses.HierarchicalCrossEntropyLoss, settings.hxe_strength),
        "soft": (losses.SoftLabelLoss, settings.soft_strength),
    }[name]
    return loss(tree, strength, level=level, weight=weight, label_smoothing=smoothing)


class FindingLoss(nn.Module):
    """Binary cross-entropy for each finding, averaged over the targets that are not -1.

    `balanced` gives each finding's positives the weight of its negatives. `smoothing` draws targets
    towards the finding's `prevalence`, since a half would swamp a rare one.
    """

    prevalence: Tensor

    def __init__(self, prevalence: Tensor, balanced: bool = False, smoothing: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("prevalence", prevalence)
        self._balanced, self._smoothing = balanced, smoothing

    def forward(self, logits: Tensor, presence: Tensor) -> Tensor:
        weights = (presence >= 0).float()
        if self._balanced:
            weights = weights / (2 * self.prevalence.where(presence > 0, 1 - self.prevalence))
        targets = (presence > 0).float().lerp(self.prevalence, self._smoothing)
        total = functional.binary_cross_entropy_with_logits(
            logits.float(), targets, weights, reduction="sum"
        )
        return total / (presence >= 0).sum().clamp(min=1)
