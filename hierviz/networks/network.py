"""One network for every method: a chain of blocks, with heads on some of them."""

import copy
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from hierviz.data.images.preprocessing import Preprocessing
from hierviz.networks.architecture import HeadSpec, NetworkSpec
from hierviz.networks.backbones.backbone import Backbone, load_backbone
from hierviz.networks.backbones.locating import locate
from hierviz.networks.backbones.tuning import Trunk, cut
from hierviz.networks.devices import channels_first, filter_layout
from hierviz.networks.geometry import block_geometry, head_geometry
from hierviz.networks.layers import (
    ColumnScales,
    Head,
    HeadOutput,
    Whitening,
    plain_block,
    resnet_blocks,
)
from hierviz.networks.model import randomise

_IMAGENET_MEAN = (0.485, 0.456, 0.406)
_IMAGENET_DEVIATION = (0.229, 0.224, 0.225)


class Network(nn.Module):
    """`spec.heads[i]` gives the block, level and stage of `heads[i]`. The last names the classes.

    It is a `Model`. Get one from `build_network` or `load_network`: the constructor leaves all
    but a fine-tuned backbone's blocks without storage.
    """

    centre: Tensor
    spread: Tensor

    def __init__(self, spec: NetworkSpec) -> None:
        super().__init__()
        self.spec = spec
        architecture = spec.architecture
        self.blocks = nn.ModuleList(_blocks(spec))
        with torch.device("meta"):
            self.heads = nn.ModuleList(
                Head(architecture, geometry, head.groups)
                for geometry, head in zip(head_geometry(spec), spec.heads, strict=True)
            )
            self.register_buffer("centre", torch.empty(spec.channels))
            self.register_buffer("spread", torch.empty(spec.channels))

    @property
    def device(self) -> torch.device:
        return self.centre.device

    @property
    def backbone(self) -> Backbone | None:
        """The backbone that it fine-tunes, if any."""
        trunk = self.blocks[0]
        return trunk.backbone if isinstance(trunk, Trunk) else None

    @property
    def preprocessing(self) -> Preprocessing | None:
        return self.backbone.preprocessing if self.backbone else None

    @property
    def head_specs(self) -> tuple[HeadSpec, ...]:
        return self.spec.heads

    @property
    def layer_names(self) -> tuple[str, ...]:
        return tuple(f"blocks.{index}" for index in range(len(self.blocks)))

    def prepare(self, inputs: Tensor) -> Tensor:
        """Normalise N x F rows, or uint8 N x H x W x C images, which become N x C x H x W."""
        if self.backbone:
            return self.backbone.normalise(inputs.to(self.device))
        batch = (inputs.to(self.device).to(self.centre.dtype) - self.centre).div_(self.spread)
        return channels_first(batch) if batch.ndim == 4 else batch

    def forward(self, batch: Tensor, head: int = -1) -> Tensor:
        """The logits of one head, for a prepared batch."""
        return self.run(batch, [head])[0].logits

    def outputs(self, batch: Tensor) -> HeadOutput:
        return self.run(batch, [-1])[0]

    def run(
        self, batch: Tensor, heads: Sequence[int], *, start: int = 0, detached: Sequence[int] = ()
    ) -> list[HeadOutput]:
        """The outputs of `heads`, then of `detached`, which send no gradient to the blocks.

        `batch` is the input of block `start`.
        """
        places = [self.spec.heads[head].block for head in (*heads, *detached)]
        maps = {}
        for index in range(start, max(places) + 1):
            maps[index] = batch = self.blocks[index](batch)
        read = [maps[place] for place in places]
        read[len(heads) :] = [values.detach() for values in read[len(heads) :]]
        pairs = zip((*heads, *detached), read, strict=True)
        return [self.heads[head](values) for head, values in pairs]

    def fit_inputs(self, sample: Tensor) -> None:
        """Set the normalisation, and the whitening layer if any, from training inputs."""
        columns = sample.reshape(-1, sample.shape[-1]).double()
        low, high = columns.amin(0), columns.amax(0)
        normalisation = self.spec.architecture.normalisation
        if normalisation == "imagenet":
            centre, spread = 255 * torch.tensor([_IMAGENET_MEAN, _IMAGENET_DEVIATION])
        elif normalisation == "unit-range":
            centre, spread = low, torch.where(high > low, high - low, 1)
        else:
            # Scaling an indicator column would turn a rare category into a huge value.
            indicator = ((columns == 0) | (columns == 1)).all(0)
            centre = columns.mean(0)
            spread = torch.where((high > low) & ~indicator, columns.std(0), 1)
        self.centre.copy_(centre)
        self.spread.copy_(spread)
        for module in self.modules():
            if isinstance(module, Whitening):
                module.fit(self.prepare(sample))

    def place(self, device: torch.device | str) -> "Network":
        """Move to a device, with filters in the layout that `prepare` gives images."""
        layout = filter_layout(torch.device(device))
        for tensor in (*self.parameters(), *self.buffers()):
            if tensor.ndim == 4:
                tensor.data = tensor.data.to(memory_format=layout)
        return self.to(device)

    def with_random_weights(self, seed: int = 0) -> "Network":
        if self.backbone:
            twin = copy.deepcopy(self)
            randomise(nn.ModuleList([twin.heads, twin.backbone]), seed)  # type: ignore[list-item]
            return twin
        twin = _random_network(self.spec, seed)
        inputs = ("centre", "spread", "whitening.filters")
        kept = {name: value for name, value in self.state_dict().items() if name.endswith(inputs)}
        twin.load_state_dict(kept, strict=False)
        return twin.place(self.device)


def build_network(spec: NetworkSpec, seed: int) -> Network:
    """A new network in evaluation mode, to be trained."""
    spec.architecture.check_can_start()
    return _random_network(spec, seed)


def _random_network(spec: NetworkSpec, seed: int) -> Network:
    network = Network(spec)
    zeros = {
        name: torch.zeros(tensor.shape, dtype=tensor.dtype)
        for name, tensor in network.state_dict().items()
        if tensor.is_meta
    }
    network.load_state_dict(zeros, assign=True, strict=False)
    network.spread.fill_(1)
    generator = torch.Generator().manual_seed(seed)
    with torch.no_grad():
        for module in (network.heads if network.backbone else network).modules():
            _initialise(module, spec, generator)
    return network.place("cpu").eval()


def _blocks(spec: NetworkSpec) -> list[nn.Module]:
    architecture = spec.architecture
    if architecture.backbone and architecture.fine_tune:
        files = locate(
            architecture.backbone, revision=spec.backbone.revision if spec.backbone else None
        )
        return cut(load_backbone(files), architecture.fine_tune, files.name)
    # On the meta device torch's own initialisation cannot touch the global generator.
    with torch.device("meta"):
        if architecture.kind == "resnet18":
            return resnet_blocks(spec)
        if architecture.kind == "linear":
            return [nn.Identity()]
        blocks = enumerate(block_geometry(spec))
        return [plain_block(architecture, geometry, first=index == 0) for index, geometry in blocks]


def _initialise(module: nn.Module, spec: NetworkSpec, generator: torch.Generator) -> None:
    if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d | ColumnScales):
        module.reset_parameters()
    elif isinstance(module, nn.Conv2d) and spec.architecture.kind == "resnet18":
        nn.init.kaiming_normal_(module.weight, mode="fan_out", generator=generator)
    elif isinstance(module, nn.Conv2d | nn.Linear):
        bound = module.weight[0].numel() ** -0.5  # as torch does by default
        module.weight.uniform_(-bound, bound, generator=generator)
        if isinstance(module, nn.Conv2d) and spec.architecture.identity:
            nn.init.dirac_(module.weight[: module.in_channels])
