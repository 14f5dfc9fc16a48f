"""Maps for a user's own PyTorch module and preprocessing."""

import copy
import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from hierviz.data.images.files import read_image
from hierviz.errors import InputError
from hierviz.networks.backbones.backbone import output_scores
from hierviz.networks.model import randomise
from hierviz.saliency.masks import Heatmap
from hierviz.saliency.methods.framing import Window, find_window
from hierviz.saliency.methods.grids import Grid, find_grid
from hierviz.saliency.methods.maps import (
    AttributionProblem,
    batch_size,
    heatmaps,
    untrained_heatmaps,
)

Target = int | Sequence[int]


class Maps(list[Heatmap]):
    layer: str | None = None
    """The name of the module that Grad-CAM read."""


def saliency_maps(
    model: nn.Module,
    images: Sequence[str | os.PathLike[str] | Image.Image],
    targets: Sequence[Target],
    *,
    preprocess: Callable[[Image.Image], Tensor],
    method: str = "grad-cam",
    layer: str | None = None,
    random_weights: bool = False,
) -> Maps:
    """Compute a saliency map of each image for your own model.

    Parameters
    ----------
    model : torch.nn.Module
        It turns a batch into logits, or into an output with a `logits` field. It is left untouched.
    images : sequence of Pillow images or paths
        Paths are read as RGB.
    targets : sequence of int or of sequence of int
        For each image, an output's index, or several for a group.
    preprocess : callable
        From a Pillow image to a tensor of shape (channels, height, width).
    method : {"grad-cam", "integrated-gradients", "gradients", "occlusion"}, default "grad-cam"
    layer : str, optional
        The name of the module for Grad-CAM. By default, the last whose output is a grid over the
        image, of features or of patch tokens, and affects the logits.
    random_weights : bool, default False
        Make the baseline: the same maps from an untrained copy.

    Returns
    -------
    list of 2-D ndarray
        Each covers its whole original image, however `preprocess` resizes, crops or pads.
        The list's `layer` attribute names the module that Grad-CAM read.

    Examples
    --------
    >>> from PIL import Image
    >>> from torch import nn
    >>> from torchvision.transforms import ToTensor
    >>> import hierviz
    >>> model = nn.Sequential(nn.Conv2d(3, 2, 1), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    >>> image = Image.new("RGB", (48, 32), "white")
    >>> maps = hierviz.saliency_maps(model, [image], [1], preprocess=ToTensor())
    >>> maps[0].shape, maps.layer
    ((32, 48), '0')
    """
    if len(images) != len(targets):
        raise InputError(
            f"There are {len(images)} images but {len(targets)} targets. Give one each."
        )
    private = copy.deepcopy(model).eval().requires_grad_(False)
    explained = randomise(copy.deepcopy(private), seed=0) if random_weights else private
    make = untrained_heatmaps if random_weights else heatmaps
    windows: dict[tuple[object, ...], Window] = {}
    grids: dict[torch.Size, Grid] = {}
    maps = Maps()
    waiting: list[tuple[Tensor, Window]] = []

    def explain_waiting() -> None:
        inputs = torch.stack([tensor for tensor, _ in waiting])
        inputs = inputs.to(next(private.parameters(), inputs))
        problem = _problem(explained, inputs, targets[len(maps) : len(maps) + len(inputs)])
        if method == "grad-cam":
            if (size := inputs.shape[1:]) not in grids:
                named = maps.layer or layer  # Images of every size get the same layer.
                grids[size] = find_grid(private, partial(_logits, private), inputs, layer=named)
            maps.layer = grids[size].layer
            problem = replace(problem, layer=(explained.get_submodule(maps.layer), grids[size]))
        made = make(method, problem)
        maps.extend(window.in_whole_image(m) for m, (_, window) in zip(made, waiting, strict=True))
        waiting.clear()

    for given in images:
        image = given if isinstance(given, Image.Image) else _opened(given)
        tensor = _prepared(preprocess, image)
        if (kind := (image.size, image.mode)) not in windows:
            windows[kind] = find_window(lambda probe: _prepared(preprocess, probe).numpy(), image)
        is_full = len(waiting) >= batch_size(method, tensor[0].numel())
        if waiting and (is_full or waiting[0][0].shape != tensor.shape):
            explain_waiting()
        waiting.append((tensor, windows[kind]))
    if waiting:
        explain_waiting()
    return maps


def _opened(path: str | os.PathLike[str]) -> Image.Image:
    return Image.fromarray(read_image(Path(path), channels=3))


def _prepared(preprocess: Callable[[Image.Image], Tensor], image: Image.Image) -> Tensor:
    tensor = preprocess(image)
    if not isinstance(tensor, Tensor) or tensor.ndim != 3:
        raise InputError("preprocess must return one tensor of channels x height x width.")
    return tensor.detach().float().cpu()


def _problem(model: nn.Module, inputs: Tensor, targets: Sequence[Target]) -> AttributionProblem:
    outputs = _logits(model, inputs[:1]).shape[1]
    members = torch.zeros((len(inputs), outputs), dtype=torch.bool, device=inputs.device)
    for row, target in enumerate(targets):
        indices = np.atleast_1d(target)
        if indices.dtype.kind not in "iu" or not ((indices >= 0) & (indices < outputs)).all():
            raise InputError(
                f"The target {target!r} is not an output index from 0 to {outputs - 1}."
            )
        members[row, indices.tolist()] = True
    return AttributionProblem(partial(_logits, model), inputs, members)


def _logits(model: nn.Module, inputs: Tensor) -> Tensor:
    logits = output_scores(model(inputs))
    if logits.ndim != 2:
        raise InputError("The model must return logits of shape (batch, outputs). Wrap it if not.")
    return logits
