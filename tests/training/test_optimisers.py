import pytest
import torch

from hierviz.training.optimisers import Muon
from hierviz.training.settings import Schedule


@pytest.mark.parametrize("shape", [(6, 4, 3, 3), (40, 2, 3, 3), (5, 12)])
def test_muon_steps_along_the_gradients_singular_vectors(shape):
    generator = torch.Generator().manual_seed(0)
    weight, gradient = (torch.randn(shape, generator=generator) for _ in range(2))
    start = weight * shape[0] ** 0.5 / weight.norm()
    weight.grad = gradient
    Muon([weight], Schedule(muon_iterations=3), torch.float32).step(torch.tensor(0.1))

    left, values, right = torch.linalg.svd(gradient.flatten(1), full_matrices=False)
    values = values / values.norm()
    for _ in range(3):
        values = 3.4445 * values - 4.7750 * values**3 + 2.0315 * values**5
    expected = start - 0.1 * (left * values @ right).view(shape)
    torch.testing.assert_close(weight, expected, rtol=1e-4, atol=1e-5)
