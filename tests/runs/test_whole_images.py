"""What a backbone is shown: scans and images with regions whole, and a stored run as ever."""

import json

import numpy as np
import pytest
from PIL import Image

import hierviz
from hierviz.data.dataset import SPLIT_NAMES
from hierviz.data.load import read_dataset
from hierviz.data.spec import DataSpec
from hierviz.hierarchy.tree import Hierarchy
from hierviz.runs.data import run_dataset
from hierviz.runs.explaining.sources import RunMaps
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.saliency.choices import MapChoice
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import load_recipe
from hierviz.workspace.data.regions import save_region_paths
from hierviz.workspace.migrations.readings import rules_of
from hierviz.workspace.models.run_records import RECORD_FILE, write_stored
from hierviz.workspace.models.runs import RunSettings, open_run
from tests.support.backbones import tiny_timm, with_config
from tests.support.images import write_dicom
from tests.support.runs import write_recipe

pytestmark = pytest.mark.filterwarnings("ignore:This model had too few")
CLASSES = ["clear", "effusion"]


@pytest.fixture(scope="module")
def backbone(tmp_path_factory):
    names = [*CLASSES, "a", "b", "c"]
    return str(with_config(tiny_timm(tmp_path_factory.mktemp("resnet")), label_names=names))


def write_edges(folder, tint=(0, 0, 0)):
    """RGB files of 390 x 320, whose classes differ only at the sides that a crop would lose."""
    random = np.random.default_rng(0)
    for name in CLASSES:
        (folder / name).mkdir(parents=True)
        for number in range(20):
            grey = random.integers(0, 30, (8, 10)).repeat(40, 0).repeat(39, 1)
            if name == "effusion":
                grey[:, :25] = grey[:, -25:] = 200
            Image.fromarray(np.uint8(grey[..., None] + tint)).save(folder / name / f"{number}.png")
    return folder


def sees_the_edges(run):
    """Whether the finished model tells apart two images that differ only there."""
    pair = np.full((2, 320, 390, 3), 20, np.uint8)
    pair[1, :, :25] = 200
    answers = hierviz.load(run.id).predict(pair).filter(regex="^p:").to_numpy()
    return bool(np.abs(answers[0] - answers[1]).max() > 1e-6)


def assert_answers_as_stored(run):
    stored = run.predictions()
    again = hierviz.load(run.id).predict(stored.paths).filter(regex="^p:")
    np.testing.assert_allclose(again, stored.probabilities, atol=2e-4)


@pytest.fixture
def made(hierviz_command, workspace, tmp_path):
    def run(*words):
        Hierarchy.flat(CLASSES).write(tmp_path / "tree.csv")
        ended = hierviz_command(*words, "--tree", tmp_path / "tree.csv", "--json")
        assert ended.status == 0, ended.stderr
        return open_run(workspace, json.loads(ended.stdout)["run"])

    return run


@pytest.mark.parametrize("flags", [[], ["--fine-tune", 1, "--method", "e2e", "--budget", 2], None])
def test_a_radiograph_is_seen_to_its_edges(made, backbone, workspace, tmp_path, flags):
    data = ["--data", write_edges(tmp_path / "films")]
    if flags is None:
        run = made("collect", backbone, *data)
    else:
        run = made("train", *data, "--backbone", backbone, *flags)
    if flags == []:
        assert run.predictions().predicted.tolist() == run.predictions().true.tolist()
    assert run.record.whole_images
    assert sees_the_edges(run)
    assert_answers_as_stored(run)
    source = RunMaps(run, lambda: run_dataset(workspace, run))
    choice = MapChoice("integrated-gradients")
    [(heatmap, _)] = source.maps(source.dataset.split.test[-1:], choice)
    assert np.ptp(heatmap[:, 0]) > 0
    assert "centre" not in source.description(choice)


def test_photographs_are_cropped_until_they_have_regions(made, backbone, workspace, tmp_path):
    photos = write_edges(tmp_path / "photos", tint=(40, 0, 20))
    train = ["train", "--data", photos, "--backbone", backbone]
    before, asked = made(*train), made(*train, "--whole-images")
    save_region_paths(workspace, str(photos), [tmp_path / "boxes.csv"])
    runs = [before, asked, made(*train), made(*train, "--no-whole-images")]
    assert [sees_the_edges(run) for run in runs] == [False, True, True, False]
    for run in runs:
        assert_answers_as_stored(run)
    source = RunMaps(before, lambda: run_dataset(workspace, before))
    list(source.maps(source.dataset.split.test[:1], MapChoice()))
    assert "sees only the centre" in source.description(MapChoice())


def test_photographs_with_masks_beside_them_are_seen_whole(made, backbone, tmp_path):
    photos = write_edges(tmp_path / "photos", tint=(40, 0, 20))
    for path in sorted(photos.glob("*/*.png")):
        Image.new("L", (390, 320)).save(path.with_stem(f"{path.stem}_mask"))
    assert sees_the_edges(made("train", "--data", photos, "--backbone", backbone))


def test_the_estimator_sees_grey_images_whole(backbone, tmp_path):
    paths = sorted(write_edges(tmp_path).glob("*/*.png"))
    images = np.stack([Image.open(path) for path in paths])
    labels = np.array([path.parent.name for path in paths])
    model = hierviz.CascadeClassifier(backbone=backbone).fit(images[::2], labels[::2])
    assert model.score(images[1::2], labels[1::2]) == 1


def write_dicoms(folder, photometric, shape):
    random = np.random.default_rng(0)
    for level, name in enumerate(CLASSES):
        for number in range(10):
            values = random.integers(0, 2000, (32, 39)).astype(np.uint16) + 300 * level
            window = {"WindowCenter": 2048, "WindowWidth": 4096, "PresentationLUTShape": shape}
            write_dicom(folder / name / str(number), values, photometric, **window)
    return folder


@pytest.mark.parametrize(
    ("release", "tags", "frozen"),
    [
        (1, ("MONOCHROME2", "INVERSE"), False),
        (2, ("MONOCHROME1", "IDENTITY"), False),
        (2, ("MONOCHROME1", "IDENTITY"), True),
    ],
)
def test_a_stored_run_keeps_its_crop_and_its_negatives(
    workspace, backbone, tmp_path, release, tags, frozen
):
    spec = DataSpec(source=str(write_dicoms(tmp_path / "films", *tags)), image_size=8)
    then = read_dataset(spec.model_copy(update={"rules": rules_of(release)}), cache=workspace.cache)
    now = read_dataset(spec, cache=workspace.cache)
    assert np.abs(255 - then.inputs.astype(int) - now.inputs).max() <= 1
    settings = RunSettings(
        data=spec,
        recipe=load_recipe("frozen-backbone" if frozen else write_recipe(tmp_path)),
        options=TrainingOptions("prior", backbone=backbone) if frozen else TrainingOptions("e2e"),
    )
    new = execute_run(workspace, create_run(workspace, settings, tree=Hierarchy.flat(CLASSES)))
    old = create_run(workspace, settings, tree=Hierarchy.flat(CLASSES), dataset=then)
    record = old.record.model_copy(update={"format": release, "whole_images": False})
    write_stored(record, old.folder / RECORD_FILE)
    if release == 1:
        np.savez(old.folder / "split.npz", **{part: old.split_ids(part) for part in SPLIT_NAMES})
    old = execute_run(workspace, old)

    assert np.array_equal(run_dataset(workspace, old).inputs, then.inputs)
    assert sees_the_edges(old) != frozen
    assert_answers_as_stored(new)
    with pytest.warns(UserWarning, match="wrongly.*Train it again"):
        assert_answers_as_stored(old)
    assert np.abs(old.predictions().features - new.predictions().features).max() > 0.01
