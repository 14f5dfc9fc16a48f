"""Kinds of model that their libraries save in ways of their own."""

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from hierviz.networks.backbones.backbone import load_backbone
from hierviz.networks.backbones.locating import locate
from hierviz.networks.backbones.tuning import measure_cut
from hierviz.runs.outside.matching import read_output_names

SIZE = {"hidden_size": 24, "intermediate_size": 48, "num_hidden_layers": 2}
SIZE |= {"num_attention_heads": 2, "image_size": 32, "patch_size": 8}
GREY = {"image_mean": [0.4], "image_std": [0.2]}


@pytest.mark.parametrize(
    ("kind", "settings", "steps"),
    [
        ("Beit", SIZE, {}),
        ("ViT", SIZE | {"num_channels": 1}, GREY),
        ("CLIP", {"vision_config": SIZE}, {}),
        ("Siglip", {"vision_config": SIZE}, {}),
    ],
)
def test_a_classifier_as_a_backbone_gives_what_its_last_layer_reads(
    tmp_path, kind, settings, steps
):
    config = getattr(transformers, f"{kind}Config")(**settings)
    with torch.random.fork_rng():
        torch.manual_seed(0)
        model = getattr(transformers, f"{kind}ForImageClassification")(config).eval()
    processor = transformers.ViTImageProcessor(size={"height": 32, "width": 32}, **steps)
    model.save_pretrained(tmp_path)
    processor.save_pretrained(tmp_path)
    photo = np.random.default_rng(0).integers(0, 256, (32, 32, 3), dtype=np.uint8)
    image = Image.fromarray(photo).convert("L" if steps else "RGB")
    model.classifier = torch.nn.Identity()
    expected = model(**processor(images=image, return_tensors="pt")).logits

    files = locate(str(tmp_path))
    backbone = load_backbone(files)
    pixels = torch.from_numpy(backbone.preprocessing.pixels(photo))[None]
    torch.testing.assert_close(backbone(backbone.normalise(pixels)), expected, atol=1e-4, rtol=1e-3)
    assert not files.has_text_side
    assert measure_cut(backbone, 1, kind)


def test_a_timm_model_saved_through_transformers_keeps_its_problem_type(tmp_path):
    config = transformers.TimmWrapperConfig(
        architecture="test_resnet", num_labels=2, problem_type="multi_label_classification"
    )
    transformers.TimmWrapperForImageClassification(config).save_pretrained(tmp_path)
    assert read_output_names(locate(str(tmp_path))).multi_label is True


def test_a_grey_model_may_come_with_a_processor_for_colours(tmp_path):
    transformers.ViTModel(transformers.ViTConfig(num_channels=1, **SIZE)).save_pretrained(tmp_path)
    transformers.ViTImageProcessor(size={"height": 32, "width": 32}).save_pretrained(tmp_path)
    steps = load_backbone(locate(str(tmp_path))).preprocessing
    assert (steps.mean, steps.std) == ((0.5,), (0.5,))
