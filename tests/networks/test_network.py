from dataclasses import asdict

import pytest
import torch
from safetensors.torch import save_file
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from hierviz.errors import InputError
from hierviz.networks.architecture import Architecture, HeadSpec, NetworkSpec
from hierviz.networks.geometry import block_geometry, head_geometry
from hierviz.networks.network import build_network
from hierviz.networks.storage import load_network, save_network, write_tensors

HEADS = (HeadSpec(1, 0, 2, 0), HeadSpec(3, 1, 5, 1))
NARROW = (4, 6, 8, 8)
SPECS = [
    NetworkSpec(Architecture(**fields), shape, HEADS)
    for shape, fields in [
        ((28, 28, 1), {"widths": NARROW, "head_grid": 2, "head_pool": "max", "head_norm": True}),
        (
            (21, 5, 3),
            {"widths": NARROW, "convolutions": (1, 3), "residual": True, "identity": True},
        ),
        ((33, 32, 3), {"widths": NARROW, "whitening": 2, "stride": 2, "unpooled": (2,)}),
        ((70, 50, 1), {"widths": NARROW, "stride": 4, "normalisation": "imagenet"}),
        ((13,), {"kind": "conv1d", "widths": NARROW, "dropout": 0.5, "head_grid": 3}),
        ((13,), {"kind": "mlp", "widths": NARROW, "head_width": 0, "column_scales": True}),
        ((9, 12, 3), {"kind": "resnet18"}),
        ((67, 45, 1), {"kind": "resnet18", "normalisation": "imagenet"}),
    ]
]


def inputs_for(spec, count=2):
    generator = torch.Generator().manual_seed(0)
    inputs = torch.randint(256, (count, *spec.input_shape), generator=generator)
    return inputs.byte() if inputs.ndim == 4 else inputs.float()


def fitted(spec, seed=0):
    network = build_network(spec, seed)
    network.fit_inputs(inputs_for(spec, 8))
    return network


@pytest.mark.parametrize("spec", SPECS)
def test_shapes_and_flops_worked_out_without_torch_are_torchs(spec):
    network = fitted(spec)
    maps = [network.prepare(inputs_for(spec, 1))]
    for block, geometry in zip(network.blocks, block_geometry(spec), strict=True):
        with FlopCounterMode(display=False) as counter:
            maps.append(block(maps[-1]))
        assert (maps[-1].numel(), counter.get_total_flops()) == (geometry.values, geometry.flops)
    for head, place, geometry in zip(network.heads, HEADS, head_geometry(spec), strict=True):
        with FlopCounterMode(display=False) as counter:
            assert head(maps[place.block + 1]).logits.shape == (1, place.groups)
        assert counter.get_total_flops() == geometry.flops


@pytest.mark.parametrize("spec", SPECS[:-1])
def test_a_saved_network_gives_the_same_logits_and_leaves_the_global_generator(spec, tmp_path):
    state = torch.get_rng_state()
    network = fitted(spec)
    save_network(network, tmp_path / "weights")
    loaded = load_network(tmp_path / "weights")
    assert loaded.spec == spec
    assert torch.equal(*(one(one.prepare(inputs_for(spec))) for one in (network, loaded)))
    assert torch.equal(state, torch.get_rng_state())


def test_a_block_is_the_papers_and_stops_pooling_on_a_tiny_map():
    spec = NetworkSpec(Architecture(widths=(4,) * 6), (32, 32, 3), HEADS)
    layers = [type(layer) for layer in build_network(spec, 0).blocks[0].main]
    assert layers == [nn.Conv2d, nn.MaxPool2d, nn.BatchNorm2d, nn.ReLU]
    assert [block.size[0] for block in block_geometry(spec)] == [16, 8, 4, 2, 2, 2]


def test_features_are_read_before_the_relu():
    network = fitted(SPECS[0])
    assert network.run(network.prepare(inputs_for(SPECS[0])), [-1])[0].features.min() < 0


def test_the_random_twin_prepares_inputs_alike_but_has_other_weights():
    network, inputs = fitted(SPECS[2]), inputs_for(SPECS[2])
    twin = network.with_random_weights(seed=1)
    whitened = [one.blocks[0].whitening(one.prepare(inputs)) for one in (network, twin)]
    assert torch.equal(*whitened)
    assert not torch.equal(*(one.blocks[0].main.weights.weight for one in (network, twin)))


def test_whitening_decorrelates_patches():
    network, images = build_network(SPECS[2], 0), inputs_for(SPECS[2], 20)
    images = images // 2 + images[..., :1] // 2
    network.fit_inputs(images)
    positive, negative = network.blocks[0].whitening(network.prepare(images)).chunk(2, 1)
    components = (positive - negative).transpose(0, 1).flatten(1)
    torch.testing.assert_close(components.cov(), torch.eye(12), atol=0.02, rtol=0)


@pytest.mark.parametrize(
    ("normalisation", "expected"),
    [("standard", [1, 0, 2 / 3]), ("unit-range", [1, 0, 1])],
)
def test_columns_are_scaled_but_not_indicators_or_constants(normalisation, expected):
    architecture = Architecture("mlp", NARROW, normalisation=normalisation)
    network = build_network(NetworkSpec(architecture, (3,), HEADS), 0)
    rows = torch.tensor([[10.0, 7, 0], [20, 7, 0], [30, 7, 1]])
    network.fit_inputs(rows)
    assert network.prepare(rows)[-1].tolist() == pytest.approx(expected)


def test_a_file_that_is_not_what_it_says_is_refused(tmp_path):
    path, huge = tmp_path / "weights", asdict(SPECS[0])
    huge["architecture"]["widths"] = [10**7] * 4
    write_tensors(path, fitted(SPECS[0]).state_dict(), {"network": huge})
    with pytest.raises(InputError, match="damaged"):
        load_network(path)
    write_tensors(path, {}, {"format": 99})
    with pytest.raises(InputError, match="newer hierviz"):
        load_network(path)
    save_file({"other": torch.zeros(1)}, path)
    with pytest.raises(InputError, match="damaged"):
        load_network(path)
