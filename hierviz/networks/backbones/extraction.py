"""Run a frozen backbone over images as quickly as the machine allows."""

import threading
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn import functional

from hierviz.data.images.sets import Originals
from hierviz.errors import InputError
from hierviz.networks.backbones.backbone import Backbone, Classifier
from hierviz.networks.backbones.shortcuts import hastened
from hierviz.networks.devices import choose_device, use_full_float32

_Batch = tuple[list[int], NDArray[np.float32]]
# More workers than this would queue for Python's interpreter lock.
_CPU_WORKERS, _GPU_WORKERS = 8, 4
_CPU_BATCH, _GPU_BATCH = 2, 32


class Extractor:
    """Computes features. It moves, casts and trims `backbone`, which must not be reused.

    On a CPU, each worker takes a few images from file to features on its own core. Their
    activations stay in that core's cache, and no core waits for another. On a GPU the workers
    decode side by side and take turns on the device.
    """

    def __init__(self, backbone: Backbone, device: str | None, precision: str | None) -> None:
        self._device = choose_device(device)
        use_full_float32(self._device)
        halved = precision == "bfloat16"
        self._dtype = torch.bfloat16 if halved else torch.float32
        # A classifier's logits must be its library's, so it gets no shortcuts.
        self._is_whole = isinstance(backbone, Classifier)
        self._backbone = (
            backbone.to(self._device, self._dtype)
            if self._is_whole
            else hastened(backbone, self._device, self._dtype)
        )
        on_cpu = self._device == "cpu"
        self._turn: AbstractContextManager[object] = nullcontext() if on_cpu else threading.Lock()
        self._threads = torch.get_num_threads()
        self.cpu_threads = self._threads if on_cpu else None
        self._most_workers = _CPU_WORKERS if on_cpu else _GPU_WORKERS
        self.batch_size = _CPU_BATCH * (1 + halved) if on_cpu else _GPU_BATCH

    def features(
        self, images: Originals, batches: Iterable[list[int]]
    ) -> Generator[_Batch, None, None]:
        """Each batch of positions with its unit-length features, read only a little ahead."""
        each = -(-self._threads // self._most_workers)
        workers = self._threads // each
        pool = ThreadPoolExecutor(workers, initializer=_use_threads, initargs=(each,))
        pending: deque[Future[_Batch]] = deque()
        try:
            for batch in batches:
                pending.append(pool.submit(self._batch_features, images, batch))
                if len(pending) > 2 * workers:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)
            torch.set_num_threads(self._threads)

    def _batch_features(self, images: Originals, batch: list[int]) -> _Batch:
        steps = self._backbone.preprocessing
        pixels = np.stack([steps.pixels(images.read(at, steps.needed_side)) for at in batch])
        with self._turn, torch.inference_mode():
            inputs = self._backbone.normalise(torch.from_numpy(pixels).to(self._device))
            pooled = self._backbone(inputs.to(self._dtype)).float()
            features = (pooled if self._is_whole else functional.normalize(pooled)).cpu().numpy()
        if not np.isfinite(features).all():
            raise InputError(
                "The backbone's output is not finite, so its weights are damaged. Choose another."
            )
        return batch, features


def _use_threads(count: int) -> None:
    torch.get_num_threads()  # A thread's first use of torch would overwrite the setting.
    torch.set_num_threads(count)
