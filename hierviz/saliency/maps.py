"""The one call behind which every attribution method stands."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from torch import Tensor

from hierviz.errors import InputError
from hierviz.saliency.choices import map_method
from hierviz.saliency.grad_cam import grad_cam
from hierviz.saliency.gradients import gradients
from hierviz.saliency.integrated_gradients import integrated_gradients
from hierviz.saliency.masks import is_empty
from hierviz.saliency.occlusion import occlusion
from hierviz.saliency.question import Question, inputs_at_once

_METHODS = {
    "grad-cam": grad_cam,
    "integrated-gradients": integrated_gradients,
    "gradients": gradients,
    "occlusion": occlusion,
}


def attribute(method: str, question: Question) -> Tensor:
    map_method(method)
    attributions = _METHODS[method](question).detach().float()
    if not attributions.isfinite().all():
        raise InputError("The model gives NaN or infinity for this input. Check its weights.")
    return attributions


def heatmaps(method: str, question: Question) -> NDArray[np.float32]:
    """N x height x width, never negative, each covering the whole of its input."""
    attributions = attribute(method, question)
    if method in ("gradients", "integrated-gradients"):
        return attributions.abs().sum(dim=1).cpu().numpy()
    return attributions.mean(dim=1).clamp(min=0).cpu().numpy()


def untrained_heatmaps(method: str, question: Question) -> NDArray[np.float32]:
    """For a network with random weights, which often has no positive evidence for a whole class.

    An empty map is no yardstick, so there the signs of the last layer are flipped, which gives a
    network just as random.
    """
    maps = heatmaps(method, question)
    if empty := [position for position, heatmap in enumerate(maps) if is_empty(heatmap)]:
        flipped = replace(
            question,
            forward=lambda inputs: -question.forward(inputs),
            inputs=question.inputs[empty],
            members=question.members[empty],
        )
        maps[empty] = heatmaps(method, flipped)
    return maps


def batch_size(method: str, pixels: int) -> int:
    """Batches are of about equal work for any method, so that progress and Stop stay prompt."""
    return max(1, inputs_at_once(pixels) // map_method(method).passes)
