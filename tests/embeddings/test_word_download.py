"""gensim's own downloader, against a server that is laid out as gensim-data's releases are."""

import gzip
import hashlib
import json
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from hierviz.errors import InputError
from hierviz.hierarchy.embeddings.vectors import embed_labels, needs_download
from hierviz.hierarchy.tree import Hierarchy

GLOVE = "glove-wiki-gigaword-100"
VECTORS = gzip.compress(b"4 3\ncat 1 .1 0\ndog 1 0 .1\nship 0 1 .1\nboat .1 1 0\n")
NAMES = ["cat", "ship", "dog", "boat"]


@pytest.fixture
def downloads(tmp_path, monkeypatch):
    monkeypatch.setenv("GENSIM_DATA_DIR", str(tmp_path / "downloads"))
    return tmp_path / "downloads"


@pytest.fixture
def releases(tmp_path, downloads, monkeypatch):
    downloader = pytest.importorskip("gensim.downloader")
    file, asked = tmp_path / "served" / GLOVE / f"{GLOVE}.gz", []
    file.parent.mkdir(parents=True)
    file.write_bytes(VECTORS)
    file.with_name("__init__.py").write_text("raise SystemExit('downloaded code was run')")
    entry = {"file_name": file.name, "parts": 1, "checksum": hashlib.md5(VECTORS).hexdigest()}
    listed = {"corpora": {}, "models": {GLOVE: entry}}
    (tmp_path / "served" / "list.json").write_text(json.dumps(listed))

    class Handler(SimpleHTTPRequestHandler):
        def log_message(self, *_):
            asked.append(self.path)

    handler = partial(Handler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        url = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(downloader, "BASE_DIR", str(downloads))
        monkeypatch.setattr(downloader, "DOWNLOAD_BASE_URL", url)
        index = partial(downloader._load_info, f"{url}/list.json")
        monkeypatch.setattr(downloader, "_load_info", index)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield SimpleNamespace(file=file, asked=asked)
        server.shutdown()


def test_named_vectors_are_fetched_once_and_only_on_request(releases, hierviz_command, tmp_path):
    with pytest.raises(InputError, match=r"about 130 MB\) has not been downloaded"):
        embed_labels(NAMES, GLOVE, cache=tmp_path)
    assert releases.asked == []

    (tmp_path / "names.txt").write_text("\n".join(NAMES))
    command = (
        "tree",
        "--labels",
        tmp_path / "names.txt",
        "--vectors",
        GLOVE,
        "--levels",
        2,
        "--json",
    )
    assert hierviz_command(*command, "--out", tmp_path / "tree.csv").json
    tree = Hierarchy.read(tmp_path / "tree.csv")
    cat, ship, dog, boat = tree.group_index[0][tree.class_indices(NAMES)]
    assert cat == dog != ship == boat
    assert f"/{GLOVE}/{GLOVE}.gz" in releases.asked

    releases.asked.clear()
    assert embed_labels(["dog", "boat"], GLOVE, cache=tmp_path, download=True).source == GLOVE
    assert releases.asked == []


@pytest.mark.parametrize("fault", ["cut short", "missing"])
def test_a_failed_download_leaves_nothing_in_the_way(releases, tmp_path, fault):
    releases.file.unlink() if fault == "missing" else releases.file.write_bytes(VECTORS[:20])
    with pytest.raises(InputError, match=f"Could not download {GLOVE}.*Without it you can"):
        embed_labels(NAMES, GLOVE, cache=tmp_path, download=True)
    assert needs_download(GLOVE)
    releases.file.write_bytes(VECTORS)
    assert embed_labels(NAMES, GLOVE, cache=tmp_path, download=True).vectors.shape == (4, 3)


def test_without_gensim_only_the_download_is_missing(downloads, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "gensim", None)
    with pytest.raises(InputError, match=f"needs gensim.*Save {GLOVE}.gz from"):
        embed_labels(NAMES, GLOVE, cache=tmp_path, download=True)
    (saved := tmp_path / f"{GLOVE}.gz").write_bytes(VECTORS)
    assert embed_labels(NAMES, str(saved), cache=tmp_path).vectors.shape == (4, 3)
