"""What the training benchmarks share: their data, and the loop that a user would write."""

import argparse
import os
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from harness import argument_parser
from PIL import Image
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset
from torchvision import transforms

from hierviz.hierarchy.tree import Hierarchy
from hierviz.networks.inference import Rows
from hierviz.networks.network import build_network
from hierviz.training.data import TrainingData
from hierviz.training.plans import Plan


def training_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argument_parser(description)
    parser.add_argument("--device", help="cpu, cuda or mps; by default the best there is")
    parser.add_argument(
        "--data",
        type=Path,
        help="an .npz with x_train, y_train, x_test, y_test and class_names; "
        "without one, speeds are measured on random images of CIFAR-100's shape",
    )
    return parser


def load_images(path: Path | None, samples: int | None = None) -> tuple[TrainingData, Rows]:
    """The data, with a tenth of its training images for validation, and its test rows."""
    random = np.random.default_rng(0)
    if path is None:
        count = samples or 20_000
        images = random.integers(256, size=(count, 32, 32, 3), dtype=np.uint8)
        labels, names = np.arange(count) % 100, [str(label) for label in range(100)]
    else:
        with np.load(path) as arrays:
            images = np.concatenate([arrays["x_train"], arrays["x_test"]])
            labels = np.concatenate([arrays["y_train"], arrays["y_test"]])
            count, names = len(arrays["y_train"]), arrays["class_names"].tolist()
    validation, train = np.split(random.permutation(count)[:samples], [(samples or count) // 10])
    data = TrainingData(images, labels, train, validation, Hierarchy.flat(names))
    return data, np.arange(count, len(labels))


def now(device: str) -> float:
    """The time once the device has finished what it was given."""
    if device != "cpu":
        torch.accelerator.synchronize()
    return time.perf_counter()


class Pictures(Dataset):
    """As torchvision's own CIFAR classes: one image at a time, through Pillow."""

    def __init__(self, data: TrainingData, rows: Rows, *, augment: bool) -> None:
        self.images, self.labels = data.inputs[rows], data.labels[rows].tolist()
        side = self.images.shape[1]
        pixels = data.sample().reshape(-1, self.images.shape[-1]) / 255
        moves = [
            transforms.RandomCrop(side, padding=side // 16, padding_mode="reflect"),
            transforms.RandomHorizontalFlip(),
        ]
        scale = transforms.Normalize(pixels.mean(0).tolist(), pixels.std(0).tolist())
        self.transform = transforms.Compose([*moves * augment, transforms.ToTensor(), scale])

    def __len__(self) -> int:
        return len(self.labels)

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.transform(Image.fromarray(self.images[index].squeeze())), self.labels[index]


def loader_for(pictures: Pictures, batch_size: int, workers: int, device: str) -> DataLoader:
    return DataLoader(
        pictures,
        batch_size,
        shuffle=True,
        drop_last=True,
        num_workers=workers,
        persistent_workers=workers > 0,
        pin_memory=device.startswith("cuda"),
    )


def plain_network(plan: Plan) -> nn.Module:
    """The plan's own network, in torch's default memory layout."""
    return build_network(plan.network, 0).to(memory_format=torch.contiguous_format).train()


def plain_steps(network: nn.Module, loader: DataLoader, plan: Plan, device: str) -> Iterator[None]:
    """Train in float32 for as long as it is asked for another step."""
    torch.backends.cudnn.benchmark = True
    network.to(device)
    optimiser = torch.optim.Adam(network.parameters(), plan.recipe.schedule.learning_rate)
    while True:
        for images, labels in loader:
            logits = network(images.to(device, non_blocking=True))
            loss = nn.functional.cross_entropy(logits, labels.to(device, non_blocking=True))
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            yield


def plain_speed(pictures: Pictures, plan: Plan, workers: int, steps: int, device: str) -> float:
    """Images a second, after a warm-up long enough to drain the batches fetched ahead."""
    loader = loader_for(pictures, plan.batch_size, workers, device)
    stepping = plain_steps(plain_network(plan), loader, plan, device)
    for _ in range(3 + 2 * workers):
        next(stepping)
    began = now(device)
    for _ in range(steps):
        next(stepping)
    return steps * plan.batch_size / (now(device) - began)


def best_workers(pictures: Pictures, plan: Plan, steps: int, device: str) -> int:
    counts = [count for count in (0, 1, 2, 4, 8, 12, 16) if count <= (os.cpu_count() or 1)]
    # A CPU is kept busy by the network and a GPU is starved by few workers.
    counts = counts[:3] if device == "cpu" else counts[-4:]
    return max(counts, key=lambda workers: plain_speed(pictures, plan, workers, steps, device))
