"""Integrated Gradients (Sundararajan et al. 2017)."""

from captum.attr import IntegratedGradients
from torch import Tensor

from hierviz.saliency.choices import INTEGRATION_STEPS
from hierviz.saliency.question import Question


def integrated_gradients(question: Question) -> Tensor:
    """Signed. The path starts at the neutral input: the paper's black would hide dark parts."""
    attributions: Tensor = IntegratedGradients(question.score).attribute(
        question.inputs,
        baselines=question.neutral,
        additional_forward_args=(question.members,),
        n_steps=INTEGRATION_STEPS,
        internal_batch_size=question.repeats_at_once * len(question.inputs),
    )
    return attributions
