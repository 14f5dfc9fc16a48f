"""A trained network's outputs, in its own full precision and on whole images."""

import numpy as np
import torch

from hierviz.errors import InputError
from hierviz.networks.network import Network
from hierviz.progress import Progress, no_progress
from hierviz.training.data import HeadGuesses, Inputs, Outputs, Rows, chunks


@torch.no_grad()
def predict(
    network: Network,
    inputs: Inputs,
    rows: Rows | None = None,
    *,
    multi_label: bool = False,
    progress: Progress = no_progress,
) -> Outputs:
    """With `multi_label` each class has its own sigmoid, in place of one softmax."""
    spec = network.spec
    if inputs.shape[1:] != spec.input_shape:
        raise InputError(
            f"The network takes inputs of shape {spec.input_shape}, not {inputs.shape[1:]}."
        )
    rows = np.arange(len(inputs)) if rows is None else np.asarray(rows, dtype=np.int64)
    heads = [-1] if spec.random_tree else range(len(spec.heads))
    network.eval()
    results: list[torch.Tensor] = []
    # With no rows, one empty pass still gives arrays of the right widths.
    for span in chunks(max(len(rows), 1), spec, on_gpu=network.device.type == "cuda"):
        progress(span.start, max(len(rows), 1))
        outputs = network.run(network.prepare(torch.tensor(inputs[rows[span]])), heads)
        logits = outputs[-1].logits
        parts = (
            logits.sigmoid() if multi_label else logits.softmax(1),
            outputs[-1].features,
            torch.stack([output.logits.argmax(1) for output in outputs], 1),
        )
        # Filled in place: small results kept from each pass would fragment the heap.
        results = results or [torch.empty(len(rows), p.shape[1], dtype=p.dtype) for p in parts]
        for result, part in zip(results, parts, strict=True):
            result[span] = part.cpu()
    probabilities, features, guesses = (result.numpy() for result in results)
    named = zip(spec.heads, guesses.T, strict=True) if len(heads) > 1 else ()
    return Outputs(
        probabilities,
        features,
        tuple(HeadGuesses(head.stage, head.level, predicted) for head, predicted in named),
    )
