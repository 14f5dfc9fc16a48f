"""A sentence model as a backbone."""

import json
import shutil

import numpy as np
import pytest
import torch

from hierviz.errors import InputError
from hierviz.networks.backbones.contents import MissingFileError
from hierviz.networks.backbones.locating import canonical_name, has_text_side, locate
from hierviz.networks.backbones.phrases import missing_phrases, name_vectors, phrase_vectors
from hierviz.networks.backbones.sentences import SentenceModel, cut_notes
from hierviz.networks.backbones.store import forget_features
from tests.support.backbones import tiny_sentence_model

TEXTS = ["red cat", "old dogs, far", "cat"]


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    words = ["red", "cat", "old", "dog", "far", ","]
    return locate(str(tiny_sentence_model(tmp_path_factory.mktemp("model"), words, longest=8)))


def test_its_features_are_its_library_s_and_are_kept_by_content(files, tmp_path):
    from sentence_transformers import SentenceTransformer

    features = phrase_vectors(files, TEXTS, tmp_path)
    np.testing.assert_allclose(features, SentenceTransformer(files.name).encode(TEXTS), atol=1e-5)
    assert missing_phrases(files, ["cat", "dog", "dog"], tmp_path) == 1
    np.testing.assert_array_equal(name_vectors(files, ["red_cat"], tmp_path), features[:1])


def test_the_features_of_a_deleted_table_are_erased(files, tmp_path):
    phrase_vectors(files, TEXTS, tmp_path)
    (tmp_path / "gone.csv").write_text("text,label\nred cat,a\n", "utf-8")
    forget_features(tmp_path, [tmp_path / "gone.csv"])
    assert [missing_phrases(files, [text], tmp_path) for text in TEXTS] == [1, 0, 0]


def test_only_texts_beyond_its_limit_are_counted_as_cut(files):
    whole, longer = "cat " * 6, "cat " * 6 + "dog"
    model = SentenceModel(files)
    np.testing.assert_allclose(*model([whole, longer]), atol=1e-6)
    assert cut_notes(files, [whole]) == []
    assert "cut: 1 of 2 texts. The model reads the first 8" in cut_notes(files, [whole, longer])[0]
    assert model.by_word(longer)[0] == ["cat"] * 6


def test_a_word_that_is_absent_is_a_blank_for_each_of_its_tokens(files):
    model = SentenceModel(files)
    words, features = model.by_word("old dogs, far")
    assert words == ["old", "dogs,", "far"]
    expected = model(["old dogs, far", "old [MASK] [MASK] [MASK] far"])
    np.testing.assert_allclose(
        features(torch.tensor([[1.0, 1, 1], [1, 0, 1]])), expected, atol=1e-5
    )


def test_the_listed_models_go_by_their_short_names():
    assert canonical_name("all-mpnet-base-v2") == "sentence-transformers/all-mpnet-base-v2"
    assert has_text_side("all-mpnet-base-v2")


def test_a_model_with_its_own_code_or_without_its_pooling_is_refused(files, tmp_path):
    folder = shutil.copytree(files.folder, tmp_path / "copy")
    (folder / "1_Pooling" / "config.json").unlink()
    with pytest.raises(MissingFileError, match=r"has no 1_Pooling/config\.json"):
        locate(str(folder))
    (folder / "modules.json").write_text(json.dumps([{"path": "", "type": "own.Layer"}]), "utf-8")
    with pytest.raises(InputError, match="code of its own"):
        locate(str(folder))
