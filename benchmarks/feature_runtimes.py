"""Other ways to run a frozen backbone on a CPU: batch sizes, threads, compiling, int8, runtimes.

Only the network is timed, on ready inputs. torch and OpenVINO use bfloat16 where it is native.
`distance` is the mean cosine distance from the float32 features. It needs a C++ compiler and
`pip install onnx onnxruntime openvino`. Exports and compiled code are kept in `--work`, so that
only a first run waits for them.
"""

import copy
import os
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
import torch
from feature_speed import write_photos
from harness import argument_parser, report
from onnxruntime.quantization import quantize_dynamic
from PIL import Image

from hierviz.networks.backbones.backbone import Backbone, load_backbone
from hierviz.networks.backbones.catalog import DEFAULT_BACKBONE
from hierviz.networks.backbones.locating import locate
from hierviz.networks.backbones.shortcuts import hastened
from hierviz.networks.devices import has_native_bfloat16

BATCH = 4
Network = Callable[[torch.Tensor], object]


def ways(
    backbone: Backbone, example: torch.Tensor, work: Path, cores: int
) -> Iterator[tuple[str, Network, int, int]]:
    """A name, a network, its batch size, and the workers among which the cores are shared."""
    dtype, hint = (torch.bfloat16, "bf16") if has_native_bfloat16("cpu") else (torch.float32, "f32")

    def cast(network: Network) -> Network:
        return lambda batch: network(batch.to(dtype)).float()

    ours = cast(hastened(copy.deepcopy(backbone), "cpu", dtype))
    plain = copy.deepcopy(backbone).to(dtype)
    yield "hierviz", ours, BATCH, cores
    yield "hierviz, batches of 1", ours, 1, cores
    yield "hierviz, batches of 16", ours, 16, cores
    yield "hierviz, all cores on each batch", ours, BATCH, 1
    yield "no shortcuts, batches of 32", cast(plain), 32, 1
    yield "torch.compile", cast(torch.compile(plain, options={"freezing": True})), BATCH, cores

    whole, int8 = work / "float32.onnx", work / "int8.onnx"
    if not int8.exists():
        torch.onnx.export(backbone, (example,), whole, input_names=["images"], dynamo=False)
        quantize_dynamic(whole, int8, op_types_to_quantize=["MatMul"], per_channel=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    for path in (whole, int8):
        run = onnxruntime.InferenceSession(path, options).run
        name = f"ONNX Runtime, {path.stem}"
        yield name, lambda batch, run=run: run(None, {"images": batch.numpy()})[0], BATCH, cores
    settings = {"NUM_STREAMS": cores, "INFERENCE_PRECISION_HINT": hint}
    request = openvino.Core().compile_model(whole, "CPU", settings).create_infer_request
    yield "OpenVINO", lambda batch: request().infer(batch.numpy())[0], BATCH, cores


def timed(
    network: Network, batches: tuple[torch.Tensor, ...], workers: int, cores: int
) -> tuple[np.ndarray, float]:
    def one(batch: torch.Tensor) -> np.ndarray:
        torch.set_num_threads(cores // workers)
        with torch.no_grad():
            return np.asarray(network(batch))

    one(batches[0][:BATCH])
    with ThreadPoolExecutor(workers) as pool:
        start = time.perf_counter()
        features = np.concatenate(list(pool.map(one, batches)))
        seconds = time.perf_counter() - start
    return features / np.linalg.norm(features, axis=1, keepdims=True), seconds


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--images", type=int, default=128, help="a multiple of 32")
    arguments = parser.parse_args()
    work, cores = arguments.work, torch.get_num_threads()
    work.mkdir(exist_ok=True)
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(work.absolute())

    backbone = load_backbone(locate(DEFAULT_BACKBONE)).requires_grad_(False)
    photos = (np.asarray(Image.open(path)) for path in write_photos(work, arguments.images))
    pixels = np.stack([backbone.preprocessing.pixels(photo) for photo in photos])
    inputs = backbone.normalise(torch.from_numpy(pixels)).contiguous()
    expected, results = timed(backbone, inputs[:8].split(BATCH), 1, cores)[0], {}
    for name, network, size, workers in ways(backbone, inputs[:BATCH], work, cores):
        features, seconds = timed(network, inputs.split(size), workers, cores)
        distance = 1 - (features[: len(expected)] * expected).sum(axis=1).mean()
        results[name] = {
            "images_per_second": round(len(inputs) / seconds, 1),
            "distance": round(float(distance), 5),
        }
    report(results, arguments.json)


if __name__ == "__main__":
    main()
