"""About how long a plan will take on this machine's CPU, before it starts. No torch."""

import time
from functools import cache

import numpy as np

from hierviz.networks.geometry import block_geometry
from hierviz.training.plans import Plan, Stage

# Costs in FLOPs at the machine's float32 matrix rate, fitted to runs of the built-in recipes.
_PER_FLOP = 0.8
_PER_VALUE = 1500  # pooling, norms and ReLU are bound by memory
_PER_MODULE = 3e7  # Python and dispatch, for each block and head in a step


def estimate_seconds(plan: Plan) -> float:
    """A rough figure, good to a factor of about two. A GPU is many times faster."""
    return sum(stage.steps * _step_cost(plan, stage) for stage in plan.stages) / _matrix_rate()


def _step_cost(plan: Plan, stage: Stage) -> float:
    blocks = block_geometry(plan.network)[: stage.blocks]
    passes = [0 if stage.cached else 1 / 3] * stage.frozen + [1] * (stage.blocks - stage.frozen)
    sample = sum(
        share * (3 * _PER_FLOP * block.flops + _PER_VALUE * block.values)
        for share, block in zip(passes, blocks, strict=True)
    )
    modules = sum(passes) + len(stage.heads) + len(stage.followers)
    return len(stage.updates) * (plan.batch_size * sample + _PER_MODULE * modules)


@cache
def _matrix_rate() -> float:
    """FLOPs a second: the best of a few products, which together take milliseconds."""
    matrix = np.ones((512, 512), dtype=np.float32)
    seconds = []
    for _ in range(5):
        began = time.perf_counter()
        matrix @ matrix
        seconds.append(time.perf_counter() - began)
    return 2 * 512**3 / min(seconds)
