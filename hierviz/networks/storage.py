"""A network as one safetensors file that describes itself."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter
from safetensors import SafetensorError, safe_open
from safetensors.torch import save
from torch import Tensor

from hierviz.errors import InputError
from hierviz.files.atomic import write_bytes
from hierviz.files.checksums import sealed
from hierviz.networks.architecture import NetworkSpec
from hierviz.networks.header import FORMAT, checked_header, header
from hierviz.networks.network import Network


def write_tensors(path: Path, tensors: Mapping[str, Tensor], record: Mapping[str, object]) -> None:
    plain = {name: tensor.detach().cpu().contiguous() for name, tensor in tensors.items()}
    # Through Python's own write, so that a full disk is an OSError as it is everywhere else.
    write_bytes(path, sealed(save(plain, header(record))))


def read_tensors(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    try:
        record = checked_header(path)
        with safe_open(path, "pt") as stored:
            # Copied, since Windows cannot replace a file that is still mapped.
            tensors = {name: stored.get_tensor(name).clone() for name in stored.offset_keys()}
        newer = record["format"] > FORMAT
    except (OSError, SafetensorError, AttributeError, KeyError, TypeError, ValueError) as error:
        raise _damaged(path) from error
    if newer:
        raise InputError(f"{path.name} was written by a newer hierviz. Upgrade to open it.")
    return tensors, record


def save_network(network: Network, path: Path) -> None:
    write_tensors(path, network.state_dict(), {"network": asdict(network.spec)})


def load_network(path: Path) -> Network:
    """The saved network, on the CPU and in evaluation mode. Nothing is downloaded."""
    tensors, record = read_tensors(path)
    try:
        return network_from(TypeAdapter(NetworkSpec).validate_python(record["network"]), tensors)
    except InputError:  # Its backbone is not at hand.
        raise
    except (KeyError, IndexError, TypeError, ValueError, RuntimeError) as error:
        raise _damaged(path) from error


def network_from(spec: NetworkSpec, weights: Mapping[str, Tensor]) -> Network:
    network = Network(spec)
    network.load_state_dict(weights, assign=True)
    return network.place("cpu").eval()


def _damaged(path: Path) -> InputError:
    return InputError(f"{path} is missing or damaged. Restore it, or train the run again.")
