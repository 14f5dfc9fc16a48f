import numpy as np
import pytest
import torch
from torch import nn

from hierviz.data.images.sets import ImageArrays
from hierviz.networks.architecture import BackboneFacts
from hierviz.networks.backbones.backbone import load_backbone
from hierviz.networks.backbones.locating import locate
from hierviz.networks.backbones.tuning import cut, measure_cut
from hierviz.networks.model import BackboneWithHead
from hierviz.networks.network import build_network
from hierviz.saliency.choices import MAP_METHODS, MapChoice
from hierviz.saliency.methods.explainer import Explainer
from hierviz.training.loop import train
from hierviz.training.options import TrainingOptions
from hierviz.training.plans import build_plan
from hierviz.training.recipes import load_recipe
from tests.support.backbones import tiny_resnet, tiny_timm, tiny_vit
from tests.support.toys import TREE, toy_data

MAKERS = {
    "vit": tiny_vit,
    "resnet": tiny_resnet,
    "convnext": lambda folder: tiny_timm(
        folder, architecture="convnext_atto", dims=(8, 8, 16, 16), depths=(1, 1, 1, 1),
        patch_size=2, output_stride=16
    ),
    "swin": lambda folder: tiny_timm(
        folder, architecture="swin_tiny_patch4_window7_224", img_size=32, window_size=2,
        embed_dim=12, depths=(2, 2), num_heads=(2, 2),
    ),
}  # fmt: skip


@pytest.fixture(scope="module", params=MAKERS)
def files(request, tmp_path_factory):
    return locate(str(MAKERS[request.param](tmp_path_factory.mktemp(request.param))))


def plan_for(files, method, blocks, **options):
    backbone = load_backbone(files)
    if blocks:
        measured = measure_cut(backbone, blocks, "it")
        facts = BackboneFacts(files.revision, backbone.preprocessing.shape, measured)
    else:
        facts = BackboneFacts(files.revision, (backbone.width,))
    chosen = TrainingOptions(method, backbone=files.name, fine_tune=blocks, **options)
    recipe = load_recipe("fine-tune" if blocks else "frozen-backbone")
    return build_plan(recipe, chosen, TREE, (32, 32, 3), 32, facts)


def test_the_cut_computes_what_the_backbone_does(files):
    backbone, outputs = load_backbone(files), []
    images = torch.randn(3, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    with backbone.blocks[-1].register_forward_hook(lambda *call: outputs.append(call[2])):
        backbone(images)
    for blocks in (1, 3):
        torch.testing.assert_close(nn.Sequential(*cut(backbone, blocks, "it"))(images), outputs[0])


def test_attention_is_counted(tmp_path):
    measured = measure_cut(load_backbone(locate(str(tiny_vit(tmp_path)))), 1, "it")
    tokens, width, hidden = 17, 24, 48
    dense, attention = tokens * width * (4 * width + 2 * hidden), 2 * tokens**2 * width
    assert (measured[1].shape, measured[1].flops) == ((tokens, width), 2 * (dense + attention))


def test_only_the_last_blocks_train(files):
    state = torch.get_rng_state()
    network = train(plan_for(files, "nscl", 2, budget=2), toy_data((32, 32, 3), 40))
    assert torch.equal(state, torch.get_rng_state())
    before, after = load_backbone(files), network.backbone
    moved = [
        any(
            not torch.equal(value, new.state_dict()[key]) for key, value in old.state_dict().items()
        )
        for old, new in zip(before.blocks, after.blocks, strict=True)
    ]
    assert moved == [False] * (len(moved) - 2) + [True] * 2


@pytest.mark.parametrize("blocks", [0, 2])
def test_maps_pass_through_the_backbone_and_cover_the_original(files, blocks):
    model = build_network(plan_for(files, "e2e", blocks).network, 0)
    model = model if blocks else BackboneWithHead(load_backbone(files), model)
    images = ImageArrays(
        np.random.default_rng(0).integers(256, size=(1, 40, 80, 3), dtype=np.uint8)
    )
    batch = model.prepare(torch.tensor(model.preprocessing.pixels(images.read(0))[None]))
    logits, explainer = model(batch), Explainer(model, TREE)
    rows, members = np.zeros(8, dtype=np.int64), np.eye(8, dtype=bool)
    for method in MAP_METHODS:
        count = 8 if method == "grad-cam" else 1  # Some classes have no positive evidence.
        choice = MapChoice(method)
        maps = np.array(list(explainer.maps(images, rows[:count], members[:count], choice)))
        assert maps.std(axis=(1, 2)).max() > 0, method
        if model.preprocessing.fit == "cover":
            assert maps.shape[2] == pytest.approx(2 * maps.shape[1], abs=2)
            assert (maps[:, :, :10] == maps.min(axis=(1, 2), keepdims=True)).all()
    twin = explainer.with_random_weights(0)
    assert next(twin.maps(images, rows[:1], members[:1], MapChoice())).ndim == 2
    assert not torch.allclose(twin.model(batch), logits)
    torch.testing.assert_close(model(batch), logits)
