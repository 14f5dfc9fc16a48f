"""Features, fine-tuning and saliency on a GPU, each beside the plain loop that does the same.

The networks have the shapes of DINOv2-small and SigLIP, with random weights, so that nothing is
downloaded. Every time includes reading the JPEG files and loading the model.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import transformers
from captum.attr import IntegratedGradients
from feature_speed import ours, plain, write_photos
from harness import argument_parser, report
from PIL import Image

from hierviz.data.spec import DataSpec
from hierviz.networks.backbones.locating import ModelFiles, locate
from hierviz.networks.devices import choose_device
from hierviz.runs.data import run_dataset
from hierviz.runs.explaining.sources import RunMaps
from hierviz.runs.train.execute import execute_run
from hierviz.runs.train.prepare import create_run
from hierviz.saliency.choices import INTEGRATION_STEPS, MapChoice
from hierviz.training.options import TrainingOptions
from hierviz.training.recipes import load_recipe
from hierviz.workspace.home import Workspace
from hierviz.workspace.models.runs import Run, RunSettings

SIDE, CLASSES, TUNED_BLOCKS, EPOCHS, BATCH = 224, 4, 2, 8, 16
SHAPES = {
    "Dinov2": {"hidden_size": 384, "num_attention_heads": 6, "patch_size": 14, "image_size": 518},
    "SiglipVision": {},
}


def random_backbone(folder: Path, family: str) -> ModelFiles:
    config = getattr(transformers, f"{family}Config")(**SHAPES[family])
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    transformers.ViTImageProcessor(size={"height": SIDE, "width": SIDE}).save_pretrained(folder)
    return locate(str(folder))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def feature_rates(model: ModelFiles, photos: list[Path], scratch: Path) -> dict[str, float]:
    ours(model, photos[:2], scratch / "warm")
    features, taken = ours(model, photos, scratch / "cache")
    loops = [plain(model, photos, batch) for batch in (32, 128)]
    return {
        "features_per_second": len(photos) / taken,
        "plain_features_per_second": len(photos) / min(taken for _, taken in loops),
        "largest_cosine_distance": float(1 - (features * loops[0][0]).sum(1).min()),
    }


def tuned_run(workspace: Workspace, model: ModelFiles, folder: Path) -> Run:
    options = TrainingOptions("e2e", backbone=model.name, fine_tune=TUNED_BLOCKS, budget=EPOCHS)
    settings = RunSettings(
        data=DataSpec(source=str(folder)), recipe=load_recipe("fine-tune"), options=options
    )
    run = execute_run(workspace, create_run(workspace, settings))
    run.require_done()
    return run


def plain_classifier(model: ModelFiles) -> tuple[torch.nn.Module, Callable[..., torch.Tensor]]:
    processor = transformers.AutoImageProcessor.from_pretrained(model.folder)
    network = transformers.AutoModelForImageClassification.from_pretrained(
        model.folder, num_labels=CLASSES
    )

    def read(path: Path) -> torch.Tensor:
        return processor(Image.open(path).convert("RGB"), return_tensors="pt")["pixel_values"][0]

    return network.to(choose_device(None)), read


def plain_tuning(model: ModelFiles, photos: list[Path], workers: int) -> None:
    """The same blocks, epochs and batches, in bfloat16, behind a DataLoader."""
    network, read = plain_classifier(model)
    network.base_model.requires_grad_(False).encoder.layer[-TUNED_BLOCKS:].requires_grad_()
    optimiser = torch.optim.AdamW([part for part in network.parameters() if part.requires_grad])

    def collate(paths: list[Path]) -> tuple[torch.Tensor, torch.Tensor]:
        labels = [int(path.parent.name) for path in paths]
        return torch.stack(list(map(read, paths))), torch.tensor(labels)

    loader = torch.utils.data.DataLoader(
        photos, BATCH, True, collate_fn=collate, num_workers=workers, persistent_workers=workers > 0
    )
    for _ in range(EPOCHS):
        for images, labels in loader:
            with torch.autocast(network.device.type, torch.bfloat16):
                loss = network(images.to(network.device), labels=labels.to(network.device)).loss
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    loss.item()


def plain_maps(model: ModelFiles, photos: list[Path]) -> None:
    """Captum, an image at a time. Twice each, as hierviz also makes a map from random weights."""
    network, read = plain_classifier(model)
    method = IntegratedGradients(lambda images: network(images).logits)
    for path in 2 * photos:
        image = read(path)[None].to(network.device)
        method.attribute(image, target=0, n_steps=INTEGRATION_STEPS).cpu()


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--images", type=int, default=3000)
    parser.add_argument("--maps", type=int, default=64)
    parser.add_argument("--workers", type=int, default=8, help="of the plain loop's DataLoader")
    arguments = parser.parse_args()

    results: dict[str, object] = {"device": choose_device(None)}
    with tempfile.TemporaryDirectory() as temporary:
        scratch, noise = Path(temporary), np.random.default_rng(0)
        models = {family: random_backbone(scratch / family, family) for family in SHAPES}
        photos = write_photos(scratch, arguments.images)
        for family, model in models.items():
            rates = feature_rates(model, photos, scratch)
            results |= {f"{family}_{name}": rate for name, rate in rates.items()}

        # Crops of one picture would be held together as copies, so these photos are all different.
        for number in range(arguments.images):
            (folder := scratch / "photos" / str(number % CLASSES)).mkdir(
                parents=True, exist_ok=True
            )
            blots = Image.fromarray(noise.integers(0, 256, (30, 40, 3), np.uint8))
            blots.resize((500, 375)).save(folder / f"{number}.jpg", quality=90)
        workspace, model = Workspace.open(scratch / "home"), models["Dinov2"]
        run = tuned_run(workspace, model, scratch / "photos")
        dataset = run_dataset(workspace, run)
        paths = np.array([Path(path) for path in dataset.paths])
        train, rows = paths[dataset.split.train].tolist(), dataset.split.test[: arguments.maps]
        results["tuning_seconds"] = seconds(lambda: tuned_run(workspace, model, scratch / "photos"))
        results["plain_tuning_seconds"] = seconds(
            lambda: plain_tuning(model, train, arguments.workers)
        )

        def maps(method: str) -> float:
            source = RunMaps(run, lambda: dataset)
            return len(rows) / seconds(lambda: list(source.maps(rows, MapChoice(method), None)))

        maps("gradients")
        for method in ("grad-cam", "integrated-gradients"):
            results[f"{method}_per_second"] = maps(method)
        taken = seconds(lambda: plain_maps(model, paths[rows].tolist()))
        results["plain_integrated-gradients_per_second"] = len(rows) / taken
    report(results, arguments.json)


if __name__ == "__main__":
    main()
