"""A backbone's features from photo files, beside the plain transformers loop; then their scaling.

The photos are 500 x 375 JPEG crops of scikit-image's samples. The small backbone shows the scaling,
with `--few` images and ten times as many. Peak memory is the process's so far, and needs Linux.
"""

import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from harness import argument_parser, report
from PIL import Image
from skimage import data
from transformers import AutoImageProcessor, AutoModel

from hierviz.data.images.sets import ImageFiles
from hierviz.networks.backbones.catalog import DEFAULT_BACKBONE
from hierviz.networks.backbones.features import image_features
from hierviz.networks.backbones.locating import ModelFiles, locate
from hierviz.networks.devices import choose_device, has_native_bfloat16


def write_photos(folder: Path, count: int) -> list[Path]:
    sources = [
        Image.fromarray(read()).resize((700, 525))
        for read in (data.chelsea, data.coffee, data.astronaut, data.rocket)
    ]
    paths = [folder / f"{number}.jpg" for number in range(count)]
    for number, path in enumerate(paths):
        top, left = divmod(number * 37 % 30_000, 200)
        sources[number % 4].crop((left, top, left + 500, top + 375)).save(path, quality=90)
    return paths


def ours(
    model: ModelFiles, paths: list[Path], cache: Path, precision: str | None = None
) -> tuple[np.ndarray, float]:
    """The features and their seconds, which include hashing the files and loading the model."""
    start = time.perf_counter()
    features = image_features(model, ImageFiles(paths), cache, precision=precision)
    return features, time.perf_counter() - start


def plain(model: ModelFiles, paths: list[Path], batch: int) -> tuple[np.ndarray, float]:
    """The loop of transformers' documentation, in float32, timed from loading as well."""
    start, device, outputs = time.perf_counter(), choose_device(None), []
    processor = AutoImageProcessor.from_pretrained(model.folder)
    network = AutoModel.from_pretrained(model.folder).to(device)
    for first in range(0, len(paths), batch):
        images = [Image.open(path).convert("RGB") for path in paths[first : first + batch]]
        with torch.inference_mode():
            output = network(**processor(images, return_tensors="pt").to(device))
        outputs.append(output.pooler_output.cpu())
    return torch.nn.functional.normalize(torch.cat(outputs)).numpy(), time.perf_counter() - start


def peak_gigabytes() -> float:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--backbone", default=DEFAULT_BACKBONE, help="DINOv2 or SigLIP")
    parser.add_argument("--images", type=int, default=192)
    parser.add_argument("--small-backbone", default="resnet18")
    parser.add_argument("--few", type=int, default=300)
    arguments = parser.parse_args()

    model, small = locate(arguments.backbone), locate(arguments.small_backbone)
    results: dict[str, object] = {"bfloat16": has_native_bfloat16(choose_device(None))}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        photos = write_photos(folder, max(arguments.images, 10 * arguments.few))
        for warmed in (small, model):  # The libraries import much on first use.
            ours(warmed, photos[:2], folder / "warm")
        for name, count in (("few", arguments.few), ("many", 10 * arguments.few)):
            results[f"{name}_seconds"] = ours(small, photos[:count], folder / name)[1]
            results[f"{name}_peak_gigabytes"] = peak_gigabytes()
        results["many_cached_seconds"] = ours(small, photos[:count], folder / name)[1]

        photos = photos[: arguments.images]
        quickest = "bfloat16" if results["bfloat16"] else None
        fresh, seconds = ours(model, photos, folder / "cache", quickest)
        cached = ours(model, photos, folder / "cache", quickest)[0]
        results["images_per_second"] = len(photos) / seconds
        results["peak_gigabytes"] = peak_gigabytes()
        exact_seconds = ours(model, photos, folder / "exact")[1]
        results["float32_images_per_second"] = len(photos) / exact_seconds
        results["cached_equals_fresh"] = np.array_equal(cached, fresh)
        for batch in (32, 8):
            expected, plain_seconds = plain(model, photos, batch)
            results[f"plain_{batch}_images_per_second"] = len(photos) / plain_seconds
            results[f"speedup_over_plain_{batch}"] = plain_seconds / seconds
            results[f"float32_speedup_over_plain_{batch}"] = plain_seconds / exact_seconds
        results["largest_cosine_distance_from_plain"] = float(1 - (fresh * expected).sum(1).min())
    report(results, arguments.json)


if __name__ == "__main__":
    main()
