"""Exact values on a network small enough to work out by hand."""

import numpy as np
import pytest
import torch
from torch import nn

from hierviz.errors import InputError
from hierviz.saliency.masks import is_empty
from hierviz.saliency.methods.grids import Grid
from hierviz.saliency.methods.maps import (
    AttributionProblem,
    attribute,
    heatmaps,
    untrained_heatmaps,
)

IMAGE = torch.tensor([[[[1.0, -2.0], [3.0, 0.5]]]])
FIRST, SECOND, THIRD = torch.eye(3, dtype=torch.bool)[:, None]


@pytest.fixture
def network():
    """Features relu(x) and relu(-x); each logit is a weighted sum of their two means."""
    layers = nn.Sequential(
        nn.Conv2d(1, 2, 1, bias=False),
        nn.ReLU(),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
        nn.Linear(2, 3, bias=False),
    ).requires_grad_(False)
    layers[0].weight.copy_(torch.tensor([1.0, -1.0]).view(2, 1, 1, 1))
    layers[4].weight.copy_(torch.tensor([[4.0, -8.0], [2.0, 12.0], [-4.0, -4.0]]))
    return layers


def at_the_relu(network):
    return network[1], Grid("1", "channels-first", 2, 2)


def heatmap(method, network, members, image=IMAGE):
    return heatmaps(method, AttributionProblem(network, image, members, at_the_relu(network)))


def test_grad_cam_is_exact_and_ends_in_a_relu(network):
    # Before the ReLU, the first map's second pixel is -8 / 4 * 2.
    assert heatmap("grad-cam", network, FIRST).tolist() == [[[1, 0], [3, 0.5]]]
    assert heatmap("grad-cam", network, SECOND).tolist() == [[[0.5, 6], [1.5, 0.25]]]
    assert is_empty(heatmap("grad-cam", network, THIRD))


def test_the_baseline_flips_its_signs_only_where_its_map_is_empty(network):
    problem = AttributionProblem(
        network, IMAGE.repeat(2, 1, 1, 1), torch.cat([THIRD, FIRST]), at_the_relu(network)
    )
    maps = untrained_heatmaps("grad-cam", problem)
    assert maps.tolist() == [[[1, 2], [3, 0.5]], [[1, 0], [3, 0.5]]]


def test_a_group_weighs_its_classes_by_their_probabilities(network):
    first, second = torch.tensor([0.5, 8.25]).softmax(0).tolist()
    raw = first * np.array([[1, -4], [3, 0.5]]) + second * np.array([[0.5, 6], [1.5, 0.25]])
    np.testing.assert_allclose(heatmap("grad-cam", network, FIRST | SECOND)[0], raw, rtol=1e-6)


@pytest.mark.parametrize(
    ("method", "expected"),
    [("gradients", [[1, 2], [1, 1]]), ("integrated-gradients", [[1, 4], [3, 0.5]])],
)
def test_gradient_methods_are_exact(network, method, expected):
    np.testing.assert_allclose(heatmap(method, network, FIRST)[0], expected, rtol=1e-5)


def test_occlusion_shows_the_fall_where_the_evidence_is(network):
    image = torch.zeros(1, 1, 8, 16)
    image[0, 0, 4, 8] = 32
    expected = np.zeros((8, 16))
    # Hiding that pixel costs 4 * 32 / 128. Patches are 2 x 4, and four of them cover each pixel.
    expected[3:6, 6:12] = np.outer([0.5, 1, 0.5], [0.5, 0.5, 1, 1, 0.5, 0.5])
    np.testing.assert_allclose(heatmap("occlusion", network, FIRST, image)[0], expected, atol=1e-6)


@pytest.mark.parametrize("method", ["grad-cam", "gradients", "integrated-gradients", "occlusion"])
def test_a_batch_gives_each_image_its_own_map(network, method):
    images = torch.randn(3, 1, 5, 9, generator=torch.Generator().manual_seed(0))
    members = torch.cat([SECOND, FIRST, FIRST | THIRD])
    alone = [heatmap(method, network, members[[n]], images[[n]])[0] for n in range(3)]
    np.testing.assert_allclose(heatmap(method, network, members, images), alone, atol=1e-5)


def test_occluding_a_table_hides_a_whole_column():
    weights, row = torch.tensor([[1.0], [2.0], [5.0]]), torch.ones(1, 3)
    problem = AttributionProblem(
        lambda rows: rows @ weights, row, torch.ones(1, 1).bool(), columns=torch.tensor([0, 0, 1])
    )
    assert attribute("occlusion", problem).tolist() == [[1.5, 1.5, 5]]


def test_an_unknown_method_is_refused(network):
    with pytest.raises(InputError, match="no map method 'lime'"):
        heatmap("lime", network, FIRST)
