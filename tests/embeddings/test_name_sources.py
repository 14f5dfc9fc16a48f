"""The sources that a first tree is clustered from."""

import numpy as np
import pytest

from hierviz.data.modality import modality_named
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.clustering import Dendrogram
from hierviz.hierarchy.embeddings import vectors
from hierviz.hierarchy.embeddings.texts import label_texts
from hierviz.networks.backbones.locating import locate
from hierviz.runs import name_sources
from hierviz.runs.name_sources import NameSources, sources_at_hand
from tests.support.backbones import tiny_dual

NAMES = ("heron", "gull", "oak", "elm")


@pytest.fixture
def no_text_model(monkeypatch):
    monkeypatch.setattr(vectors, "encode_sentences", lambda *_, **__: pytest.fail("It loaded"))
    monkeypatch.setattr(name_sources, "needs_download", lambda _: True)


@pytest.fixture
def all_at_hand(monkeypatch, tmp_path, wordnet):
    """WordNet, a tiny SigLIP, and a text model that gives each text a vector of its own."""

    def encode(source, texts, **_):
        return np.stack([np.random.default_rng(list(t.encode())).normal(size=384) for t in texts])

    siglip = locate(str(tiny_dual(tmp_path / "SigLIP")))
    monkeypatch.setattr(name_sources, "sources_at_hand", sources_at_hand)
    monkeypatch.setattr(name_sources, "find_model", lambda _: siglip)
    monkeypatch.setattr(name_sources, "locate", lambda *_, **__: siglip)
    monkeypatch.setattr(name_sources, "needs_download", lambda _: False)
    monkeypatch.setattr(vectors, "encode_sentences", encode)


@pytest.mark.usefixtures("no_text_model")
def test_the_samples_shoes_stand_apart_in_plain_words_with_no_model(tmp_path):
    names = builtin_tree("fashion").classes
    sources = NameSources(names, tmp_path).with_best()
    tree = Dendrogram.of(names, sources.vectors().vectors).cut(naming=sources.naming)
    groups = {}
    for *above, name in tree.paths:
        groups.setdefault(" > ".join(above), set()).add(name)
    assert sources.is_ready
    assert groups == {
        "clothing > tops": {"T-shirt/top", "Pullover", "Shirt"},
        "clothing > other clothing": {"Coat", "Trouser", "Dress"},
        "shoes and bags > shoes": {"Sandal", "Sneaker", "Ankle boot"},
        "shoes and bags > Bag": {"Bag"},
    }


@pytest.mark.usefixtures("all_at_hand")
def test_what_is_at_hand_is_joined_with_an_equal_say(tmp_path):
    sources = NameSources(NAMES, tmp_path).with_best()
    assert not sources.is_ready
    joined = sources.vectors()
    assert joined.source == "all-MiniLM-L6-v2 + WordNet + SigLIP"
    np.testing.assert_allclose((joined.vectors[:, :384] ** 2).sum(axis=1), 0.5, atol=1e-5)
    assert sources.is_ready
    assert sources.naming.names({0: ["oak", "elm"]}) == {0: "tree"}


@pytest.mark.usefixtures("all_at_hand")
def test_only_sources_that_suit_the_names_are_added(tmp_path):
    def source(names=NAMES, modality=None, **asked):
        return NameSources(names, tmp_path, **asked).with_best(modality).vectors().source

    assert source(source="all-MiniLM-L6-v2") == "all-MiniLM-L6-v2"
    assert source(source="siglip") == "SigLIP"
    assert source(modality=modality_named("table")) == "all-MiniLM-L6-v2 + WordNet"
    assert source(["mouette", "chêne", "orme", "pin"]) == "all-MiniLM-L6-v2 + SigLIP"


@pytest.mark.usefixtures("all_at_hand", "no_text_model")
def test_siglip_stands_alone_where_the_text_model_would_need_a_download(tmp_path):
    assert NameSources(NAMES, tmp_path).with_best().vectors().source == "SigLIP"


def test_one_code_among_many_words_is_a_word():
    assert label_texts(["w2", *(f"task {'a' * n}" for n in range(1, 30))], {}, "{}")[0] == "w2"
