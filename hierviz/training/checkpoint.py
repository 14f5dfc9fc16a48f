"""All that a run needs to go on exactly where it was, in one safetensors file.

No generator's state is stored: each is seeded from the run's seed and the position.
"""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path

from torch import Tensor

from hierviz.errors import InputError
from hierviz.networks.network import Network
from hierviz.networks.storage import network_from, read_tensors, write_tensors
from hierviz.training.learner import Learner
from hierviz.training.plans import Plan


@dataclass(frozen=True)
class Position:
    stage: int = 0
    step: int = 0  # how many of the stage's steps are done
    seconds: float = 0.0  # spent so far on the unfinished epoch


@dataclass(frozen=True)
class Checkpoint:
    position: Position
    network: Network
    optimiser: dict[str, Tensor]
    totals: Tensor

    def restore(self, learner: Learner) -> None:
        learner.optimiser.restore(self.optimiser)
        learner.totals.copy_(self.totals)


def write_checkpoint(
    path: Path, plan: Plan, position: Position, network: Network, learner: Learner
) -> None:
    tensors = {"totals": learner.totals}
    tensors |= {f"network:{name}": value for name, value in network.state_dict().items()}
    tensors |= {f"optimiser:{name}": value for name, value in learner.optimiser.tensors().items()}
    write_tensors(path, tensors, {"position": asdict(position), "plan": _outline(plan)})


def read_checkpoint(path: Path, plan: Plan) -> Checkpoint:
    tensors, record = read_tensors(path)
    if record.get("plan") != _outline(plan):
        raise InputError(
            f"{path} belongs to a run with other settings or data. Delete it to start afresh."
        )
    network = network_from(plan.network, _part(tensors, "network:"))
    position = Position(**record["position"])
    return Checkpoint(position, network, _part(tensors, "optimiser:"), tensors["totals"])


def _part(tensors: Mapping[str, Tensor], prefix: str) -> dict[str, Tensor]:
    return {
        name.removeprefix(prefix): value
        for name, value in tensors.items()
        if name.startswith(prefix)
    }


def _outline(plan: Plan) -> dict[str, object]:
    return {
        "method": plan.options.method,
        "seed": plan.options.seed,
        "samples": plan.n_train,
        "stages": [[stage.steps, stage.flops] for stage in plan.stages],
    }
