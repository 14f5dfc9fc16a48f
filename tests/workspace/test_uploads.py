import os
import shutil
from pathlib import Path

import numpy as np
import pytest

from hierviz.data.images.sets import ImageArrays
from hierviz.data.load import load_dataset
from hierviz.data.spec import DataSpec
from hierviz.errors import InputError
from hierviz.hierarchy.embeddings.sources import find_source
from hierviz.hierarchy.embeddings.vectors import embed_labels, is_stored
from hierviz.networks.backbones.features import image_features, missing_count
from hierviz.networks.backbones.locating import locate
from hierviz.networks.backbones.originals import originals_of
from hierviz.training.recipes import load_recipe
from hierviz.workspace.data.listed import forget_spec, save_spec
from hierviz.workspace.data.uploads import delete_with_uploads, keep_upload, remove_upload
from tests.support.backbones import tiny_vit
from tests.support.images import write_class_folders
from tests.support.runs import write_images, write_photos


def test_an_upload_and_its_caches_go_with_the_last_record_that_needs_them(workspace, tmp_path):
    write_class_folders(tmp_path / "pets", ("cat", "dog"))
    archive = Path(shutil.make_archive(tmp_path / "pets", "zip", tmp_path / "pets"))
    upload = keep_upload(workspace, archive.name, archive.read_bytes())
    for source in (upload, archive):
        load_dataset(DataSpec(source=str(source)), cache=workspace.cache)
    for name in "ab":
        save_spec(workspace, name, DataSpec(source=str(upload)))

    def cached():
        return sorted(path.parent.name for path in workspace.cache.glob("*/*") if path.is_dir())

    assert "stays" in remove_upload(workspace, upload)[0]
    assert "datasets (1)" in delete_with_uploads(workspace, lambda: forget_spec(workspace, "a"))[0]
    assert (upload.exists(), cached()) == (True, ["archives", "archives", "images", "images"])
    assert "removed" in delete_with_uploads(workspace, lambda: forget_spec(workspace, "b"))[0]
    assert (upload.exists(), cached()) == (False, ["archives", "images"])


@pytest.mark.parametrize("kind", ["zip", "npz"])
def test_an_uploads_features_go_with_it_and_other_datas_stay(workspace, tmp_path, kind):
    if kind == "zip":
        photos = write_photos(tmp_path / "photos", each=5)
        file = Path(shutil.make_archive(photos, "zip", photos))
    else:
        file = write_images(tmp_path)
    upload, cache = keep_upload(workspace, file.name, file.read_bytes()), workspace.cache
    ours = originals_of(load_dataset(DataSpec(source=str(upload)), cache=cache), cache)
    others = ImageArrays(np.random.default_rng(1).integers(0, 256, (3, 8, 8, 3), dtype=np.uint8))
    model = locate(str(tiny_vit(tmp_path / "vit")))
    traces = [row.tobytes() for row in image_features(model, ours, cache)]
    traces += [ours.digest(at) for at in range(len(ours))]
    image_features(model, others, cache)

    def found():
        kept = b"".join(path.read_bytes() for path in cache.rglob("*") if path.is_file())
        return sum(trace in kept for trace in traces)

    assert found() == len(traces)
    remove_upload(workspace, upload)
    assert (found(), missing_count(model, others, cache)) == (0, 0)


def test_vectors_read_from_an_upload_go_with_it(workspace, tmp_path):
    (own := tmp_path / "words.txt").write_text("cat 1 0\ndog 0 1\n")
    upload = keep_upload(workspace, own.name, own.read_bytes())
    for file in (own, upload):
        embed_labels(["cat", "dog"], str(file), cache=workspace.cache)
    remove_upload(workspace, upload)
    assert len(list(workspace.cache.glob("label-vectors/*"))) == 1
    assert is_stored(["cat", "dog"], str(own), cache=workspace.cache)


def test_an_abandoned_upload_goes_but_one_in_another_form_stays(workspace):
    old, new, removed = (keep_upload(workspace, "a.csv", text) for text in (b"1", b"2", b"3"))
    os.utime(old.parent, (0, 0))
    remove_upload(workspace, removed)
    assert [path.exists() for path in (old, new, removed)] == [False, True, False]


@pytest.mark.parametrize("read", [load_recipe, find_source])
@pytest.mark.parametrize("text", ["~Pictures/x", "/" + "x" * 5000], ids=["no user", "too long"])
def test_an_impossible_path_is_a_users_mistake(read, text):
    with pytest.raises(InputError, match="There is no"):
        read(text)
