"""The losses, as plain torch modules for any training loop.

A `level` counts from 0, the coarsest; the default of -1 is the classes. Targets are indices of
that level's groups: `hierarchy.group_index[level][labels]`.
"""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

from hierviz.hierarchy.tree import Hierarchy


def class_weights(targets: ArrayLike, count: int) -> Tensor:
    """Inverse frequencies, with a mean of 1 over the classes that occur; 1 for the others."""
    frequency = np.bincount(np.asarray(targets), minlength=count)
    seen = frequency > 0
    weights = np.ones(count)
    weights[seen] = 1 / frequency[seen] / np.mean(1 / frequency[seen])
    return torch.tensor(weights, dtype=torch.float32)


def group_vectors(class_vectors: ArrayLike, hierarchy: Hierarchy, level: int = -1) -> Tensor:
    """Each group's vector: the normalised mean of its classes' unit vectors."""
    vectors = functional.normalize(torch.tensor(np.asarray(class_vectors), dtype=torch.float32))
    sums = torch.zeros(hierarchy.group_counts[level], vectors.shape[1])
    groups = torch.tensor(hierarchy.group_index[level])
    return functional.normalize(sums.index_add_(0, groups, vectors))


class CrossEntropyLoss(nn.Module):
    """Cross-entropy, averaged with class weights as torch does: over the sum of the weights.

    `mask` leaves samples out of the sum, but not out of what it is divided by.
    """

    weight: Tensor | None

    def __init__(self, *, weight: Tensor | None = None, label_smoothing: float = 0.0) -> None:
        super().__init__()
        self.register_buffer("weight", weight)
        self.label_smoothing = label_smoothing

    def per_sample(self, log_probabilities: Tensor, targets: Tensor) -> Tensor:
        return functional.nll_loss(log_probabilities, targets, reduction="none")

    def forward(self, logits: Tensor, targets: Tensor, mask: Tensor | None = None) -> Tensor:
        log_probabilities = _full_precision(logits).log_softmax(1)
        losses = self.per_sample(log_probabilities, targets)
        if self.label_smoothing:
            losses = losses.lerp(-log_probabilities.mean(1), self.label_smoothing)
        if mask is not None:
            losses = losses * mask
        if self.weight is None:
            return losses.mean()
        weights = self.weight[targets]
        return (losses * weights).sum() / weights.sum()


class _TreeLoss(CrossEntropyLoss):
    ancestors: Tensor

    def __init__(
        self,
        hierarchy: Hierarchy,
        strength: float,
        *,
        level: int = -1,
        weight: Tensor | None = None,
        label_smoothing: float = 0.0,
    ) -> None:
        super().__init__(weight=weight, label_smoothing=label_smoothing)
        self.strength = strength
        index = hierarchy.group_index[: range(hierarchy.depth)[level] + 1]
        _, members = np.unique(index[-1], return_index=True)
        self.register_buffer("ancestors", torch.tensor(index[:, members]))

    def apart(self, targets: Tensor) -> Tensor:
        """Levels x samples x outputs: where an output is in another group than the target."""
        return self.ancestors[:, targets, None] != self.ancestors[:, None, :]


class SoftLabelLoss(_TreeLoss):
    """Cross-entropy against softmax(-strength * d / L) (Bertinetto et al. 2020)."""

    def per_sample(self, log_probabilities: Tensor, targets: Tensor) -> Tensor:
        distances = self.apart(targets).to(log_probabilities.dtype).mean(0)
        return -((-self.strength * distances).softmax(1) * log_probabilities).sum(1)


class HierarchicalCrossEntropyLoss(_TreeLoss):
    """-sum of exp(-strength * depth) * log p(node | parent) on the true path (the same paper).

    The top groups are at depth 1. At strength 0 this is cross-entropy.
    """

    def per_sample(self, log_probabilities: Tensor, targets: Tensor) -> Tensor:
        nodes = log_probabilities.masked_fill(self.apart(targets), -torch.inf).logsumexp(2)
        given_parent = nodes - functional.pad(nodes[:-1], (0, 0, 1, 0))
        depths = torch.arange(1, len(nodes) + 1, dtype=nodes.dtype, device=nodes.device)
        return -((-self.strength * depths).exp()[:, None] * given_parent).sum(0)


class EmbeddingLoss(nn.Module):
    """mean(1 - cos(r, w)), where w is the row of `vectors` for each sample's target."""

    vectors: Tensor

    def __init__(self, vectors: Tensor) -> None:
        super().__init__()
        self.register_buffer("vectors", functional.normalize(vectors))

    def forward(self, features: Tensor, targets: Tensor) -> Tensor:
        directions = functional.normalize(_full_precision(features))
        return 1 - (directions * self.vectors[targets]).sum(1).mean()


class CombinedLoss(nn.Module):
    """alpha * the embedding loss + beta * a criterion, by default cross-entropy."""

    def __init__(
        self,
        vectors: Tensor,
        criterion: CrossEntropyLoss | None = None,
        *,
        alpha: float = 4.0,
        beta: float = 1.0,
    ) -> None:
        super().__init__()
        self.embedding, self.criterion = EmbeddingLoss(vectors), criterion or CrossEntropyLoss()
        self.alpha, self.beta = alpha, beta

    def forward(self, logits: Tensor, features: Tensor, targets: Tensor) -> Tensor:
        distance: Tensor = self.embedding(features, targets)
        surprise: Tensor = self.criterion(logits, targets)
        return self.alpha * distance + self.beta * surprise


class ConditionalLoss(nn.Module):
    """Heads from coarse to fine; a sample counts for one only if all coarser ones got it right."""

    def __init__(self, criteria: Sequence[CrossEntropyLoss]) -> None:
        super().__init__()
        self.criteria = nn.ModuleList(criteria)

    @staticmethod
    def reached(logits: Sequence[Tensor], targets: Sequence[Tensor]) -> list[Tensor]:
        """For each head, which samples reach it."""
        masks = [torch.ones_like(targets[0], dtype=torch.bool)]
        for coarser, truth in zip(logits[:-1], targets, strict=False):
            masks.append(masks[-1] & (coarser.argmax(1) == truth))
        return masks

    def finest(self, logits: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
        """The term of the last of the heads given, for taking one optimiser step for each head."""
        head, mask = len(logits) - 1, self.reached(logits, targets)[-1]
        loss: Tensor = self.criteria[head](logits[head], targets[head], mask)
        return loss

    def forward(self, logits: Sequence[Tensor], targets: Sequence[Tensor]) -> Tensor:
        terms = zip(self.criteria, logits, targets, self.reached(logits, targets), strict=True)
        return torch.stack([criterion(*arguments) for criterion, *arguments in terms]).sum()


class BranchLoss(nn.Module):
    """B-CNN (Zhu and Bain 2017): the heads' weights move from coarse to fine during training."""

    phase_weights: Tensor
    phase_ends: Tensor

    def __init__(self, criteria: Sequence[CrossEntropyLoss]) -> None:
        super().__init__()
        self.criteria = nn.ModuleList(criteria)
        levels = len(criteria)
        if levels == 3:
            phases = torch.tensor([[0.98, 0.01, 0.01], [0.1, 0.8, 0.1], [0.1, 0.2, 0.7]])
        else:
            rest = 0.2 / max(levels - 1, 1)
            phases = torch.full((levels, levels), rest).fill_diagonal_(0.8 if levels > 1 else 1)
        self.register_buffer("phase_weights", torch.cat([phases, torch.eye(levels)[-1:]]))
        self.register_buffer("phase_ends", 0.45 * torch.arange(1, levels + 1) / levels)

    def forward(
        self, logits: Sequence[Tensor], targets: Sequence[Tensor], progress: Tensor | float
    ) -> Tensor:
        """`progress` is the share of training done, from 0 to 1."""
        phase = (self.phase_ends <= progress).sum(0, keepdim=True)
        terms = zip(self.criteria, logits, targets, strict=True)
        losses = torch.stack([criterion(*arguments) for criterion, *arguments in terms])
        return (losses * self.phase_weights[phase]).sum()


def _full_precision(values: Tensor) -> Tensor:
    return values.to(torch.promote_types(values.dtype, torch.float32))
