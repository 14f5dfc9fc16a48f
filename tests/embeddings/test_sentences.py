"""These download the default sentence model once, and skip where it cannot be had."""

import numpy as np
import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.builtin import builtin_tree
from hierviz.hierarchy.comparison import compare_trees
from hierviz.hierarchy.embeddings.sentences import encode_sentences
from hierviz.hierarchy.embeddings.sources import find_source
from hierviz.hierarchy.embeddings.vectors import SHIPPED, read_store
from hierviz.hierarchy.tree import Hierarchy
from hierviz.progress import no_progress


@pytest.fixture(scope="module")
def recomputed():
    try:
        texts = list(read_store(SHIPPED))
        return encode_sentences(find_source(None), texts, download=True, progress=no_progress)
    except InputError as error:
        if "Could not download" not in str(error):
            raise
        pytest.skip(str(error))


def test_the_shipped_vectors_are_the_models(recomputed):
    np.testing.assert_allclose(recomputed, list(read_store(SHIPPED).values()), atol=1e-4)


@pytest.mark.usefixtures("recomputed")
def test_a_downloaded_model_loads_without_the_hub(monkeypatch):
    asked = []
    monkeypatch.setattr("socket.getaddrinfo", lambda host, *_, **__: asked.append(host) or [])
    monkeypatch.setattr(
        "huggingface_hub.file_download.build_hf_headers", lambda **_: asked.append("hub") or {}
    )
    rows = encode_sentences(find_source(None), ["kettle"], download=False, progress=no_progress)
    assert (rows.shape, asked) == ((1, 384), [])


@pytest.mark.usefixtures("recomputed")
def test_cifar100_names_cluster_into_its_superclasses(hierviz_command, tmp_path):
    official = builtin_tree("cifar100")
    (tmp_path / "names.txt").write_text("\n".join(sorted(official.classes)))
    out = tmp_path / "tree.csv"
    hierviz_command("tree", "--labels", tmp_path / "names.txt", "--levels", "20,100", "--out", out)
    assert compare_trees(official, Hierarchy.read(out)).levels["agreement"][0] >= 0.45
