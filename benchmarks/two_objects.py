"""Does the default map point at the object asked about, and follow it when two objects swap?

Each picture holds two CIFAR-10 test images of different kinds, side by side on grey. The figure is
the share of the map's mass in the half of the object asked about; a map that ignores the question
scores one half. A backbone is first given a head, on ten single training images of each kind.
"""

import itertools
import tempfile
from pathlib import Path

import numpy as np
import timm
import transformers
from harness import argument_parser, report
from PIL import Image

import hierviz
from hierviz.data.spec import DataSpec
from hierviz.networks.backbones.originals import ImageArrays
from hierviz.runs.backbone import load_model
from hierviz.runs.execute import execute_run
from hierviz.runs.prepare import create_run
from hierviz.saliency.choices import MapChoice
from hierviz.saliency.masks import is_empty, resize
from hierviz.saliency.methods.explainer import Explainer
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import load_recipe
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import RunSettings

IMAGENET_OUTPUTS = {
    "automobile": [436, 468, 511, 609, 627, 656, 751, 817],
    "bird": list(range(7, 25)),
    "dog": list(range(151, 269)),
    "frog": [30, 31, 32],
    "ship": [510, 554, 625, 628, 724, 814],
}
KINDS = list(IMAGENET_OUTPUTS)
SIDE, OBJECT = 224, 104


def side_by_side(left, right):
    canvas = Image.new("RGB", (SIDE, SIDE), (128, 128, 128))
    for pixels, start in ((left, SIDE // 2 - OBJECT), (right, SIDE // 2)):
        enlarged = Image.fromarray(pixels).resize((OBJECT, OBJECT), Image.Resampling.BICUBIC)
        canvas.paste(enlarged, (start, (SIDE - OBJECT) // 2))
    return canvas


def by_kind(data, part):
    images, labels, names = data[f"x_{part}"], data[f"y_{part}"], list(data["class_names"])
    return [images[labels == names.index(kind)] for kind in KINDS]


def timm_maps(name, images, kinds, data):
    model = timm.create_model(name, pretrained=True)
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(model))
    targets = [IMAGENET_OUTPUTS[KINDS[kind]] for kind in kinds]
    maps = hierviz.saliency_maps(model, images, targets, preprocess=prepare)
    return maps, maps.layer


def transformers_maps(name, images, kinds, data):
    model = transformers.AutoModelForImageClassification.from_pretrained(name)
    processor = transformers.AutoImageProcessor.from_pretrained(name)
    maps = hierviz.saliency_maps(
        model,
        images,
        [IMAGENET_OUTPUTS[KINDS[kind]] for kind in kinds],
        preprocess=lambda image: processor(image, return_tensors="pt").pixel_values[0],
    )
    return maps, maps.layer


def run_maps(name, images, kinds, data):
    with tempfile.TemporaryDirectory() as scratch:
        source, workspace = Path(scratch, "few.npz"), Workspace.open(Path(scratch, "home"))
        arrays = {"class_names": KINDS}
        for part, count in (("train", 10), ("test", 2)):
            arrays[f"x_{part}"] = np.concatenate([some[:count] for some in by_kind(data, part)])
            arrays[f"y_{part}"] = np.repeat(np.arange(len(KINDS)), count)
        np.savez(source, **arrays)
        settings = RunSettings(
            data=DataSpec(source=str(source)),
            recipe=load_recipe("frozen-backbone"),
            options=TrainingOptions("e2e", backbone=name, device="cpu"),
        )
        flat = hierviz.Hierarchy.flat(KINDS)
        run = execute_run(workspace, create_run(workspace, settings, tree=flat))
        run.require_done()
        explainer, pixels = Explainer(load_model(run), run.tree), np.array(images)
        members, rows = np.eye(len(KINDS), dtype=bool)[kinds], np.arange(len(images))
        maps = list(explainer.maps(ImageArrays(pixels), rows, members, MapChoice()))
        return maps, explainer.grid(MapChoice(), pixels.shape[1:]).layer


MODELS = {
    "resnet18.a1_in1k": timm_maps,
    "facebook/dinov2-small": run_maps,
    "google/vit-base-patch16-224": transformers_maps,
}


def main():
    parser = argument_parser(__doc__)
    parser.add_argument("cifar10", type=Path, help="an .npz with x_train, y_train and so on")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    arguments = parser.parse_args()
    data, images, kinds = np.load(arguments.cifar10), [], []
    tests = by_kind(data, "test")
    for number, pair in enumerate(itertools.combinations(range(len(KINDS)), 2)):
        for order in (pair, pair[::-1]):
            images += [side_by_side(*(tests[kind][number] for kind in order))] * 2
            kinds += order
    results = {}
    for name in arguments.models:
        maps, layer = MODELS[name](name, images, kinds, data)
        halves = [resize(one, (SIDE, SIDE)).reshape(SIDE, 2, -1).sum(axis=(0, 2)) for one in maps]
        # An empty map scores 0.
        shares = np.array([half[n % 2] / max(half.sum(), 1e-30) for n, half in enumerate(halves)])
        results[name] = {
            "layer": layer,
            "maps": len(maps),
            "mean_share": float(shares.mean()),
            "median_share": float(np.median(shares)),
            "empty": sum(map(is_empty, maps)),
            "mostly_on_it": int((shares > 0.5).sum()),
        }
    report(results, arguments.json)


if __name__ == "__main__":
    main()
