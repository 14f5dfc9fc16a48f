"""A model as one ONNX file, with its normalisation and its rule. Reading one needs no torch."""

import json
import logging
import warnings
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import ValidationError

from hierviz.data.encoding import CategoryColumn
from hierviz.data.images.preprocessing import PairedPreprocessing
from hierviz.errors import InputError
from hierviz.files.atomic import write_bytes
from hierviz.metrics.decisions.promise import NOT_SURE
from hierviz.predictions.classes import Floats
from hierviz.runs.answering.card import Card
from hierviz.runs.answering.predictor import Predictor
from hierviz.workspace.home import check_format

if TYPE_CHECKING:
    from hierviz.runs.answering.graph import Scorer

_CARD_KEY = "hierviz"
_MOST_BYTES = 2**31 - 2**24


def require_onnx(*modules: str) -> None:
    try:
        for module in modules:
            import_module(module)
    except ImportError as error:
        raise InputError(
            f"ONNX files need {error.name}. Run: pip install onnx onnxruntime onnxscript"
        ) from error


def write_onnx(scorer: "Scorer", card: Card, path: Path) -> None:
    from onnx import helper

    if _weight_bytes(scorer) > _MOST_BYTES:
        raise InputError("One ONNX file holds 2 GB, and this model is larger. Export it as a zip.")
    model = _traced(scorer, card)
    graph = model.graph
    if not card.multi_label:
        _name_the_answer(graph, card)
    if not card.knows_familiar:
        graph.output.remove(next(each for each in graph.output if each.name == "unfamiliar"))
    # The exporter notes each step's source file, which would give away local paths.
    for part in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info):
        part.ClearField("metadata_props")
    helper.set_model_props(model, {key: json.dumps(each) for key, each in _metadata(card).items()})
    write_bytes(path, model.SerializeToString())


def _weight_bytes(scorer: "Scorer") -> int:
    """A fine-tuned model's frozen trunk is in none of its own tensors, but is exported too."""
    from hierviz.networks.backbones.tuning import Trunk

    parts = [scorer, *(part.backbone for part in scorer.modules() if isinstance(part, Trunk))]
    tensors = (tensor for part in parts for tensor in part.state_dict().values())
    return sum({tensor.data_ptr(): tensor.nbytes for tensor in tensors}.values())


def read_onnx(path: Path) -> Predictor:
    require_onnx("onnxruntime")
    import onnxruntime

    try:
        session = onnxruntime.InferenceSession(
            path.read_bytes(), providers=["CPUExecutionProvider"]
        )
        stored = json.loads(session.get_modelmeta().custom_metadata_map[_CARD_KEY])
    except OSError:
        raise
    except Exception as error:  # ONNX Runtime's errors have no narrower base.
        raise _not_ours(path) from error
    check_format(stored, path.name)
    try:
        card = Card.model_validate(stored)
    except ValidationError as error:
        raise _not_ours(path) from error

    def score(batch: NDArray[Any]) -> tuple[Floats, Floats]:
        probabilities, distances = session.run(["probabilities", "distances"], {"input": batch})
        return probabilities, distances

    return Predictor(card, score)


def _not_ours(path: Path) -> InputError:
    return InputError(f"{path.name} is damaged, or was not written by `hierviz export`.")


def _traced(scorer: "Scorer", card: Card) -> Any:
    import torch

    from hierviz.runs.answering.graph import Answerer

    answerer = Answerer(scorer, card.rule)
    dtype = getattr(torch, card.modality.input_type)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                answerer,
                (torch.zeros(2, *card.input_shape, dtype=dtype),),
                input_names=["input"],
                output_names=answerer.output_names,
                dynamic_shapes=({0: "cases"},),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).partition("\n")[0]
        raise InputError(
            f"The network of run {card.run} cannot be written as ONNX ({cause}). "
            "Export it as a zip, which `hierviz.load` also opens."
        ) from error
    assert program is not None
    return program.model_proto


def _name_the_answer(graph: Any, card: Card) -> None:
    """Look up the name of the answered node, which torch cannot do: it has no strings."""
    from onnx import TensorProto, helper, numpy_helper

    tree = card.rule.tree
    names = [NOT_SURE, *(name for level in range(tree.depth) for name in tree.group_names(level))]
    graph.initializer.append(numpy_helper.from_array(np.array(names, object), "node_names"))
    graph.node.append(helper.make_node("Gather", ["node_names", "node"], ["answer"]))
    graph.output.remove(next(each for each in graph.output if each.name == "node"))
    graph.output.insert(0, helper.make_tensor_value_info("answer", TensorProto.STRING, ["cases"]))


def _metadata(card: Card) -> dict[str, object]:
    rule, steps = card.rule, card.preprocessing
    described: dict[str, object] = {
        _CARD_KEY: card.model_dump(mode="json"),
        "classes": rule.tree.classes,
        "tree": rule.paths,
        "rule": rule.sentence,
        "input_size": card.input_shape,
    }
    if card.columns:
        described["columns"] = {
            column.name: column.categories if isinstance(column, CategoryColumn) else None
            for column in card.columns
        }
    elif steps is not None:
        keys = {"resize", "fit", "interpolation", "crop_rounding"}
        if isinstance(steps, PairedPreprocessing):
            both = (steps.first, steps.second)
            described["side_by_side"] = [one.model_dump(include={"crop", *keys}) for one in both]
        else:
            described |= steps.model_dump(include=keys)
        described["jpeg_draft"] = steps.needed_side and 2 * steps.needed_side
    elif card.modality.has_pictures:
        described |= {"resize": card.input_shape[:2], "fit": "stretch", "interpolation": "bilinear"}
        described |= {"crop_rounding": "down", "jpeg_draft": 2 * max(card.input_shape[:2])}
    return described
