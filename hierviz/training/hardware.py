"""Where a plan runs, and in what precision."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass

import torch

from hierviz.errors import InputError
from hierviz.networks.devices import choose_device, has_native_bfloat16, old_cards, use_full_float32
from hierviz.training.plans import Plan

_OUT_OF_MEMORY = ("out of memory", "can't allocate memory", "not enough memory", "bad_alloc")


@dataclass(frozen=True)
class Hardware:
    device: str
    precision: str
    note: str | None = None

    @property
    def is_cuda(self) -> bool:
        return self.device.startswith("cuda")

    @property
    def dtype(self) -> torch.dtype:
        return torch.bfloat16 if self.precision == "bfloat16" else torch.float32

    def autocast(self) -> AbstractContextManager[object]:
        if self.dtype == torch.float32:
            return nullcontext()
        # Its cache of cast weights would outlive a CUDA graph's capture.
        return torch.autocast(torch.device(self.device).type, self.dtype, cache_enabled=False)

    def in_use(self) -> AbstractContextManager[object]:
        if not self.is_cuda:
            return nullcontext()
        torch.backends.cudnn.benchmark = True
        use_full_float32(self.device)
        return torch.cuda.device(torch.device(self.device))


def choose_hardware(plan: Plan) -> Hardware:
    """The plan's own choices, else a GPU if there is one, and bfloat16 where it is native."""
    device = choose_device(plan.options.device)
    # A table's network is too small to gain from bfloat16, which would blur its columns.
    halved = plan.recipe.network.takes_images and has_native_bfloat16(device)
    precision = plan.options.precision or ("bfloat16" if halved else "float32")
    causes = [*old_cards().values()] if device == "cpu" and not plan.options.device else []
    return Hardware(device, precision, f"This run uses the CPU. {causes[0]}" if causes else None)


@contextmanager
def memory_advice(plan: Plan) -> Iterator[None]:
    """Turn each backend's way of running out of memory into one message with remedies."""
    try:
        yield
    except (MemoryError, RuntimeError) as error:
        if isinstance(error, RuntimeError) and not any(
            words in str(error).lower() for words in _OUT_OF_MEMORY
        ):
            raise
        is_cached = any(stage.cached for stage in plan.stages)
        cache = ", the frozen-block cache off" if is_cached else ""
        raise InputError(
            f"Training ran out of memory. Try a batch size below {plan.batch_size}{cache}, "
            "smaller images or a narrower network."
        ) from error
