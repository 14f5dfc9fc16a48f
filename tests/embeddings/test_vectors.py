import gzip
import os
import pickle

import numpy as np
import pytest
from hypothesis import given
from scipy.spatial.distance import pdist

from hierviz.errors import InputError
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.clustering import cluster
from hierviz.hierarchy.embeddings import sentences, vectors, words
from hierviz.hierarchy.embeddings.projection import project
from hierviz.hierarchy.embeddings.sources import find_source
from hierviz.hierarchy.embeddings.texts import label_texts
from hierviz.hierarchy.embeddings.vectors import (
    default_vectors,
    embed_labels,
    is_stored,
    needs_download,
    vectors_from_confusions,
    vectors_from_tree,
)
from hierviz.hierarchy.tree import Hierarchy
from tests.support.strategies import hierarchies

WORDS = ["Cat", "cat", "Paris", "maple", "tree", "sea_lion", "sea", "lion", "t", "shirt", "café"]
GLOVE = "glove-wiki-gigaword-100"


def unit(vector):
    return vector / np.linalg.norm(vector)


@pytest.fixture
def model():
    keyed = pytest.importorskip("gensim.models").KeyedVectors(6)
    keyed.add_vectors(WORDS, np.random.default_rng(0).normal(size=(len(WORDS), 6)))
    return keyed


@pytest.fixture
def word_file(model, tmp_path):
    model.save_word2vec_format(str(tmp_path / "words.bin"), binary=True)
    return str(tmp_path / "words.bin")


@pytest.fixture
def no_sentence_model(monkeypatch):
    monkeypatch.setattr(sentences, "model_folder", lambda source: None)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("words.bin", {"binary": True}),
        ("words.bin.gz", {"binary": True}),
        ("words.vec.bz2", {}),
        ("glove.txt", {"write_header": False}),
    ],
)
def test_words_give_gensims_vectors(model, tmp_path, monkeypatch, name, options):
    monkeypatch.setattr(words, "_CHUNK", 100)  # So that records straddle the reads.
    model.save_word2vec_format(str(tmp_path / name), **options)
    expected = {
        "CAT": model["cat"],
        "paris": model["Paris"],
        "MapleTree": model["maple"] + model["tree"],
        "sea lion": model["sea_lion"],
        "T-shirt": model["t"] + model["shirt"],
        "Café": model["café"],
    }
    embedded = embed_labels(list(expected), str(tmp_path / name), cache=tmp_path)
    np.testing.assert_allclose(embedded.vectors, list(map(unit, expected.values())), atol=1e-6)
    assert embedded.notes == ()


def test_unknown_words_are_listed_and_a_description_mends_them(model, word_file, tmp_path):
    with pytest.raises(InputError, match=r"lacks the words 'zebu'.*Describe"):
        embed_labels(["cat", "zebu"], word_file, cache=tmp_path)
    embedded = embed_labels(
        ["7", "oak_tree"], word_file, cache=tmp_path, descriptions={"7": "Lion", "oak_tree": ""}
    )
    np.testing.assert_allclose(embedded.vectors[0], unit(model["lion"]), atol=1e-6)
    assert "'oak'" in embedded.notes[0]


def test_vectors_are_cached_until_their_file_changes(model, word_file, tmp_path, monkeypatch):
    names = ["cat", "oak tree"]
    first = embed_labels(names, word_file, cache=tmp_path)
    with monkeypatch.context() as patch:
        patch.delattr(vectors, "read_words")
        assert (embed_labels(names, word_file, cache=tmp_path).vectors == first.vectors).all()
    model.add_vectors(["oak"], np.ones((1, 6)))
    model.save_word2vec_format(word_file, binary=True)
    assert not is_stored(names, word_file, cache=tmp_path)
    assert embed_labels(names, word_file, cache=tmp_path).notes == ()


def test_a_damaged_cache_is_rebuilt(word_file, tmp_path):
    first = embed_labels(["cat", "sea"], word_file, cache=tmp_path)
    next((tmp_path / "label-vectors").iterdir()).write_bytes(b"PK\x03\x04 cut")
    assert (embed_labels(["cat", "sea"], word_file, cache=tmp_path).vectors == first.vectors).all()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps({}), "is a pickle"),
        (gzip.compress(pickle.dumps({})), "is a pickle"),
        (b"\xba\x16\x4f\x2f\x0c", "fastText model"),
        (b"900 6\ncat \x00\x00", "cut short"),
        (b"just some prose\n", "not a word2vec or GloVe file"),
        (b"", "not a word2vec or GloVe file"),
    ],
)
def test_other_files_are_refused(tmp_path, content, message):
    (tmp_path / "file").write_bytes(content)
    with pytest.raises(InputError, match=message):
        embed_labels(["cat", "dog"], str(tmp_path / "file"), cache=tmp_path)


def test_a_model_folder_with_pickled_weights_is_refused(tmp_path):
    (tmp_path / "2_Dense").mkdir()
    (tmp_path / "2_Dense" / "pytorch_model.bin").write_bytes(pickle.dumps({}))
    with pytest.raises(InputError, match="is a pickle"):
        embed_labels(["cat", "dog"], str(tmp_path), cache=tmp_path)


def test_texts():
    texts = label_texts(["Overweight_Level_II", "3"], {"3": "a big cat"}, "{} {x}")
    assert texts == ["overweight level ii {x}", "a big cat {x}"]
    with pytest.raises(InputError, match="'0', 'class_1', 'n01440764' are codes"):
        label_texts(["0", "class_1", "n01440764", "cat"], {}, "{}")
    with pytest.raises(InputError, match="template needs"):
        label_texts(["cat"], {}, "a photo")


@pytest.mark.usefixtures("no_sentence_model")
@pytest.mark.parametrize("name", ["fashion", "cifar10", "chexpert"])
def test_shipped_vectors_need_no_model(tmp_path, name):
    embedded = default_vectors(builtin_tree(name), cache=tmp_path)
    assert embedded.source == "all-MiniLM-L6-v2"
    np.testing.assert_allclose(np.linalg.norm(embedded.vectors, axis=1), 1, atol=1e-6)


@pytest.mark.usefixtures("no_sentence_model")
@pytest.mark.parametrize("names", [["kettle", "teapot"], ["0", "1"]])
def test_without_a_model_or_words_the_tree_gives_the_vectors(tmp_path, names):
    assert default_vectors(Hierarchy.flat(names), cache=tmp_path).source == "tree"


@given(hierarchies())
def test_cosines_from_a_tree_follow_its_distances(tree):
    rows = vectors_from_tree(tree).vectors
    np.testing.assert_allclose(rows @ rows.T, 1 - tree.distance_matrix() / tree.depth, atol=1e-5)


def test_cosines_from_a_large_tree_follow_them_roughly():
    tree = Hierarchy.from_paths((n % 5, n % 50, n) for n in range(500))
    rows = vectors_from_tree(tree).vectors
    assert np.abs(rows @ rows.T - (1 - tree.distance_matrix() / 3)).mean() < 0.06


def test_confused_classes_cluster_together():
    true = np.repeat([0, 1, 2, 3], 10)
    predicted = np.where(np.arange(40) % 5 == 0, (true + 2) % 4, true)
    confusions = vectors_from_confusions(list("abcd"), true, predicted)
    assert cluster("abcd", confusions.vectors, [2]).group_index[0].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize(("count", "dimensions"), [(2, 3), (3, 2), (12, 3)])
def test_projections_keep_the_distances_of_flat_data(count, dimensions):
    random = np.random.default_rng(0)
    points = random.normal(size=(count, dimensions)) @ random.normal(size=(dimensions, 20))
    placed = project(points, "pca", dimensions)
    assert placed.shape == (count, dimensions)
    np.testing.assert_allclose(pdist(placed), pdist(points), rtol=1e-4)


def test_umap_keeps_neighbours_that_two_principal_axes_lose():
    random, cluster = np.random.default_rng(0), np.arange(200) // 10
    points = random.normal(size=(20, 50))[cluster] + 0.6 * random.normal(size=(200, 50))

    def share_beside_their_own(placed):
        distances = np.linalg.norm(placed[:, None] - placed, axis=2) + 1e9 * np.eye(200)
        return np.mean(cluster[distances.argmin(axis=1)] == cluster)

    placed = project(points, "umap")
    assert share_beside_their_own(placed) > 0.98 > 0.8 > share_beside_their_own(project(points))
    assert np.array_equal(placed, project(points, "umap"))


def test_umap_refuses_too_few_points():
    with pytest.raises(InputError, match="at least 6"):
        project(np.eye(2), "umap")


def test_conceptnets_english_keys_are_words(tmp_path):
    (tmp_path / "keys.txt").write_text("3 2\n/c/fr/chat 1 0\n/c/en/chat 0 1\n/c/en/sea_lion 3 4\n")
    found = embed_labels(["chat", "Sea lion"], str(tmp_path / "keys.txt"), cache=tmp_path)
    np.testing.assert_allclose(found.vectors, [[0, 1], [0.6, 0.8]])


@pytest.mark.parametrize(
    ("files", "is_missing"),
    [
        ((), True),
        (("vocab.txt",), False),
        (("modules.json", "vocab.txt"), True),
        (("modules.json", "vocab.txt", "1_Pooling/config.json"), False),
    ],
)
def test_a_plain_bert_is_downloaded_once_it_has_its_words(tmp_path, monkeypatch, files, is_missing):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    for name in ["refs/main", *(f"snapshots/1/{n}" for n in ("model.safetensors", *files))]:
        path = tmp_path / "models--lab--bert" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("1")
    assert needs_download("lab/bert") == is_missing


def test_a_replaced_file_or_vocabulary_has_another_identity(tmp_path):
    (tmp_path / "model" / "1_Pooling").mkdir(parents=True)
    for source, name in (("words.txt", "words.txt"), ("model", "model/1_Pooling/config.json")):
        (file := tmp_path / name).write_text("cat 1 0")
        before = find_source(str(tmp_path / source)).identity
        (new := tmp_path / "new").write_text("cat 0 1")
        os.utime(new, ns=(0, file.stat().st_mtime_ns))
        new.replace(file)
        assert find_source(str(tmp_path / source)).identity != before
