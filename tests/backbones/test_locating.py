import errno
import hashlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import huggingface_hub
import pytest
from huggingface_hub import constants

from hierviz.errors import InputError
from hierviz.networks.backbones.catalog import SHORT_LIST
from hierviz.networks.backbones.locating import canonical_name, download_bytes, find_model, locate

COMMIT = "a" * 40
VIT = {
    "config.json": b'{"model_type": "vit"}',
    "preprocessor_config.json": b"{}",
    "model.safetensors": bytes(5000),
}


def write(folder, files):
    folder.mkdir(exist_ok=True)
    for name, content in files.items():
        if content is not None:
            (folder / name).write_bytes(content)
    return str(folder)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A local stand-in for the hub with one model, lab/model, and an empty cache."""
    state = SimpleNamespace(files=VIT | {"pytorch_model.bin": b"x"}, fetched=[], requests=0)

    class Handler(BaseHTTPRequestHandler):
        def do_HEAD(self):
            state.requests += 1
            name = self.path.rpartition("/")[2]
            listing = {"id": "lab/model", "siblings": [{"rfilename": one} for one in state.files]}
            body = state.files.get(name) or json.dumps(listing).encode()
            self.send_response(200 if "lab/model" in self.path else 404)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha1(body).hexdigest())
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return name, body

        def do_GET(self):
            name, body = self.do_HEAD()
            state.fetched += [name] * (name in state.files)
            self.wfile.write(body)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = address + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        api = huggingface_hub.HfApi(endpoint=address, token=False)
        monkeypatch.setattr(huggingface_hub, "model_info", api.model_info)
        yield state
        server.shutdown()


@pytest.mark.parametrize(
    ("given", "name"),
    [
        ("resnet18", "timm/resnet18.a1_in1k"),
        ("resnet34", "timm/resnet34.a1_in1k"),
        ("resnet18.tv_in1k", "timm/resnet18.tv_in1k"),
        ("hf-hub:timm/resnet18.a1_in1k", "timm/resnet18.a1_in1k"),
        (" DINOv2-small ", "facebook/dinov2-small"),
        ("https://huggingface.co/facebook/dinov2-small/", "facebook/dinov2-small"),
    ],
)
def test_short_names_and_addresses_give_the_hubs_name(given, name):
    assert canonical_name(given) == name


def test_the_short_list_does_not_change_what_a_timm_name_means():
    import timm

    for entry in SHORT_LIST:
        if entry.name.startswith("timm/"):
            assert timm.get_pretrained_cfg(entry.name[5:].split(".")[0]).hf_hub_id == entry.name


@pytest.mark.parametrize("name", ["", "resnet19", "./missing", "/no/such/folder", "a b/c", "a/b/c"])
def test_a_wrong_name_is_refused(name):
    with pytest.raises(InputError, match="no folder or model named"):
        locate(name, download=True)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"config.json": None}, "no config.json"),
        ({"config.json": b"[]"}, "holds no settings"),
        ({"config.json": b"{}"}, "neither a timm nor"),
        ({"config.json": b'{"model_type": "bert", "vocab_size": 9}'}, "text"),
        ({"config.json": b'{"model_type": "detr", "backbone": "resnet50"}'}, "detects"),
        ({"config.json": b'{"model_type": "x", "auto_map": {"a": "b"}}'}, "code of its own"),
        ({"preprocessor_config.json": b'{"auto_map": {"a": "b"}}'}, "code of its own"),
        ({"preprocessor_config.json": None}, "input size"),
        ({"model.safetensors": None, "pytorch_model.bin": b"x"}, "pickled"),
        ({"model.safetensors": None}, "no model.safetensors"),
    ],
)
def test_an_unusable_folder_is_refused_with_the_cause(tmp_path, changes, cause):
    with pytest.raises(InputError, match=cause):
        locate(write(tmp_path / "model", VIT | changes))


def test_a_folders_revision_follows_its_contents_not_its_place(tmp_path):
    first = locate(write(tmp_path / "a", VIT)).revision
    assert locate(write(tmp_path / "b", VIT | {"notes.txt": b"x"})).revision == first
    assert locate(write(tmp_path / "a", {"model.safetensors": bytes(5001)})).revision != first


def test_nothing_is_fetched_unasked(hub):
    assert find_model("lab/model") is None
    assert download_bytes("dinov2-small") == SHORT_LIST[0].download_bytes
    with pytest.raises(InputError, match=r"88 MB.*--download"):
        locate("dinov2-small")
    assert hub.requests == 0


def test_a_download_takes_only_the_needed_files_and_only_once(hub):
    total, seen = sum(map(len, VIT.values())), []
    assert download_bytes("lab/model") == total
    model = locate("lab/model", download=True, progress=lambda *counts: seen.append(counts))
    assert (model.revision, model.library) == (COMMIT, "transformers")
    assert sorted(hub.fetched) == sorted(VIT)
    assert seen == sorted(seen)
    assert seen[-1] == (total, total)
    hub.requests = 0
    assert locate("lab/model", download=True) == model
    assert find_model("lab/model", revision="b" * 40) == model
    assert (download_bytes("lab/model"), hub.requests) == (0, 0)


def test_a_recorded_revision_is_preferred_to_a_later_one(hub):
    snapshot = locate("lab/model", download=True).folder
    shutil.copytree(snapshot, snapshot.with_name("b" * 40))
    assert find_model("lab/model", revision="b" * 40).revision == "b" * 40


def test_a_stopped_download_can_be_asked_for_again(hub):
    def stop(done, total):
        if done == total:
            raise TimeoutError

    with pytest.raises(TimeoutError):
        locate("lab/model", download=True, progress=stop)
    assert find_model("lab/model") is None
    assert locate("lab/model", download=True).revision == COMMIT


def test_a_text_model_or_a_wrong_name_is_refused_before_any_weights(hub):
    hub.files["config.json"] = b'{"model_type": "bert", "vocab_size": 9}'
    with pytest.raises(InputError, match="text"):
        locate("lab/model", download=True)
    with pytest.raises(InputError, match="no such model"):
        locate("lab/other", download=True)
    assert hub.fetched == ["config.json"]


def test_no_network_is_explained(hub, monkeypatch):
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    with pytest.raises(InputError, match="Check the connection"):
        locate("lab/model", download=True)


def test_a_full_disk_is_explained_before_or_during_a_download(hub, monkeypatch):
    def full(*_, **__):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=1000))
        with pytest.raises(InputError, match="no room"):
            locate("lab/model", download=True)
    assert "model.safetensors" not in hub.fetched
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", full)
    with pytest.raises(InputError, match="no room"):
        locate("lab/model", download=True)
