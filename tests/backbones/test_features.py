import hashlib
import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

from hierviz.data.images.sets import ImageArrays, ImageFiles
from hierviz.errors import InputError
from hierviz.networks.backbones.features import describe, image_features, missing_count
from hierviz.networks.backbones.locating import locate
from hierviz.networks.backbones.originals import originals_of
from hierviz.networks.backbones.pace import estimate_seconds, record_pace, seconds_per_image
from tests.support.backbones import tiny_vit
from tests.support.images import load, write_class_folders, write_dicom, write_image

NOISE = np.random.default_rng(0).integers(0, 256, (60, 40, 48, 3), dtype=np.uint8)
IMAGES = ImageArrays(NOISE)


@pytest.fixture
def model(vit_folder):
    return locate(str(vit_folder))


def computed(model, images, cache):
    """The features, and how many images they cost."""
    totals = [0]
    features = image_features(model, images, cache, progress=lambda _, total: totals.append(total))
    return features, totals[-1]


def test_cached_and_fresh_features_agree_in_any_order(model, tmp_path):
    fresh = image_features(model, IMAGES, tmp_path, precision="float32")
    assert np.allclose(np.linalg.norm(fresh, axis=1), 1, atol=1e-5)
    rows = np.array([7, 3, 7, 59])
    some = ImageArrays(NOISE, rows)
    assert np.array_equal(image_features(model, some, tmp_path, precision="float32"), fresh[rows])
    alone = image_features(model, some, tmp_path / "other", precision="float32")
    assert np.allclose(alone, fresh[rows], atol=1e-5)


def test_only_new_contents_cost_anything(model, tmp_path):
    paths = sorted(write_class_folders(tmp_path / "pets").rglob("*.png"))
    assert missing_count(None, ImageFiles(paths), tmp_path) == 20
    first, cost = computed(model, ImageFiles(paths), tmp_path)
    assert cost == 20
    paths[0] = paths[0].rename(tmp_path / "moved.png")
    assert missing_count(model, ImageFiles(paths), tmp_path) == 0
    Image.fromarray(NOISE[0]).save(paths[1])
    write_image(tmp_path / "new.png")
    later, cost = computed(model, ImageFiles([*paths, tmp_path / "new.png"]), tmp_path)
    assert cost == 2
    assert np.flatnonzero((later[:20] != first).any(axis=1)).tolist() == [1]


def test_other_weights_or_preprocessing_share_nothing(vit_copy, tmp_path):
    def cost():
        return computed(locate(str(vit_copy)), ImageArrays(NOISE[:4]), tmp_path)[1]

    assert (cost(), cost()) == (4, 0)
    tiny_vit(vit_copy, seed=1)
    assert cost() == 4
    settings = vit_copy / "preprocessor_config.json"
    settings.write_text(settings.read_text().replace("0.5", "0.4"))
    assert cost() == 4


def test_features_come_from_the_original_not_the_small_copy(model, workspace, tmp_path):
    expected = image_features(model, ImageArrays(NOISE[:20]), tmp_path, precision="float32")
    np.savez(tmp_path / "set.npz", x=NOISE[:20], y=np.arange(20) // 10)
    for number, image in enumerate(NOISE[:20]):
        (tmp_path / "set" / str(number // 10)).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(tmp_path / "set" / str(number // 10) / f"{number}.png")
    rows = np.array([15, 2])
    for source, size in (("set.npz", None), ("set.npz", 8), ("set", 8)):
        images = originals_of(load(tmp_path / source, image_size=size), workspace.cache, rows)
        features = image_features(model, images, workspace.cache, precision="float32")
        assert np.allclose(features, expected[rows], atol=1e-5)


def test_grey_dicom_and_turned_photos_are_read_as_they_look(model, tmp_path):
    photo = Image.fromarray(data.chelsea())
    photo.save(tmp_path / "photo.png")
    exif = Image.Exif()
    exif[0x0112] = 6
    photo.rotate(90, expand=True).save(tmp_path / "turned.jpg", exif=exif, quality=95)
    photo.convert("L").convert("RGB").save(tmp_path / "grey.png")
    write_dicom(
        tmp_path / "scan", np.asarray(photo.convert("L")), bits=8, WindowCenter=128, WindowWidth=256
    )
    names = ["photo.png", "turned.jpg", "grey.png", "scan"]
    features = image_features(model, ImageFiles([tmp_path / name for name in names]), tmp_path)
    likeness = features @ features.T
    assert min(likeness[0, 1], likeness[2, 3]) > 0.995 > likeness[0, 2]


def test_a_stop_keeps_what_is_done(model, tmp_path):
    def stop(done, total):
        if done >= 20:
            raise TimeoutError

    threads = torch.get_num_threads()
    with pytest.raises(TimeoutError):
        image_features(model, IMAGES, tmp_path, progress=stop, device="cpu")
    assert torch.get_num_threads() == threads
    assert missing_count(model, IMAGES, tmp_path) == 40
    assert computed(model, IMAGES, tmp_path)[1] == 40


def test_two_callers_at_once_get_the_same_features(model, tmp_path):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(lambda _: image_features(model, IMAGES, tmp_path), range(2))
    assert np.array_equal(first, second)


def test_a_writer_killed_halfway_leaves_the_cache_whole_and_reading_needs_no_torch(model, tmp_path):
    np.save(tmp_path / "images.npy", NOISE)
    expected = image_features(model, IMAGES, tmp_path)
    (file,) = tmp_path.glob("features/*/*.sqlite")
    script = f"""
import os, sys, numpy as np
from pathlib import Path
from hierviz.networks.backbones.features import image_features
from hierviz.networks.backbones.locating import locate
from hierviz.data.images.sets import ImageArrays
from hierviz.networks.backbones.store import Store
os.chdir({str(tmp_path)!r})
images = ImageArrays(np.load("images.npy"))
np.save("features.npy", image_features(locate({model.name!r}), images, Path()))
def entries():
    yield from ((str(number).encode(), bytes(10_000)) for number in range(1000))
    os._exit(8 if "torch" in sys.modules else 9)
Store(Path({str(file)!r})).add(entries())
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 9
    assert np.array_equal(np.load(tmp_path / "features.npy"), expected)
    features, cost = computed(model, IMAGES, tmp_path)
    assert cost == 0
    assert np.array_equal(features, expected)


def test_a_full_disk_is_explained_and_loses_nothing(model, tmp_path, monkeypatch):
    image_features(model, ImageArrays(NOISE[:4]), tmp_path)
    connect = sqlite3.connect

    def cramped(*arguments, **options):
        connection = connect(*arguments, **options)
        connection.execute("PRAGMA max_page_count = 1")
        return connection

    with monkeypatch.context() as patch:
        patch.setattr(sqlite3, "connect", cramped)
        with pytest.raises(InputError, match=r"disk is full.*Free some space"):
            image_features(model, IMAGES, tmp_path)
    assert 0 < computed(model, IMAGES, tmp_path)[1] <= 56


def test_a_damaged_cache_is_rebuilt(model, tmp_path):
    expected = image_features(model, IMAGES, tmp_path)
    for file in tmp_path.glob("features/*/*.sqlite"):
        file.write_bytes(b"rubbish" * 1000)
    features, cost = computed(model, IMAGES, tmp_path)
    assert cost == 60
    assert np.allclose(features, expected, atol=1e-5)


@pytest.mark.parametrize("place", ["vector", "schema", "header"])
def test_a_flipped_bit_is_noticed_and_computed_again(model, tmp_path, place):
    expected = image_features(model, IMAGES, tmp_path)
    (file,) = tmp_path.glob("features/*/*.sqlite")
    content = bytearray(file.read_bytes())
    vector, schema = content.index(expected[7].tobytes()) + 3, content.index(b"value")
    content[{"vector": vector, "schema": schema, "header": 47}[place]] ^= 0x40
    file.write_bytes(content)
    features, cost = computed(model, IMAGES, tmp_path)
    assert cost == (1 if place == "vector" else 60)
    np.testing.assert_allclose(features, expected, atol=1e-5)


def test_a_changed_digit_in_the_kept_preprocessing_is_noticed(model, tmp_path):
    expected = describe(model, tmp_path)
    (file,) = tmp_path.glob("features/*/model.json")
    file.write_text(file.read_text().replace("0.5", "0.4", 1))
    assert describe(model, tmp_path) == expected


def test_a_file_replaced_during_extraction_is_not_kept_under_its_old_contents(model, tmp_path):
    paths = sorted(write_class_folders(tmp_path / "pets").rglob("*.png"))
    images, old = ImageFiles(paths), paths[5].read_bytes()
    expected = image_features(model, images, tmp_path / "other")
    describe(model, tmp_path)
    missing_count(model, images, tmp_path)  # The files are hashed.

    def replace_one(done, total):
        if paths[5].read_bytes() == old:
            paths[5].write_bytes(paths[6].read_bytes())

    with pytest.raises(InputError, match=rf"{paths[5].name} changed while features"):
        image_features(model, images, tmp_path, progress=replace_one)
    np.testing.assert_allclose(image_features(model, images, tmp_path)[5], expected[6], atol=1e-5)
    paths[5].write_bytes(old)
    np.testing.assert_allclose(image_features(model, images, tmp_path), expected, atol=1e-5)


def test_weights_replaced_after_they_were_found_are_refused(vit_copy, tmp_path):
    model = locate(str(vit_copy))
    tiny_vit(vit_copy, seed=1)
    with pytest.raises(InputError, match="have just changed"):
        image_features(model, IMAGES, tmp_path)


def test_a_flipped_bit_in_downloaded_weights_is_refused(vit_copy, tmp_path, monkeypatch):
    link = vit_copy / "model.safetensors"
    content = bytearray(link.read_bytes())
    link.symlink_to(blob := link.rename(tmp_path / hashlib.sha256(content).hexdigest()))
    monkeypatch.setattr("hierviz.networks.backbones.hub.cached_snapshot", lambda *_: vit_copy)
    image_features(locate("some/model"), ImageArrays(NOISE[:1]), tmp_path)
    content[-500] ^= 1
    blob.write_bytes(content)
    with pytest.raises(InputError, match=f"damaged. Delete .*{blob.name}"):
        image_features(locate("some/model"), IMAGES, tmp_path)


def test_a_lost_or_damaged_image_is_named(model, tmp_path):
    with pytest.raises(InputError, match=r"lost\.png cannot be read"):
        image_features(model, ImageFiles([tmp_path / "lost.png"]), tmp_path)
    (tmp_path / "bad.png").write_bytes(b"text")
    with pytest.raises(InputError, match=r"bad\.png is empty, damaged"):
        image_features(model, ImageFiles([tmp_path / "bad.png"]), tmp_path)


@pytest.mark.parametrize(
    "device",
    [
        "cpu",
        pytest.param(
            "cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")
        ),
    ],
)
def test_bfloat16_is_close_to_float32_and_kept_apart(model, tmp_path, device):
    exact = image_features(model, IMAGES, tmp_path, device="cpu", precision="float32")
    halved = image_features(model, IMAGES, tmp_path, device=device, precision="bfloat16")
    assert not np.array_equal(exact, halved)
    assert (exact * halved).sum(axis=1).min() > 0.995


def test_the_estimate_follows_the_measured_pace(model, tmp_path):
    assert estimate_seconds("dinov2-small", 0, tmp_path, 2) == 0
    guesses = [
        estimate_seconds(name, 1000, tmp_path, 2)
        for name in (model.name, "resnet18", "dinov2-small")
    ]
    assert guesses == sorted(guesses)
    record_pace("facebook/dinov2-small", tmp_path, images=100, seconds=5, threads=2)
    assert seconds_per_image("dinov2-small", tmp_path, threads=1) == pytest.approx(0.1)
    image_features(model, IMAGES, tmp_path)
    assert estimate_seconds(model.name, 1000, tmp_path, 2) != guesses[0]
