"""The text side of SigLIP and CLIP."""

import numpy as np
import pytest
import torch

from hierviz.data.images.sets import ImageArrays
from hierviz.errors import InputError
from hierviz.networks.backbones.features import image_features
from hierviz.networks.backbones.locating import has_text_side, locate
from hierviz.networks.backbones.phrases import name_vectors, phrase_vectors
from tests.support.backbones import tiny_dual, tiny_vit

PHRASES = ["a pear", "a carton of milk", "leek", "a pear", "melon " * 40]


@pytest.mark.parametrize("kind", ["siglip", "clip"])
def test_phrases_fit_an_image_as_the_library_says(kind, tmp_path):
    from transformers import AutoImageProcessor, AutoModel, AutoTokenizer

    folder = tiny_dual(tmp_path / kind, kind)
    pixels = np.random.default_rng(0).integers(0, 256, (4, 32, 32, 3), dtype=np.uint8)
    tokens = AutoTokenizer.from_pretrained(folder)(
        PHRASES, padding="max_length", truncation=True, max_length=48, return_tensors="pt"
    )
    images = AutoImageProcessor.from_pretrained(folder)(list(pixels), return_tensors="pt")
    with torch.no_grad():
        theirs = AutoModel.from_pretrained(folder)(**tokens, **images)
    expected = (theirs.image_embeds @ theirs.text_embeds.T).numpy()

    model = locate(str(folder))
    features = image_features(model, ImageArrays(pixels), tmp_path)
    fits = features @ phrase_vectors(model, PHRASES, tmp_path).T
    scales = np.linalg.norm(expected, axis=1) / np.linalg.norm(fits, axis=1)
    np.testing.assert_allclose(
        fits * (scales[:, None] if kind == "clip" else 1), expected, atol=1e-4
    )


def test_a_phrase_is_computed_once_and_a_name_is_read_as_words(tmp_path):
    model, totals = locate(str(tiny_dual(tmp_path / "model"))), []
    first = phrase_vectors(model, ["a photo of a Granny Smith."], tmp_path)
    both = name_vectors(model, ["leek", "Granny_Smith"], tmp_path, lambda _, n: totals.append(n))
    assert set(totals) == {1}
    np.testing.assert_array_equal(both[1], first[0])


def test_only_a_model_with_a_tokenizer_has_a_text_side(tmp_path):
    dual, plain = tiny_dual(tmp_path / "dual"), str(tiny_vit(tmp_path / "vit"))
    revision = locate(str(dual)).revision
    assert (has_text_side(str(dual)), has_text_side(plain)) == (True, False)
    assert (has_text_side("siglip"), has_text_side("dinov2-small")) == (True, False)
    with pytest.raises(InputError, match="has no text side"):
        phrase_vectors(locate(plain), PHRASES, tmp_path)
    (dual / "tokenizer.json").unlink()
    assert locate(str(dual)).revision == revision
    with pytest.raises(InputError, match="lacks its tokenizer"):
        phrase_vectors(locate(str(dual)), PHRASES, tmp_path)
