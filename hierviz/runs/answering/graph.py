"""A model, from pixels or a row's values to its answer, as torch modules that ONNX can hold."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional

from hierviz.data.encoding import FARTHEST, Column, NumberColumn
from hierviz.metrics.decisions.promise import DECIMALS
from hierviz.networks.familiar import Familiar
from hierviz.networks.model import Model
from hierviz.predictions.classes import Floats
from hierviz.runs.answering.card import Card
from hierviz.runs.answering.rule import (
    CLOSE_ODDS,
    SMALLEST_PROBABILITY,
    SURE_FROM,
    DecisionRule,
)


class _WithArrays(nn.Module):
    def __init__(self, **arrays: Any) -> None:
        super().__init__()
        for name, values in arrays.items():
            self.register_buffer(name, torch.tensor(np.asarray(values)))

    def __getitem__(self, name: str) -> Tensor:
        array: Tensor = getattr(self, name)
        return array


class Scorer(nn.Module):
    """Gives the model's own probabilities, and the distances from what is familiar.

    It takes what `NewSamples.read` gives. There is a distance for each of `Card.columns`, or one.
    """

    def __init__(self, model: Model, card: Card, familiar: Familiar | None) -> None:
        super().__init__()
        self.model, self.multi_label = model, card.multi_label
        self.class_count = len(card.paths)
        self.encoding = _Encoding(card.columns) if card.columns else None
        self.familiar = None if familiar is None else _WithArrays(**asdict(familiar))
        self.eval().requires_grad_(False)

    def forward(self, inputs: Tensor) -> tuple[Tensor, Tensor]:
        encoded = inputs if self.encoding is None else self.encoding(inputs)
        logits, features = self.model.outputs(self.model.prepare(encoded))
        probabilities = logits.sigmoid() if self.multi_label else logits.softmax(1)
        # A collected model's last logit may stand for outputs that cannot be the answer.
        return probabilities[:, : self.class_count], self._distances(inputs, features).float()

    @torch.no_grad()
    def scores(self, inputs: NDArray[Any]) -> tuple[Floats, Floats]:
        probabilities, distances = self(torch.tensor(inputs))
        return probabilities.numpy(), distances.numpy()

    def _distances(self, inputs: Tensor, features: Tensor) -> Tensor:
        if (known := self.familiar) is None:
            return torch.zeros_like(features[:, :1])
        centres = known["centres"]
        if self.encoding is not None:
            apart = (inputs - centres).abs() * known["scales"]
            return torch.where(inputs.isnan(), known["of_gaps"], apart)
        # A vector is judged as it is, and pixels by the features that the model finds in them.
        unit = functional.normalize(inputs if inputs.ndim == 2 else features)
        points = unit - (unit @ known["axes"] * known["damping"]) @ known["axes"].T
        nearest = (centres.square().sum(1) - 2 * points @ centres.T).amin(1, keepdim=True)
        squared = nearest + points.square().sum(1, keepdim=True)
        return squared.clamp(min=0).sqrt() / known["radius"].float()


class _Encoding(_WithArrays):
    """`TableEncoder.transform`, with every feature made from the values of its column."""

    def __init__(self, columns: Sequence[Column]) -> None:
        features: list[dict[str, float]] = []
        for at, column in enumerate(columns):
            plain = {"source": at, "low": 0.0, "span": 1.0, "fill": -1.0, "category": -2.0}
            plain |= {"is_number": False, "is_gap": False}
            if isinstance(column, NumberColumn):
                scaling = column.model_dump(include={"low", "span", "fill"})
                features.append(plain | scaling | {"is_number": True})
                if column.marks_gaps:
                    features.append(plain | {"is_gap": True})
            else:
                features += [plain | {"category": float(place)} for place in range(column.width)]
        super().__init__(**{name: [each[name] for each in features] for name in features[0]})

    def forward(self, rows: Tensor) -> Tensor:
        values = rows.index_select(1, self["source"])
        gaps = values.isnan()
        scaled = ((torch.where(gaps, self["fill"], values) - self["low"]) / self["span"]).float()
        marks = torch.where(self["is_gap"], gaps.float(), (values == self["category"]).float())
        return torch.where(self["is_number"], scaled.clamp(-FARTHEST, FARTHEST), marks)


class Answerer(nn.Module):
    """A `Scorer` followed by `DecisionRule.apply`. Its outputs are named by `output_names`."""

    def __init__(self, scorer: Scorer, rule: DecisionRule) -> None:
        super().__init__()
        self.scorer, self.rule, tree = scorer, rule, rule.tree
        # Node 0 is "not sure". Then come the groups of each level, coarsest first.
        firsts = np.cumsum([1, *tree.group_counts[:-1]])
        nodes = np.vstack([np.zeros(len(tree.classes), int), tree.group_index + firsts[:, None]]).T
        has_costs = rule.decision == "min-risk" and rule.costs is not None
        self.arrays = _WithArrays(
            nodes=nodes,
            thresholds=np.array(rule.thresholds, np.float32 if scorer.multi_label else np.float64),
            costs=np.array(rule.costs if has_costs else 0, np.float64),
        )
        self.eval()

    @property
    def output_names(self) -> list[str]:
        answers = ["node", "answer_level", "answer_probability"]
        shared = ["probabilities", "distances", "unfamiliar"]
        return [*shared, *(["reported"] if self.scorer.multi_label else answers), "unsure"]

    def forward(self, inputs: Tensor) -> tuple[Tensor, ...]:
        probabilities, distances = self.scorer(inputs)
        shared = (probabilities, distances, distances.amax(1) > 1)
        if not self.scorer.multi_label:
            return *shared, *self._answers(probabilities)
        own, thresholds = probabilities[:, 1:], self.arrays["thresholds"]
        reported = own >= thresholds
        nothing = reported.float().sum(1, keepdim=True) == 0
        odds, limit = own * (1 - thresholds), thresholds * (1 - own)
        close = (odds < CLOSE_ODDS * limit) & (limit < CLOSE_ODDS * odds)
        return *shared, torch.cat([nothing, reported], 1), close.float().sum(1) > 0

    def _answers(self, probabilities: Tensor) -> tuple[Tensor, ...]:
        rule, nodes = self.rule, self.arrays["nodes"]
        if rule.temperature != 1:
            logits = probabilities.clamp(min=SMALLEST_PROBABILITY).log()
            probabilities = (logits / rule.temperature).softmax(1)
        probabilities = probabilities.double()
        if rule.decision != "min-risk":
            classes = probabilities.argmax(1)
        elif rule.costs is not None:
            classes = (probabilities @ self.arrays["costs"]).argmin(1)
        else:
            classes = self._nearest(probabilities.float()).argmax(1)
        path = nodes.index_select(0, classes)
        along = (probabilities[:, :, None] * (nodes == path[:, None])).sum(1)
        scale, depth = 10**DECIMALS, nodes.shape[1] - 1
        rounded = (along[:, 1:].clamp(max=1) * scale).round()
        if rule.decision == "promise":
            levels = (rounded / scale > self.arrays["thresholds"]).long().sum(1, keepdim=True)
        else:
            levels = torch.full_like(path[:, :1], depth)
        unsure = (levels[:, 0] < depth) | (rounded[:, -1] < round(SURE_FROM * scale))
        probability = along.gather(1, levels)[:, 0].float()
        return path.gather(1, levels)[:, 0], levels[:, 0], probability, unsure

    def _nearest(self, probabilities: Tensor) -> Tensor:
        """For each class, the summed probability of the nodes on its path: L less its risk."""
        nodes = self.arrays["nodes"][:, 1:]
        places = nodes.flatten().expand(probabilities.shape[0], -1)
        each = probabilities[:, :, None].expand(-1, -1, nodes.shape[1]).flatten(1)
        empty = probabilities.new_zeros(probabilities.shape[0], nodes.numel() + 1)
        totals = empty.scatter_add(1, places, each).gather(1, places)
        return torch.unflatten(totals, 1, nodes.shape).sum(2)
