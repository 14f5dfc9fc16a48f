import json

import numpy as np
import pandas as pd
import pytest
import timm
import torch
from PIL import Image
from timm.models import save_for_hf

import hierviz
from hierviz.errors import InputError
from hierviz.networks.backbones.locating import locate
from hierviz.review.opening import open_review
from hierviz.review.topics.summary import training_effort
from hierviz.runs.data import run_dataset
from hierviz.runs.explaining.sets import SetScoring
from hierviz.runs.explaining.sources import RunMaps
from hierviz.runs.outside.matching import (
    OutputNames,
    match_outputs,
    read_corrections,
    read_output_names,
)
from hierviz.saliency.choices import MAP_METHODS, MapChoice
from hierviz.saliency.regions.cases import place_regions
from hierviz.saliency.regions.files import read_regions
from hierviz.workspace.models.runs import list_runs, open_run
from tests.support.backbones import tiny_resnet, tiny_timm, tiny_vit, with_config
from tests.support.driving import open_app

ANIMALS = ["owl", "cat", "Red_Fox", "bee", "dog"]
CHEXPERT = [
    "No Finding", "Enlarged Cardiomediastinum", "Cardiomegaly", "Lung Opacity", "Lung Lesion",
    "Edema", "Consolidation", "Pneumonia", "Atelectasis", "Pneumothorax", "Pleural Effusion",
    "Pleural Other", "Fracture", "Support Devices",
]  # fmt: skip


def picture(random, size):
    return Image.fromarray(random.integers(0, 256, (6, 7, 3), np.uint8)).resize(size)


@pytest.fixture(scope="module")
def photos(tmp_path_factory):
    """JPEGs large enough that a backbone would decode them smaller."""
    folder, random = tmp_path_factory.mktemp("photos"), np.random.default_rng(0)
    for name in ANIMALS:
        (folder / name.lower()).mkdir()
        for number in range(8):
            picture(random, (331, 300 + 9 * number)).save(folder / name.lower() / f"{number}.jpg")
    return folder


@pytest.fixture
def collect(hierviz_command, workspace, tmp_path):
    def run(model, data, *flags, classes=None):
        hierviz.Hierarchy.flat(classes or ANIMALS).write(tmp_path / "tree.csv")
        tree = ["--tree", tmp_path / "tree.csv"]
        ended = hierviz_command("collect", model, "--data", data, *tree, *flags, "--json")
        assert ended.status == 0, ended.stderr
        return open_run(workspace, json.loads(ended.stdout)["run"])

    return run


@torch.no_grad()
def library_logits(folder, paths):
    images = [Image.open(path).convert("RGB") for path in paths]
    if (folder / "preprocessor_config.json").exists():
        from transformers import AutoImageProcessor, AutoModelForImageClassification

        inputs = AutoImageProcessor.from_pretrained(folder, backend="pil")(
            images, return_tensors="pt"
        )
        return AutoModelForImageClassification.from_pretrained(folder)(**inputs).logits
    network = timm.create_model(f"local-dir:{folder}", pretrained=True).eval()
    steps = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    return network(torch.stack([steps(image) for image in images]))


def named(folder):
    return with_config(folder, label_names=ANIMALS, id2label=dict(enumerate(ANIMALS)))


@pytest.mark.parametrize("make", [tiny_timm, tiny_vit, tiny_resnet])
def test_probabilities_are_the_librarys_own(make, photos, collect, tmp_path):
    model = named(make(tmp_path / "model"))
    run = collect(model, photos)
    cases, ids = run.predictions(), hierviz.split(run.id)
    assert (ids["train"], len(cases) + len(ids["validation"])) == ([], 40)
    order = [[name.lower() for name in ANIMALS].index(name) for name in cases.class_names]
    expected = library_logits(model, cases.paths).softmax(1)[:, order]
    assert expected.std(0).max() > 1e-3
    np.testing.assert_allclose(cases.probabilities, expected, atol=1e-5)
    answers = hierviz.load(run.id).predict(cases.paths)
    np.testing.assert_allclose(answers.filter(regex="^p:"), expected, atol=1e-5)


def test_a_corrected_match_is_a_model_like_any_run(photos, collect, tmp_path, hierviz_command):
    model = tiny_vit(tmp_path / "model")
    matches = ["--match", "cat=0-1", "--match", "Dog=4", "--match", "owl=2", "--cases", "test"]
    run = collect(model, photos, *matches, "--matched-only")
    cases = run.predictions()
    own = library_logits(model, cases.paths)[:, [0, 1, 4, 2]].softmax(1).numpy()
    none = np.zeros(len(own))
    expected = np.column_stack([none, own[:, 0] + own[:, 1], own[:, 2], own[:, 3], none])
    np.testing.assert_allclose(cases.probabilities, expected, atol=1e-5)
    assert len(cases) < len(run.split_ids("train"))
    assert "no output for 'bee', 'red_fox'" in " ".join(run.warnings).replace(" and ", ", ")

    assert training_effort(open_review(run, run.tree, run.tree_name)) == []

    source = RunMaps(run, lambda: run_dataset(run.workspace, run))
    rows = source.dataset.split.test[:1]
    for method in MAP_METHODS:
        [(cat, random)], [(dog, _)] = (
            source.maps(rows, MapChoice(method, "group", group=name, classes=(name,)))
            for name in ("cat", "dog")
        )
        assert np.isfinite(cat).all()
        assert not np.array_equal(cat, dog)
        assert not np.array_equal(cat, random)
    for page in ("errors", "saliency", "train", "compare", "predict"):
        assert not open_app(page, run=run.id).error
    assert hierviz_command("export", run.id, "--out", tmp_path / "run.zip").status == 0
    answers = hierviz.load(tmp_path / "run.zip").predict(cases.paths)
    np.testing.assert_allclose(answers.filter(regex="^p:"), expected, atol=1e-5)


def test_answers_outside_the_matched_classes_are_its_own_and_wrong(
    photos, collect, tmp_path, hierviz_command
):
    model = tiny_vit(tmp_path / "model")
    paths = sorted(photos.glob("*/*.jpg"))
    counts = np.bincount(library_logits(model, paths).argmax(1), minlength=5)
    first, _, third = np.argsort(-counts)[:3]
    matches = ["--match", f"cat={first}", "--match", f"dog={third}"]
    run = collect(model, photos, *matches)
    cases = run.predictions()
    own = library_logits(model, cases.paths).softmax(1).numpy()
    named = {first: "cat", third: "dog"}
    expected = [named.get(output, "(another class)") for output in own.argmax(1)]
    assert {"cat", "(another class)"} <= set(expected)
    assert [cases.class_names[at] for at in cases.predicted] == expected
    np.testing.assert_allclose(cases.probabilities.max(1), own.max(1), atol=1e-5)
    right = np.mean([cases.class_names[at] for at in cases.true] == np.array(expected))
    scored = hierviz_command("score", run.id, "--json").json
    assert (scored["accuracy"], scored["severity"]) == pytest.approx((right, 1 - right))
    assert "back_off" not in scored
    paths = [("pet" if name in named.values() else "wild", name) for name in ANIMALS]
    hierviz.Hierarchy.from_paths(paths).write(tmp_path / "two.txt")
    printed = hierviz_command("score", run.id, "--tree", tmp_path / "two.txt").stdout
    assert "or named a class outside the data" in printed

    answers = hierviz.load(run.id).predict(cases.paths)
    assert answers["answer"].tolist() == expected
    np.testing.assert_allclose(answers["probability"], own.max(1), atol=1e-5)
    source = RunMaps(run, lambda: run_dataset(run.workspace, run))
    outside = source.dataset.split.test[[expected.index("(another class)")]]
    assert np.ptp(next(source.maps(outside, MapChoice()))[0]) > 0
    for page in ("errors", "saliency", "train", "compare", "predict"):
        assert not open_app(page, run=run.id).error


def test_a_densenet_121_with_14_outputs_is_scored_against_chexlocalize_files(collect, tmp_path):
    random, folder = np.random.default_rng(0), tmp_path / "CheXpert"
    paths = [f"test/patient{number:05}/study1/view1_frontal.jpg" for number in range(20)]
    marks, annotations = (random.random((20, 14)) < 0.3).astype(int), {}
    marks[:, 0] = 0
    for path, present in zip(paths, marks, strict=True):
        (folder / path).parent.mkdir(parents=True)
        picture(random, (90, 80)).convert("L").save(folder / path)
        contours = (
            {"Cardiomegaly": [[[20, 30], [60, 30], [60, 70], [20, 70]]]} if present[2] else {}
        )
        annotations["_".join(path[:-4].split("/")[1:])] = {"img_size": [80, 90], **contours}
    pd.DataFrame(marks, paths, CHEXPERT).to_csv(folder / "test_labels.csv", index_label="Path")
    (tmp_path / "gt_annotations_test.json").write_text(json.dumps(annotations))
    with torch.random.fork_rng():
        torch.manual_seed(0)
        network = timm.create_model(
            "densenet121",
            num_classes=14,
            pretrained_cfg_overlay={
                "input_size": (3, 64, 64),
                "crop_pct": 1.0,
                "crop_mode": "squash",
            },
        )
    outputs = [*CHEXPERT[:0:-1], "Hernia"]
    save_for_hf(network, tmp_path / "dense", {"label_names": outputs}, safe_serialization=True)

    run = collect(tmp_path / "dense", folder, "--multi-label", classes=CHEXPERT)
    found = run.findings()
    expected = library_logits(tmp_path / "dense", found.paths).sigmoid()
    order = [outputs.index(name) for name in found.findings]
    assert len(order) == 13
    np.testing.assert_allclose(found.scores, expected[:, order], atol=1e-5)
    source = RunMaps(run, lambda: run_dataset(run.workspace, run))
    regions = place_regions(read_regions(tmp_path / "gt_annotations_test.json"), source.dataset)
    scores = SetScoring(source, regions, MapChoice()).score()
    assert (
        len(scores.cases) >= (found.truth[:, found.findings.index("Cardiomegaly")] == 1).sum() > 0
    )


def test_a_multi_label_model_gets_the_findings_that_it_knows(photos, collect, tmp_path):
    paths = sorted(photos.glob("*/*.jpg"))
    lists = [f"{path.parent.name}|{ANIMALS[at % 2]}|yak" for at, path in enumerate(paths)]
    pd.DataFrame({"path": paths, "labels": lists}).to_csv(tmp_path / "tags.csv", index=False)
    model = with_config(
        named(tiny_vit(tmp_path / "vit")), problem_type="multi_label_classification"
    )
    run = collect(model, tmp_path / "tags.csv", classes=["No Finding", *ANIMALS])
    found = run.findings()
    order = [[name.lower() for name in ANIMALS].index(name) for name in found.findings]
    expected = library_logits(model, found.paths).sigmoid()[:, order]
    np.testing.assert_allclose(found.scores, expected, atol=1e-5)
    assert any("'yak', which is left out" in warning for warning in run.warnings)
    answers = hierviz.load(run.id).predict(found.paths)
    np.testing.assert_allclose(answers.filter(regex="^score:"), expected, atol=1e-5)


def pickled(folder):
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")


@pytest.mark.parametrize(
    ("spoil", "flags", "message"),
    [
        (pickled, [], "only pickled weights"),
        ({"auto_map": {"AutoModel": "own.Model"}}, [], "code of its own"),
        ({}, [], "match no class. They have no names"),
        ({"id2label": dict(enumerate("vwxyz"))}, [], "match no class. They are 'v'"),
        ({"id2label": {"1": "cat", "2": "dog"}}, [], "one name for each output"),
        ({"architectures": ["ViTModel"]}, [], "has no classifier"),
        ({}, ["--match", "cat=0"], "only the class 'cat'"),
        ({}, ["--match", "cat=5"], "numbers from 0 to 4"),
        ({}, ["--match", "cot=1"], "nearest: 'cat'"),
        ({}, ["--match", "cat=1", "--match", "dog=0-2"], "both 'cat' and 'dog'"),
        ({}, ["--match", "cat"], "CLASS=OUTPUT"),
    ],
)
def test_what_cannot_be_collected_says_why(
    spoil, flags, message, photos, tmp_path, hierviz_command, workspace
):
    model = tiny_vit(tmp_path / "model")
    spoil(model) if callable(spoil) else with_config(model, **spoil)
    ended = hierviz_command("collect", model, "--data", photos, *flags)
    assert (ended.status, message in ended.stderr) == (2, True), ended.stderr
    assert list_runs(workspace) == []


def test_imagenet_outputs_match_by_code_or_by_any_name_that_is_not_shared(tmp_path):
    outputs = read_output_names(locate(str(with_config(tiny_timm(tmp_path), num_classes=1000))))
    classes = ["n01440764", "n02085620-Chihuahua", "tabby_cat", "007.Golden_Retriever", "crane"]
    match = match_outputs(outputs, classes, False)
    assert list(match.of_class.values()) == [(0,), (151,), (281,), (207,), ()]
    with pytest.raises(InputError, match="134"):
        read_corrections(["crane=crane"], match)
    assert match.corrected("crane", [134, 0]).of_class["n01440764"] == ()
    chest = match_outputs(
        OutputNames(("Effusion", "normal")), ["No Finding", "Pleural Effusion"], True
    )
    assert chest.of_class == {"No Finding": (1,), "Pleural Effusion": (0,)}
