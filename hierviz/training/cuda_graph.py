"""A training step as one CUDA graph: launching its kernels costs more than running them."""

import gc
from collections.abc import Callable

import torch

from hierviz.training.batches import Batch

_WARM_UP_STEPS = 3

Step = Callable[[Batch], None]


class StepRecorder:
    """Takes a step as it is for the first few batches, then replays a recording of it.

    The step must not wait for the GPU, and whatever else varies must live in tensors.
    """

    def __init__(self, before_capture: Callable[[], None]) -> None:
        self._before_capture = before_capture
        self._stream = torch.cuda.Stream()
        self._graph = torch.cuda.CUDAGraph()
        self._batch: Batch | None = None
        self._warm_ups = 0

    def take(self, step: Step, batch: Batch) -> None:
        if self._warm_ups < _WARM_UP_STEPS:
            self._warm_up(step, batch)
            return
        if self._batch is None:
            self._batch = Batch(*(part.clone() for part in batch))
            self._capture(step, self._batch)
        for fixed, part in zip(self._batch, batch, strict=True):
            fixed.copy_(part)
        self._graph.replay()

    def _warm_up(self, step: Step, batch: Batch) -> None:
        """A real step on the capturing stream: cuDNN picks kernels, and Adam makes its state."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            step(batch)
        torch.cuda.current_stream().wait_stream(self._stream)
        self._warm_ups += 1

    def _capture(self, step: Step, batch: Batch) -> None:
        self._before_capture()
        collecting = gc.isenabled()
        gc.disable()  # collecting an earlier graph would spoil this one's capture
        try:
            with torch.cuda.graph(
                self._graph, stream=self._stream, capture_error_mode="thread_local"
            ):
                step(batch)
        finally:
            if collecting:
                gc.enable()
