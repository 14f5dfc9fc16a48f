"""Decoded images are kept only for as long as they are those of their files."""

import os

import numpy as np
import pytest
from PIL import Image

from hierviz.data.catalog.clutter import clutter_file
from hierviz.data.images import cache
from hierviz.errors import InputError
from hierviz.files.archives import stored_arrays
from tests.support.images import load, write_class_folders


@pytest.mark.parametrize("ending", ["pixels", "json"])
def test_a_flipped_bit_is_noticed_and_the_images_decoded_again(workspace, tmp_path, ending):
    first = load(write_class_folders(tmp_path / "pets"))
    pixels, fingerprint = np.array(first.inputs), first.fingerprint
    del first
    load(tmp_path / "pets")
    (file,) = workspace.cache.glob(f"images/*/*.{ending}")
    content = bytearray(file.read_bytes())
    content[content.index(b'"digests"') + 20 if ending == "json" else 500] ^= 1
    file.write_bytes(content)
    again = load(tmp_path / "pets")
    assert np.array_equal(again.inputs, pixels)
    assert again.fingerprint == fingerprint


def test_a_replacement_of_the_same_size_and_time_is_decoded(tmp_path):
    file = write_class_folders(tmp_path / "pets") / "cat" / "0.bmp"
    Image.new("RGB", (12, 12), "black").save(file)
    load(tmp_path / "pets")
    Image.new("RGB", (12, 12), "white").save(tmp_path / "new.bmp")
    os.utime(tmp_path / "new.bmp", ns=(0, file.stat().st_mtime_ns))
    (tmp_path / "new.bmp").replace(file)
    dataset = load(tmp_path / "pets")
    assert dataset.inputs[dataset.ids.tolist().index("cat/0.bmp")].min() == 255


def test_nothing_is_kept_of_images_that_change_as_they_are_read(workspace, tmp_path, monkeypatch):
    file, decode = write_class_folders(tmp_path / "pets") / "cat" / "0.png", cache.decode_image

    def replacing(path, **options):
        decoded = decode(path, **options)
        if path == file:
            Image.new("RGB", (12, 12), "white").save(file)
        return decoded

    with monkeypatch.context() as patch:
        patch.setattr(cache, "decode_image", replacing)
        with pytest.raises(InputError, match="changed while they were being read"):
            load(tmp_path / "pets")
    assert not list(workspace.cache.rglob("*.pixels"))
    assert load(tmp_path / "pets").inputs[0].min() == 255


def test_the_generated_sample_is_made_again_if_damaged(tmp_path):
    content = bytearray(clutter_file(tmp_path).read_bytes())
    expected = stored_arrays(file := clutter_file(tmp_path))["x_train"]
    content[100_000] ^= 1
    file.write_bytes(content)
    assert np.array_equal(stored_arrays(clutter_file(tmp_path))["x_train"], expected)
