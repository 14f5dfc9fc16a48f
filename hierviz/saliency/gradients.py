"""Plain gradients (Simonyan et al. 2014)."""

from captum.attr import Saliency
from torch import Tensor

from hierviz.saliency.question import Question


def gradients(question: Question) -> Tensor:
    """Signed. A heatmap sums their sizes over the channels, where the paper takes the largest.

    In a table each is multiplied by its feature's distance from the neutral row: bare gradients of
    a category's indicators would add up to nothing meaningful.
    """
    attributions: Tensor = Saliency(question.score).attribute(
        question.inputs.detach().requires_grad_(),
        abs=False,
        additional_forward_args=(question.members,),
    )
    if question.columns is not None:
        return attributions * (question.inputs - question.neutral)
    return attributions
